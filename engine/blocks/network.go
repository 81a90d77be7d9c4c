// Package blocks holds the parts from which architectures are assembled: token mixers, feed-forward
// networks, routers and residual schemes. A block knows nothing of containers or tensor names,
// and computes only by calling a device.
package blocks

import "github.com/moeval/moeval/engine/device"

// Network is a language model, none of whose weights are in memory.
type Network struct {
	Hidden int
	// StateWidth is the number of values that a token carries from layer to layer. The first
	// ComparedWidth of them are what the layer hands on; the rest is the residual scheme's own.
	StateWidth, ComparedWidth int

	Embedding      *device.Matrix // [vocabulary, Hidden]
	EmbeddingScale float32
	Layers         []Layer
	Final          Residual       // only read
	Head           *device.Matrix // [vocabulary, Hidden]
	LogitScale     float32
	// Weights lists every matrix and vector outside the layers.
	Weights []*device.Matrix
	// Layout has the settings that decided how the blocks were put together, and that no block holds, by their
	// keys and with their values as config.json has them. It may be nil.
	Layout map[string]any
}

// Layer is a token mixer and a feed-forward network, each with its connection to the state.
type Layer struct {
	MixerResidual, FeedForwardResidual Residual
	Mixer                              Mixer
	FeedForward                        Block
	// Weights lists every matrix and vector of the layer.
	Weights []*device.Matrix
}

// Block maps [tokens, Hidden] to [tokens, Hidden]. The output is either the input's memory or scratch
// that the caller releases.
type Block interface {
	Forward(dev device.Device, batch *Batch, input device.Tensor) device.Tensor
}

// Mixer is a block that lets tokens see earlier ones.
type Mixer interface {
	Block
	// Kind names it as results do: MHA, GQA, SWA, MLA, GDN, KDA.
	Kind() string
}

// Residual connects a block to the state, which is [tokens, StateWidth].
type Residual interface {
	// Read makes the block's normalised input.
	Read(dev device.Device, batch *Batch, state, input device.Tensor)
	// Write merges the block's output into the state.
	Write(dev device.Device, state, output device.Tensor)
}

// Embed starts the state: each of the compared streams is the token's embedding.
func (n *Network) Embed(dev device.Device, batch *Batch, state device.Tensor) {
	dev.Embed(state.Columns(0, n.ComparedWidth), n.Embedding, batch.Tokens, n.EmbeddingScale)
}

// Mix runs the layer's token mixer. input is scratch of [tokens, Hidden].
func (l *Layer) Mix(dev device.Device, batch *Batch, state, input device.Tensor) {
	defer dev.Release(dev.Mark())
	l.MixerResidual.Read(dev, batch, state, input)
	output := l.Mixer.Forward(dev, batch, input)
	if batch.Mixed != nil {
		batch.Mixed(output)
	}
	l.MixerResidual.Write(dev, state, output)
}

// Feed runs the layer's feed-forward network. It leaves that network's input in input, and returns
// its output in scratch that the caller releases.
func (l *Layer) Feed(dev device.Device, batch *Batch, state, input device.Tensor) device.Tensor {
	l.FeedForwardResidual.Read(dev, batch, state, input)
	output := l.FeedForward.Forward(dev, batch, input)
	l.FeedForwardResidual.Write(dev, state, output)
	return output
}

// Router returns the layer's router, or nil if it is dense.
func (l *Layer) Router() *device.Router {
	if mixture, ok := l.FeedForward.(*Mixture); ok {
		return &mixture.Router
	}
	return nil
}

// mixture returns the layer's mixture, or one of no experts if it is dense.
func (l *Layer) mixture() *Mixture {
	if mixture, ok := l.FeedForward.(*Mixture); ok {
		return mixture
	}
	return new(Mixture)
}

// Tiers returns the checkpoint's own tier of each of the layer's experts, or nil.
func (l *Layer) Tiers() []uint8 { return l.mixture().Tiers }

// Origins returns the checkpoint's number of each of the layer's experts; nil if it is dense.
func (l *Layer) Origins() (origins []int32) {
	mixture := l.mixture()
	if mixture.Origins != nil {
		return mixture.Origins
	}
	for expert := range mixture.Experts {
		origins = append(origins, int32(expert))
	}
	return origins
}

// ExpertFormats returns the format of each matrix of the layer's routed experts.
func (l *Layer) ExpertFormats() (formats []string) {
	for _, expert := range l.mixture().Experts {
		formats = append(formats, expert.Gate.Weights.Format, expert.Up.Weights.Format, expert.Down.Weights.Format)
	}
	return formats
}

// ExpertWeights returns the number of weights in each of the layer's routed experts, and their stored sizes.
func (l *Layer) ExpertWeights() (weights, bytes []int64) {
	for _, expert := range l.mixture().Experts {
		gate, up, down := expert.Gate.Weights, expert.Up.Weights, expert.Down.Weights
		weights = append(weights, 3*int64(gate.Rows)*int64(gate.Columns)) // Up has its shape, and Down the transpose
		bytes = append(bytes, gate.Bytes+up.Bytes+down.Bytes)
	}
	return weights, bytes
}
