package device

import (
	"fmt"
	"slices"
)

// This file describes the small parts of a network as plain data. Blocks hold them, and hand them to operations.

// Linear is y = Weights·x + Bias.
type Linear struct {
	Weights *Matrix
	Bias    *Matrix // may be nil
}

// Gated is a gated feed-forward network: Down(activation(Gate x, Up x)). Under SquaredReLU it has no Gate.
type Gated struct {
	Gate, Up, Down Linear
}

// Linears returns the maps that it has.
func (g *Gated) Linears() []Linear {
	if g.Gate.Weights == nil {
		return []Linear{g.Up, g.Down}
	}
	return []Linear{g.Gate, g.Up, g.Down}
}

// Activation combines a gate with the value beside it. The zero Activation is SwiGLU.
type Activation struct {
	Kind                  ActivationKind
	GateBound, ValueBound float32
	Sharpness             float32
}

// ActivationKind names an Activation's formula.
type ActivationKind int

const (
	// SwiGLU is gate × sigmoid(gate) × value.
	SwiGLU ActivationKind = iota
	// SigmoidGate is sigmoid(gate) × value.
	SigmoidGate
	// SiTU is SwiGLU with the linear factors bounded softly, by tanh. A ValueBound of 0 is none.
	SiTU
	// ClampedSwiGLU is gate × sigmoid(Sharpness × gate) × (value + 1), with the gate bounded above and the value on
	// both sides.
	ClampedSwiGLU
	// BoundedSwiGLU is SwiGLU of a gate that is bounded above, and a value that is bounded on both sides.
	BoundedSwiGLU
	// BoundedAfterSiLU differs from that in bounding gate × sigmoid(gate).
	BoundedAfterSiLU
	// GeGLU is GELU(gate) × value, with GELU in its tanh form.
	GeGLU
	// SquaredReLU is max(value, 0)², and takes no notice of the gate.
	SquaredReLU
)

// Norm is RMS normalisation of each run of Size values on its own: a whole vector, every head of one,
// or every stream. The weights repeat if there are fewer than values. The zero Norm does nothing.
type Norm struct {
	Weights *Matrix // may be nil if there is a Size
	Epsilon float64
	Size    int // 0 for the number of weights
	// Bias, if set, makes it a LayerNorm: the mean is removed first, and the bias added last.
	Bias *Matrix
}

// Present reports whether the norm does anything.
func (n Norm) Present() bool { return n.Weights != nil || n.Size > 0 }

// Rope is the rotary position embedding. It turns value i of a head with value i + len(Frequencies),
// and leaves any further values alone.
type Rope struct {
	Frequencies []float64 // radians for each position
	Divisors    *Matrix   // of the frequencies, where a checkpoint stores its scaling; may be nil
	Magnitude   float64   // multiplies the turned values
	Settings    []string  // from which the Frequencies come, for the user: "rope_theta 10000"
	// Neighbours has it turn value 2i with value 2i + 1. It is for heads whose rows cannot be reordered.
	Neighbours bool
	// Long, if set, takes its place for the whole of a sequence that reaches more than ShortContext tokens.
	Long         *Rope
	ShortContext int
}

// Temperature sharpens attention as a sequence grows. It multiplies the query at a position by
// 1 + Strength × log(1 + ⌊(position + Offset) / Period⌋). The zero Temperature does nothing.
type Temperature struct {
	Strength       float64
	Period, Offset int
}

// String describes it for the user.
func (t Temperature) String() string {
	if t.Strength == 0 {
		return "none"
	}
	return fmt.Sprintf("%.6g for each %d positions", t.Strength, t.Period)
}

// Causal is softmax(Scale × queries·keys) × values over the positions up to each query's own.
type Causal struct {
	Heads, KeyValueHeads int
	KeySize, ValueSize   int // of one head
	Scale                float32
	Window               int // positions seen, the query's own included; 0 for all
	Chunk                int // a query sees only its own run of so many positions; 0 for all
}

// FirstSeen is the earliest position that a query sees.
func (c *Causal) FirstSeen(position int) int {
	switch {
	case c.Window > 0:
		return max(position+1-c.Window, 0)
	case c.Chunk > 0:
		return position - position%c.Chunk
	}
	return 0
}

// Convolution is causal and depthwise, and is followed by SiLU.
type Convolution struct {
	Taps     *Matrix // [channels, taps]; the last tap is the token's own
	Dilation int     // tokens from one tap to the next
	Bias     *Matrix // may be nil
	Bare     bool    // no SiLU follows
}

// Pooler turns each group of Tokens consecutive tokens into one vector. Each channel of it is a mean of the tokens'
// values, weighted by the softmax of their gates plus Bias. Then come the Norm, and any Rope, which turns the end of
// the vector to the group's first position.
type Pooler struct {
	Tokens int
	// Overlaps says that the previous group takes part too. Values and gates are then twice as wide as the result,
	// and a token gives its first half to the next group, and its second half to its own.
	Overlaps bool
	Bias     *Matrix // [Tokens, the gates' width]
	Norm     Norm
	Rope     *Rope
}

// Mixing makes a token's weights for Count residual streams out of logits: Count for reading them, and unless the
// state is only read, Count for writing and Count² for remixing. Each of the three parts is multiplied by its value of
// Scales, and then Bias is added.
//
//	reading = sigmoid(z) + Epsilon;  writing = 2 × sigmoid(z);  remixing = Sinkhorn(softmax(z) + Epsilon)
//
// Sinkhorn's method brings the matrix's columns and rows to a sum of 1 in turn, and ends with the columns.
type Mixing struct {
	Count        int
	Scales, Bias *Matrix
	Epsilon      float64
	Rounds       int
}

// NGramTable holds embeddings of the latest few tokens.
type NGramTable struct {
	Table *Matrix // [all heads' rows, size]
	// An n-gram's hash is the exclusive or of its ids times Multipliers, the latest token first. The
	// heads take it modulo their Sizes, an equal number for each n from 2 on.
	Multipliers, Sizes, Offsets []int64
	Separator                   int32 // the id that n-grams do not reach past, and are padded with
}

// Router scores the experts, and chooses each token's TopK.
type Router struct {
	Linear      // [experts, hidden]
	TopK        int
	Scoring     Scoring
	Renormalise bool    // the chosen experts' scores are scaled to sum to 1
	Scale       float32 // then multiplies them

	// SelectionBias, if set, is added to the scores for choosing, but not for weighting.
	SelectionBias *Matrix
	// With more Groups than KeptGroups, experts come only from the groups whose two best are best.
	Groups, KeptGroups int

	// The rest is optional.

	Norm         Norm    // of the input
	ExpertScales *Matrix // multiplies each expert's weight
	// Table takes the choice from the scores: [token id × TopK + slot] is the expert.
	Table []int32
}

// Scoring says how a router's logits become scores. Each way keeps their order.
type Scoring int

// The ways of scoring.
const (
	BySoftmax Scoring = iota
	BySigmoid
	BySqrtSoftplus
)

// String gives the name that config.json has for it.
func (s Scoring) String() string { return [...]string{"softmax", "sigmoid", "sqrtsoftplus"}[s] }

// Fits reports whether the router's choices can be made among so many experts. A group needs two to be judged by.
func (r *Router) Fits(experts int) bool {
	if r.Groups <= r.KeptGroups {
		return r.TopK <= experts
	}
	size := experts / r.Groups
	return experts%r.Groups == 0 && size >= 2 && r.TopK <= size*r.KeptGroups
}

// Vectors returns those that it has with a value for each expert.
func (r *Router) Vectors() []*Matrix {
	all := []*Matrix{r.Bias, r.SelectionBias, r.ExpertScales}
	return slices.DeleteFunc(all, func(vector *Matrix) bool { return vector == nil })
}
