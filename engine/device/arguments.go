package device

import "github.com/moeval/moeval/metrics/divergence"

// Function is what Map applies.
type Function int

// The functions.
const (
	Identity Function = iota
	Sigmoid
	SiLU
	GELU // in its tanh form
	Tanh
)

// Target is a linear map and where its outputs go.
type Target struct {
	Linear
	Output Tensor
}

// Into pairs a map with its output.
func (l Linear) Into(output Tensor) Target { return Target{l, output} }

// Apply returns the map's outputs in new scratch.
func (l Linear) Apply(dev Device, input Tensor) Tensor { return ApplyAll(dev, input, l)[0] }

// ApplyAll returns the outputs of several linear maps of one input, in new scratch.
func ApplyAll(dev Device, input Tensor, linears ...Linear) []Tensor {
	outputs, targets := make([]Tensor, len(linears)), make([]Target, len(linears))
	for index, linear := range linears {
		outputs[index] = dev.Tensor(input.Rows, linear.Weights.Rows)
		targets[index] = linear.Into(outputs[index])
	}
	dev.Project(input, targets...)
	return outputs
}

// Routing is a router's choices for a batch.
type Routing struct {
	Experts []int32 // [tokens × TopK], each token's best first
	Weights Tensor  // [tokens, TopK]
	// Pinned has Route keep the Experts that are there, and only weigh them.
	Pinned bool
}

// Of returns one token's experts.
func (r Routing) Of(token int) []int32 { return r.Experts[token*r.Weights.Width:][:r.Weights.Width] }

// CachePrior puts a cache of experts behind a router, and lets the router favour what it holds (Skliar et al.,
// "Mixture of Cache-Conditional Experts"). Each segment starts afresh, so it is for whole sequences.
type CachePrior struct {
	Capacity int
	Warm     []int32 // what a sequence finds in the cache, the newest first
	// A cached expert's merit rises by Lambda times the mean range of the merits, over the sequence's tokens up to
	// this one. The Protect best experts are chosen whatever the cache holds.
	Lambda  float64
	Protect int
	// Misses has an entry for each segment, to which its choices that the cache lacked are added.
	Misses []int64
}

// Experts is networks of one shape, and the tokens' choices among them.
type Experts struct {
	Networks   []Gated
	Activation Activation
	Routing    Routing
	Order      []int // of the networks, in which a token's terms are added
	// WeighsInputs has the routing weights multiply the experts' inputs, and not their outputs.
	WeighsInputs bool
	// Norms, if set, gets the norm of each choice's output before its weight is applied: [tokens, TopK].
	Norms Tensor
}

// Squares is the sum of the squares of each input of a matrix, over a number of tokens. It lies in the host's memory.
type Squares struct {
	Sums   []float32
	Tokens *int64
}

// Heads is queries, keys or values on their way to attention.
type Heads struct {
	Values Tensor
	Norm   Norm
	Clip   float32 // a bound on both sides; 0 for none
	// Each head of Size values is turned from its value TurnFrom on. With a Size of 0, none is.
	Size, TurnFrom int
	TurnBack       bool // by the opposite angle
	Temperature    Temperature
}

// Pooling is a Pooler with one batch's inputs.
type Pooling struct {
	*Pooler
	Values, Gates Recent
}

// Selection scores groups of Pool earlier tokens as Σ over heads of weight × max(0, query·key). A token sees the
// best Budget groups, and the incomplete one that it is in. Ties go to the earlier group.
type Selection struct {
	Heads, Pool, Budget int
	Queries             Tensor
	Weights             Tensor // [tokens, Heads]; if none, all are 1
	// A group's key is the KeyNorm of its tokens' mean, turned by any Rope to its first token's position.
	Keys    History
	KeyNorm Norm
	Rope    *Rope
	// Pooled says that a group's key is its last token's, as Pool leaves it.
	Pooled bool
	// ByHead has each head choose for itself, and score a group by its best query·key among the group's tokens. The
	// incomplete group then counts towards the Budget, and the latest Local groups are always chosen.
	ByHead bool
	Local  int
}

// Attention is what attends, and to what.
type Attention struct {
	*Causal
	Queries      Tensor
	Keys, Values History

	// The rest is optional.

	SharedKeys History // the end of every head's key
	// Caches has each segment's earlier keys and values, in place of the histories. The batch's are added to them.
	Caches        []KVCache
	Visible       Tensor // from Select; with VisibleByHead, an equal share of each row for each key-value head
	VisibleByHead bool
	Sinks         *Matrix // for each head, a logit that takes weight and gives nothing
	// Pooled, from Pool, has one more key for each complete group of PooledTokens, which is also its value. Visible
	// then hides those groups, and no others.
	Pooled       History
	PooledTokens int
}

// Convolved is a convolution with its input.
type Convolved struct {
	Convolution
	Input Recent
}

// DeltaRule is the recurrence of blocks.DeltaNet, which gives the formulas, with one batch's inputs.
type DeltaRule struct {
	KeySize, ValueSize    int
	KeyHeadOf             []int
	Queries, Keys, Values Convolved
	Betas, Decays, Gates  Tensor
	DecayBias, DecayRate  *Matrix
	LowerBound            float32
	Activation            Activation
	Norm                  Norm
	// These are states of [value heads, StateSize]. Before has one for each segment with earlier tokens, and After
	// one for each segment, or the zero Tensor where none is wanted.
	Before, After []Tensor
}

// StateStep is the multiple to which the columns of a delta rule's state are padded.
const StateStep = 64

// StateSize is the number of values in one head's state. Their order is the device's own.
func (r *DeltaRule) StateSize() int { return r.KeySize * Pieces(r.ValueSize, StateStep) * StateStep }

// StateSpace is the recurrence of blocks.Mamba2, which gives the formulas, with one batch's inputs.
type StateSpace struct {
	Heads, Groups, KeySize, ValueSize int
	// Inputs has each head's values, then each group's keys, and then each group's queries.
	Inputs, Steps, Gates   Tensor
	StepBias, Rates, Skips *Matrix
	LeastStep, MostStep    float32
	Before, After          []Tensor // as for a DeltaRule
}

// StateSize is the number of values in one head's state. Their order is the device's own.
func (s *StateSpace) StateSize() int { return s.KeySize * Pieces(s.ValueSize, StateStep) * StateStep }

// Match gates Values, for each stream, by the sigmoid of the signed square root of key·query / √width. The query is
// the QueryNorm of the stream, and the key the KeyNorm of its part of Keys. Keys is replaced by the OutputNorm of
// the gated values.
type Match struct {
	Keys, Values                   Tensor // [tokens, streams × width] and [tokens, width]
	KeyNorm, QueryNorm, OutputNorm Norm
}

// Comparison is sums over the values of two vectors.
type Comparison struct{ Product, RefSquare, CoderSquare, SquaredError float64 }

// Cosine is that of the two vectors.
func (c Comparison) Cosine() float64 { return divergence.Cosine(c.Product, c.RefSquare, c.CoderSquare) }

// WeightPiece is rows that lie together in both of two matrices.
type WeightPiece struct {
	Coder, Ref        *Matrix
	Row, RefRow, Rows int
	// Columns cuts a coder's row into so many equal runs, and gives each one's number among the ref's runs, or -1.
	Columns []int32
}

// Head is an output head with the final hidden states that it applies to.
type Head struct {
	Weights *Matrix // [ids, hidden]
	Scale   float32 // of the logits
	Cap     float32 // unless 0, a scaled logit z becomes Cap × tanh(z / Cap)
	Hidden  Tensor
	// Vocabulary is the number of ids that count. In a comparison, the coder's holds for the ref too.
	Vocabulary int
}

// Logits returns all of the head's logits, in new scratch.
func (h Head) Logits(dev Device) Tensor {
	logits := Linear{Weights: h.Weights}.Apply(dev, h.Hidden)
	if h.Cap != 0 {
		dev.Map(logits, Tanh, h.Scale/h.Cap)
		dev.Map(logits, Identity, h.Cap)
	} else if h.Scale != 1 {
		dev.Map(logits, Identity, h.Scale)
	}
	return logits
}

// Tally is what the ref and one coder predict at one position.
type Tally struct {
	divergence.Pair
	RefTarget, CoderTarget     float32         // the true token's logits
	RefExcluded, CoderExcluded divergence.Mass // of the ids beyond the vocabulary
}

// Summary is what one model predicts at one position.
type Summary struct {
	Mass  divergence.Mass
	Top   []Logit   // the likeliest first, and of equals the lowest id
	Asked []float32 // even beyond the vocabulary; 0 beyond the head
}

// Logit is one token's.
type Logit struct {
	ID    int32
	Value float32
}
