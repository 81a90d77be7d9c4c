// Package assemble turns the raw measurements of one coder against its ref into a results.Document.
package assemble

import (
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
)

// ProtocolLlamaCpp is the protocol under which llama-perplexity's own statistics are added.
const ProtocolLlamaCpp = "llama.cpp"

// Input is all that was measured for one coder.
type Input struct {
	Coder       Model  `json:"Coder"`
	Ref         Model  `json:"Ref"`
	Hardware    string `json:"Hardware"`
	Shards      string `json:"Shards"`   // the text of shards_evaluated
	Protocol    string `json:"Protocol"` // "moeval" or ProtocolLlamaCpp
	Precision   string `json:"Precision"`
	SixteenBits bool   `json:"SixteenBits"`
	DataSource  string `json:"DataSource"` // "sample" for the built-in data

	Sequences []Sequence `json:"-"`
	// Tokens are in order of sequence, then position. Sequence indexes Sequences, and Position its IDs:
	// IDs[Position] is the token.
	Tokens []results.Token `json:"-"`
	Layers []Layer         `json:"Layers"`

	// KeptExperts are the ref's that the coder keeps, if it is a view that prunes.
	KeptExperts []moe.Selection `json:"KeptExperts,omitempty"`
	// DifferingSettings are those of the coder that are not the ref's.
	DifferingSettings []results.Setting `json:"DifferingSettings"`
	// ControlKLDs has, for each of the Tokens, the KLD of the ref's weights under the coder's settings. It is nil
	// if none differs, or if that could not be measured, as with a server.
	ControlKLDs []float64 `json:"-"`

	// Uncompared says that the Layers have routing but no cosines, so the result has tiers and no layers.
	Uncompared bool `json:"-"`
	// Attribution, like a layer's Detail, goes into the result as it is. It may be nil.
	Attribution *results.Attribution `json:"-"`

	// Benchmarks are the document's blocks: one, or two for a suite. Without any, it is kld's.
	Benchmarks []Benchmark `json:"Benchmarks"`

	// TopK, if not 0, says that a server gave only so many log-probabilities, at least 5. The KLDs are then
	// lower bounds, a Rank of 0 means beyond the coder's list, and there are no Layers.
	TopK int `json:"TopK"`

	// TierPercents are the shares of experts that are hot and warm; nil means 15 and 30.
	TierPercents *[2]float64 `json:"TierPercents"`
	// ProfiledTiers says that the layers' Tiers come from a profile.
	ProfiledTiers bool                     `json:"ProfiledTiers"`
	WallSeconds   float64                  `json:"-"`
	Seed          uint64                   `json:"Seed"` // of the bootstrap
	Decode        func(ids []int32) string `json:"-"`    // must keep leading spaces and special tokens
}

// Model describes one of the two models.
type Model struct {
	Name          string   `json:"Name"`
	Bytes         int64    `json:"Bytes"`         // 0 if unknown
	BitsPerWeight float64  `json:"BitsPerWeight"` // 0 if unknown
	ExcludedMass  *float64 `json:"ExcludedMass"`  // mean probability outside the shared vocabulary; nil if not measured

	FileBytes int64 `json:"FileBytes,omitempty"` // 0 if it has no files
	IsLogits  bool  `json:"IsLogits,omitempty"`  // it is a ref that is llama.cpp's logits file

	Activations *results.Activations `json:"Activations"` // nil if it quantises none
}

// Sequence is one window of tokens.
type Sequence struct {
	Domain    string // an empty name counts towards the overall figures only
	IDs       []int32
	Prompt    int // the tokens at its start that must not be scored, in generate mode
	Benchmark int // its index in Benchmarks
	// Uncounted says that its routing is in no layer's Routing, as suits AIME's code passages.
	Uncounted bool
}

// Layer is what was measured in one layer.
type Layer struct {
	Kind               string  `json:"Kind"`
	MoE                bool    `json:"MoE"`
	NoFeedForward      bool    `json:"NoFeedForward,omitempty"`
	Seconds            float64 `json:"-"`
	FeedForwardSeconds float64 `json:"-"`

	// The sums of the cosines over all of a sequence's tokens, scored or not: [sequence].
	StateCosineSums, MoECosineSums []float64 `json:"-"`

	// Routing has an entry for each benchmark, if the layer is MoE.
	Routing []Routing `json:"-"`
	// Tiers is the checkpoint's own tier of each expert (1 hot, 2 warm, 3 cold), in every MoE layer or in none.
	Tiers  []uint8              `json:"Tiers"`
	Detail *results.LayerDetail `json:"-"`
}

// Routing is a layer's choices on one benchmark's sequences.
type Routing struct {
	// Selections counts how often the coder chose each expert: [sequence number within the benchmark % 2][expert].
	Selections [2][]int64
	// Predicted counts those among Selections that look-ahead foresaw. It is nil in the first MoE layer.
	Predicted [2][]int64
}

// Problem is one probed AIME problem.
type Problem struct {
	ID   string `json:"ID"`
	Gold int    `json:"Gold"`
	// Ref and Coder have up to three each, most probable first.
	Ref          []Answer `json:"Ref"`
	Coder        []Answer `json:"Coder"`
	ProbeContext string   `json:"ProbeContext"` // "solution" or "problem"
	Truncated    bool     `json:"Truncated"`
}

// Answer is an integer that a model may give.
type Answer struct {
	Value       int     `json:"Value"`
	Probability float64 `json:"Probability"`
}
