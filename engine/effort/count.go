// Package effort counts the work of forward passes, on a device that computes nothing.
package effort

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
)

// Work is the operations that take nearly all of a run's time.
type Work struct {
	Products map[WeightKind]Products
	// Attention has the number of layers of each shape.
	Attention map[device.Causal]int
	// Values is the number of activations that row-wise operations go over, each time counted.
	Values float64

	attending float64 // attention's own multiply-adds
	compared  float64 // pairs of a ref's logit and a coder's
}

// WeightKind is matrices that are unpacked and multiplied at one speed.
type WeightKind struct {
	Format *formats.Format
	// Float32 says that they are multiplied so at every precision, as routers are.
	Float32 bool

	roundsInput bool // as in device.Matrix
}

// Products is the work of one kind of matrix. Each of the Weights is unpacked once.
type Products struct{ MultiplyAdds, Weights float64 }

// counter is a rehearsal that notes its Work.
type counter struct {
	device.Device
	*Work
}

// Count wraps a device that computes nothing. The Work grows with each operation that the wrapper is given.
func Count(rehearsal device.Device) (device.Device, *Work) {
	work := &Work{Products: map[WeightKind]Products{}, Attention: map[device.Causal]int{}}
	return &counter{rehearsal, work}, work
}

// Pairs is the number of keys that a segment's queries see between them.
func Pairs(segment device.Segment, shape device.Causal) float64 {
	var count int64
	for position := segment.Earlier; position < segment.Earlier+segment.Length; position++ {
		count += int64(position + 1 - shape.FirstSeen(position))
	}
	return float64(count)
}

// meanPosition is that of a batch's tokens, each within its own sequence.
func meanPosition(batch *device.Batch) float64 {
	var sum, tokens float64
	for _, segment := range batch.Segments {
		length := float64(segment.Length)
		sum += length * (float64(segment.Earlier) + length/2)
		tokens += length
	}
	return sum / max(tokens, 1)
}

// formatOf is the block format that is most like a matrix's own.
func formatOf(matrix *device.Matrix) *formats.Format {
	if format, known := formats.ByName(matrix.Format); known {
		return format
	}
	if !matrix.Kind.Integer() {
		return formats.BF16
	}
	format, _ := formats.ByName("Q8_0")
	return format
}

func (c *counter) add(kind WeightKind, multiplyAdds, weights float64) {
	sum := c.Products[kind]
	c.Products[kind] = Products{sum.MultiplyAdds + multiplyAdds, sum.Weights + weights}
}

// multiply notes the product of a matrix with a number of tokens, which for an expert is a mean.
func (c *counter) multiply(matrix *device.Matrix, tokens float64) {
	weights := float64(matrix.Rows) * float64(matrix.Columns)
	kind := WeightKind{formatOf(matrix), matrix.Role == device.RouterWeights, matrix.RoundsInput}
	c.add(kind, tokens*weights, weights)
}

// multiplyFloats notes products of activations with each other.
func (c *counter) multiplyFloats(multiplyAdds float64) {
	c.add(WeightKind{Format: formats.F32, Float32: true}, multiplyAdds, 0)
}

func (c *counter) goOver(values device.Tensor, times int) {
	c.Values += float64(times) * float64(values.Rows) * float64(values.Width)
}

func (c *counter) gated(network *device.Gated, tokens float64) {
	for _, linear := range network.Linears() {
		c.multiply(linear.Weights, tokens)
	}
	c.Values += tokens * float64(network.Up.Weights.Rows+network.Down.Weights.Rows)
}

func (c *counter) Project(input device.Tensor, targets ...device.Target) {
	for _, target := range targets {
		c.multiply(target.Weights, float64(input.Rows))
	}
}

func (c *counter) ProjectHeads(_, input device.Tensor, matrix *device.Matrix, _ int, _ bool) {
	c.multiplyFloats(float64(input.Rows) * float64(matrix.Rows) * float64(matrix.Columns))
}

func (c *counter) AddGated(_, input device.Tensor, network *device.Gated, _ device.Activation, _ device.Tensor) {
	c.gated(network, float64(input.Rows))
}

func (c *counter) AddExperts(_, input device.Tensor, experts device.Experts) {
	choices := float64(input.Rows * experts.Routing.Weights.Width)
	for index := range experts.Networks {
		c.gated(&experts.Networks[index], choices/float64(len(experts.Networks)))
	}
}

func (c *counter) CompareHeads(
	ref device.Head, coders []device.Head, rows, _ []int32, _ func(float64),
) []device.Tally {
	for _, head := range append([]device.Head{ref}, coders...) {
		c.multiply(head.Weights, float64(len(rows)))
		c.Values += float64(len(rows)) * float64(head.Weights.Rows)
	}
	c.compared += float64(len(rows)) * float64(len(coders)) * float64(ref.Weights.Rows)
	return nil
}

func (c *counter) Attend(_ device.Tensor, batch *device.Batch, attention device.Attention) {
	shape := *attention.Causal
	c.Attention[shape]++
	for _, segment := range batch.Segments {
		c.attending += Pairs(segment, shape) * float64(shape.Heads*(shape.KeySize+shape.ValueSize))
	}
	if attention.PooledTokens > 0 {
		meanGroups := meanPosition(batch) / float64(attention.PooledTokens)
		c.multiplyFloats(2 * float64(attention.Queries.Rows) * float64(attention.Queries.Width) * meanGroups)
	}
}

func (c *counter) Select(_ device.Tensor, batch *device.Batch, selection device.Selection) {
	meanGroups := meanPosition(batch) / float64(max(selection.Pool, 1))
	if selection.ByHead {
		meanGroups = meanPosition(batch)
	}
	c.multiplyFloats(float64(selection.Queries.Rows) * float64(selection.Queries.Width) * meanGroups)
}

// recurrence notes the steps of a delta rule or a state-space model, which have the same kernel.
func (c *counter) recurrence(gates device.Tensor, keySize int) {
	// Each token decays the state, reads it twice and adds to it. Around that are convolutions, norms and gates.
	const statePasses, valuePasses = 4, 8
	c.multiplyFloats(statePasses * float64(gates.Rows) * float64(gates.Width) * float64(keySize))
	c.goOver(gates, valuePasses)
}

func (c *counter) Recur(_ *device.Batch, rule device.DeltaRule) {
	c.recurrence(rule.Gates, rule.KeySize)
}

func (c *counter) Scan(_ *device.Batch, space device.StateSpace) {
	c.recurrence(space.Gates, space.KeySize)
}

func (c *counter) RemixStreams(state, _ device.Tensor, _ int) {
	const valuePasses = 3 // with ReadStreams
	c.goOver(state, valuePasses)
}

func (c *counter) PrepareHeads(_ *device.Batch, _ *device.Rope, all ...device.Heads) {
	for _, heads := range all {
		c.goOver(heads.Values, 1)
	}
}

func (c *counter) Normalise(target, _ device.Tensor, _ device.Norm) { c.goOver(target, 1) }

func (c *counter) AddScaled(sums, _ device.Tensor, _ float32) { c.goOver(sums, 1) }

func (c *counter) Zero(target device.Tensor) { c.goOver(target, 1) }

func (c *counter) Multiply(values, _ device.Tensor) { c.goOver(values, 1) }

func (c *counter) CompareRows(ref, _ device.Tensor, _ bool) []device.Comparison {
	c.goOver(ref, 1)
	return nil
}
