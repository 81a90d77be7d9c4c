package mixing

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/stream"
)

// Collector makes an imatrix as llama-imatrix does: of every matrix in the layers, routers included, and of neither
// the embedding nor the head.
type Collector struct {
	wanted [][]stream.Input // for each layer
	// entries are allocated at once, so that every later plan finds their memory in use.
	entries map[string]imatrix.Entry
}

// NewCollector reads nothing.
func (r *Ref) NewCollector() *Collector {
	c := &Collector{entries: map[string]imatrix.Entry{}}
	for _, layer := range r.model.Network.Layers {
		var inputs []stream.Input
		for _, matrix := range layer.Weights {
			tensor := r.retyping.Tensors[matrix.Tensor]
			isMultiplied := matrix.Role != device.Vector && matrix.Role != device.Table
			// Gemma 4's layers have parts of a tensor that lies outside them.
			isInLayer := tensor != nil && strings.HasPrefix(tensor.Name, "blk.")
			if isMultiplied && isInLayer && !r.retyping.Rearranged(tensor.Name) {
				inputs = append(inputs, c.want(matrix, tensor))
			}
		}
		c.wanted = append(c.wanted, inputs)
	}
	return c
}

// want makes room for a tensor's entry, and returns what is to be summed for one of its matrices.
func (c *Collector) want(matrix *device.Matrix, tensor *container.Tensor) stream.Input {
	input, experts := stream.Input{Matrix: matrix, Size: tensor.Shape[len(tensor.Shape)-1]}, 1
	isStack := len(tensor.Shape) > 2
	if isStack && matrix.Role == device.Expert {
		experts = tensor.Shape[0]
	} else if isStack && tensor.Shape[0] > 1 { // of heads, which share one count
		input.Size, input.ByHead = input.Size*tensor.Shape[0], true
	}
	if _, known := c.entries[tensor.Name]; !known {
		c.entries[tensor.Name] = imatrix.Entry{
			Means: make([]float32, experts*input.Size), Counts: make([]float32, experts),
		}
	}
	return input
}

// Plan takes a job whose one model is the ref. omitted is as for stream.Job.PlanWith.
func (c *Collector) Plan(job *stream.Job, omitted stream.Size) (*stream.InputSummer, error) {
	return job.PlanInputs(c.wanted, omitted)
}

// Run does such a job, once. The imatrix lacks only its Datasets.
func (c *Collector) Run(ctx context.Context, job *stream.Job) (*imatrix.Imatrix, error) {
	pass, err := c.Plan(job, stream.Size{})
	if err != nil {
		return nil, err
	}
	squares, err := pass.Run(ctx)
	if err != nil {
		return nil, err
	}
	c.addSums(squares)

	m := &imatrix.Imatrix{Entries: map[string]imatrix.Entry{}, Chunks: len(job.Sequences)}
	for _, sequence := range job.Sequences {
		m.ChunkTokens = max(m.ChunkTokens, len(sequence.Tokens))
	}
	for name, entry := range c.entries {
		if slices.Max(entry.Counts) == 0 { // as for an indexer that short sequences do not need
			continue
		}
		entry.Divide()
		if slices.ContainsFunc(entry.Means, func(mean float32) bool { return !(mean <= math.MaxFloat32) }) {
			return nil, fmt.Errorf("the squares of the inputs of %s are too large for an imatrix", name)
		}
		m.Entries[name] = entry
	}
	return m, nil
}

// addSums fills the entries, with sums in the place of their Means. One slab of a tensor may hold several matrices, as
// of queries, keys and values. It gets their mean.
func (c *Collector) addSums(squares map[*device.Matrix]*device.Squares) {
	type slab struct {
		tensor string
		expert int
	}
	sharers := map[slab]float32{}
	inputs := slices.Concat(c.wanted...)
	for _, input := range inputs {
		sharers[slab{input.Matrix.Tensor, input.Matrix.Expert}]++
	}
	for _, input := range inputs {
		matrix, own := input.Matrix, squares[input.Matrix]
		entry, count := c.entries[matrix.Tensor], sharers[slab{matrix.Tensor, matrix.Expert}]
		entry.Counts[matrix.Expert] = float32(*own.Tokens)
		for column, sum := range own.Sums {
			entry.Means[matrix.Expert*input.Size+column] += sum / count
		}
	}
}
