package device

// This file describes the small parts of a network as plain data. Blocks hold them, and hand them to operations.

// Linear is y = Weights·x + Bias.
type Linear struct {
	Weights *Matrix
	Bias    *Matrix // may be nil
}

// Gated is a gated feed-forward network: Down(activation(Gate x, Up x)).
type Gated struct {
	Gate, Up, Down Linear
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
)

// Norm is RMS normalisation of each run of Size values on its own: a whole vector, every head of one,
// or every stream. The weights repeat if there are fewer than values. The zero Norm does nothing.
type Norm struct {
	Weights *Matrix
	Epsilon float64
	Size    int // 0 for the number of weights
	// Bias, if set, makes it a LayerNorm: the mean is removed first, and the bias added last.
	Bias *Matrix
}

// Rope is the rotary position embedding. It turns value i of a head with value i + len(Frequencies),
// and leaves any further values alone.
type Rope struct {
	Frequencies []float64 // radians for each position
	Divisors    *Matrix   // of the frequencies, where a checkpoint stores its scaling; may be nil
	Magnitude   float64   // multiplies the turned values
	Settings    []string  // from which the Frequencies come, for the user: "rope_theta 10000"
}

// Causal is softmax(Scale × queries·keys) × values over the positions up to each query's own.
type Causal struct {
	Heads, KeyValueHeads int
	KeySize, ValueSize   int // of one head
	Scale                float32
	Window               int // positions seen, the query's own included; 0 for all
}

// Convolution is causal and depthwise, and is followed by SiLU.
type Convolution struct {
	Taps     *Matrix // [channels, taps]; the last tap is the token's own
	Dilation int     // tokens from one tap to the next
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
	Sigmoid     bool    // scores are the logits' sigmoids, not their softmax
	Renormalise bool    // the chosen experts' scores are scaled to sum to 1
	Scale       float32 // then multiplies them

	// SelectionBias, if set, is added to the scores for choosing, but not for weighting.
	SelectionBias *Matrix
	// With more Groups than KeptGroups, experts come only from the groups whose two best are best.
	Groups, KeptGroups int
}

// Fits reports whether the router's choices can be made among so many experts. A group needs two to be judged by.
func (r *Router) Fits(experts int) bool {
	if r.Groups <= r.KeptGroups {
		return r.TopK <= experts
	}
	size := experts / r.Groups
	return experts%r.Groups == 0 && size >= 2 && r.TopK <= size*r.KeptGroups
}
