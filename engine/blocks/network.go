// Package blocks holds the parts from which architectures are assembled: token mixers, feed-forward
// networks, routers and residual schemes. A block knows nothing of containers or tensor names,
// and computes only by calling a device.
package blocks

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// Network is a language model, none of whose weights are in memory.
type Network struct {
	Hidden int
	// StateWidth is the number of values that a token carries from layer to layer. The first
	// ComparedWidth of them are what the layer hands on; the rest is the residual scheme's own.
	StateWidth, ComparedWidth int
	// CarriesEmbedding says that a copy of the token's embedding follows the compared values, and CarriesChoice that
	// the state ends with what an indexer has chosen, which is not counted in StateWidth.
	CarriesEmbedding, CarriesChoice bool
	// ShortContext, unless 0, is the length beyond which a whole sequence is rotated differently.
	ShortContext int

	Embedding      *device.Matrix // [vocabulary, Hidden]
	EmbeddingScale float32
	EmbeddingNorm  device.Norm
	Layers         []Layer
	Final          Residual       // only read
	Head           *device.Matrix // [vocabulary, Hidden]
	LogitScale     float32
	LogitCap       float32 // see device.Head
	// Weights lists every matrix and vector outside the layers.
	Weights []*device.Matrix
	// Layout has the settings that decided how the blocks were put together, and that no block holds, by their
	// keys and with their values as config.json has them. It may be nil.
	Layout map[string]any
}

// Layer is a token mixer and a feed-forward network, each with its connection to the state. Either may be nil.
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
	// Kind names it as results do: MHA, GQA, SWA, MLA, GDN, KDA, CSA, HCA, SSM, Conv.
	Kind() string
}

// Residual connects a block to the state, which is [tokens, StateWidth].
type Residual interface {
	// Read makes the block's normalised input.
	Read(dev device.Device, batch *Batch, state, input device.Tensor)
	// Write merges the block's output into the state, and leaves the output as it is.
	Write(dev device.Device, batch *Batch, state, output device.Tensor)
}

// Matrices lists all its weights, those outside the layers first.
func (n *Network) Matrices() []*device.Matrix {
	all := slices.Clone(n.Weights)
	for _, layer := range n.Layers {
		all = append(all, layer.Weights...)
	}
	return all
}

// Size returns the number of its weights, and their stored size.
func (n *Network) Size() (weights, bytes int64) {
	for _, matrix := range n.Matrices() {
		weights += int64(matrix.Rows) * int64(matrix.Columns)
		bytes += matrix.Bytes
	}
	return weights, bytes
}

// NewState returns scratch for the state of a batch.
func (n *Network) NewState(dev device.Device, batch *Batch) device.Tensor {
	width := n.StateWidth
	if n.CarriesChoice {
		width += batch.choiceWords()
	}
	return dev.Tensor(len(batch.Tokens), width)
}

// Embed starts the state: each of the compared streams is the token's embedding.
func (n *Network) Embed(dev device.Device, batch *Batch, state device.Tensor) {
	embedded := state.Columns(0, n.ComparedWidth)
	if n.CarriesEmbedding {
		embedded.Width += n.Hidden
	}
	dev.Embed(embedded, n.Embedding, batch.Tokens, n.EmbeddingScale, 0)
	if n.EmbeddingNorm.Present() {
		dev.Normalise(embedded, embedded, n.EmbeddingNorm)
	}
}

// OutputHead returns the head over some final hidden states.
func (n *Network) OutputHead(hidden device.Tensor, vocabulary int) device.Head {
	return device.Head{Weights: n.Head, Scale: n.LogitScale, Cap: n.LogitCap, Hidden: hidden, Vocabulary: vocabulary}
}

// NoMixer is the Kind of a layer that is only a feed-forward network.
const NoMixer = "none"

// Kind names the layer's token mixer.
func (l *Layer) Kind() string {
	if l.Mixer == nil {
		return NoMixer
	}
	return l.Mixer.Kind()
}

// Mix runs the layer's token mixer. input is scratch of [tokens, Hidden].
func (l *Layer) Mix(dev device.Device, batch *Batch, state, input device.Tensor) {
	if l.Mixer == nil {
		return
	}
	defer dev.Release(dev.Mark())
	batch.state = state
	l.MixerResidual.Read(dev, batch, state, input)
	output := l.Mixer.Forward(dev, batch, input)
	if batch.Mixed != nil {
		batch.Mixed(output)
	}
	l.MixerResidual.Write(dev, batch, state, output)
}

// Feed runs the layer's feed-forward network. It leaves that network's input in input, and returns
// its output in scratch that the caller releases; the zero Tensor if there is no such network.
func (l *Layer) Feed(dev device.Device, batch *Batch, state, input device.Tensor) device.Tensor {
	if l.FeedForward == nil {
		return device.Tensor{}
	}
	l.FeedForwardResidual.Read(dev, batch, state, input)
	output := l.FeedForward.Forward(dev, batch, input)
	l.FeedForwardResidual.Write(dev, batch, state, output)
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
		for _, linear := range expert.Linears() {
			formats = append(formats, linear.Weights.Format)
		}
	}
	return formats
}

// ExpertWeights returns the number of weights in each of the layer's routed experts, and their stored sizes.
func (l *Layer) ExpertWeights() (weights, bytes []int64) {
	for _, expert := range l.mixture().Experts {
		var count, size int64
		for _, linear := range expert.Linears() {
			count += int64(linear.Weights.Rows) * int64(linear.Weights.Columns)
			size += linear.Weights.Bytes
		}
		weights, bytes = append(weights, count), append(bytes, size)
	}
	return weights, bytes
}
