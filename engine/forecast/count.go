package forecast

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/kernels/formats"
)

// work is what one window takes.
type work struct {
	window   int
	products map[weightKind]productWork
	// attention has the number of layers of each shape.
	attention map[device.Causal]int
	// values is the number of activations that row-wise operations go over, each time counted.
	values float64
}

// weightKind is matrices that are unpacked and multiplied at one speed.
type weightKind struct {
	format *formats.Format
	// float32 says that they are multiplied so at every precision, as routers are.
	float32 bool
}

type productWork struct{ multiplyAdds, weights float64 }

// counter is a rehearsal that notes the operations which take nearly all of a run's time.
type counter struct {
	device.Device
	work
}

// count rehearses a job of one window.
func count(job *stream.Job) work {
	c := &counter{Device: job.Rehearsal(), work: work{
		window:   len(job.Sequences[0].Tokens),
		products: map[weightKind]productWork{}, attention: map[device.Causal]int{},
	}}
	job.Rehearse(c)
	return c.work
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

func (c *counter) add(kind weightKind, multiplyAdds, weights float64) {
	sum := c.products[kind]
	c.products[kind] = productWork{sum.multiplyAdds + multiplyAdds, sum.weights + weights}
}

// multiply notes the product of a matrix with a number of tokens, which for an expert is a mean.
func (c *counter) multiply(matrix *device.Matrix, tokens float64) {
	weights := float64(matrix.Rows) * float64(matrix.Columns)
	c.add(weightKind{formatOf(matrix), matrix.Role == device.RouterWeights}, tokens*weights, weights)
}

// multiplyFloats notes products of activations with each other.
func (c *counter) multiplyFloats(multiplyAdds float64) {
	c.add(weightKind{formats.F32, true}, multiplyAdds, 0)
}

func (c *counter) goOver(values device.Tensor, times int) {
	c.values += float64(times) * float64(values.Rows) * float64(values.Width)
}

func (c *counter) gated(network *device.Gated, tokens float64) {
	for _, linear := range network.Linears() {
		c.multiply(linear.Weights, tokens)
	}
	c.values += tokens * float64(network.Up.Weights.Rows+network.Down.Weights.Rows)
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
		c.values += float64(len(rows)) * float64(head.Weights.Rows)
	}
	return nil
}

func (c *counter) Attend(_ device.Tensor, _ *device.Batch, attention device.Attention) {
	c.attention[*attention.Causal]++
	if attention.PooledTokens > 0 {
		meanGroups := float64(c.window) / 2 / float64(attention.PooledTokens)
		c.multiplyFloats(2 * float64(attention.Queries.Rows) * float64(attention.Queries.Width) * meanGroups)
	}
}

func (c *counter) Select(_ device.Tensor, _ *device.Batch, selection device.Selection) {
	meanGroups := float64(c.window) / 2 / float64(selection.Pool)
	if selection.ByHead {
		meanGroups = float64(c.window) / 2
	}
	c.multiplyFloats(float64(selection.Queries.Rows) * float64(selection.Queries.Width) * meanGroups)
}

func (c *counter) Recur(_ *device.Batch, rule device.DeltaRule) {
	// Each token decays the state, reads it twice and adds to it. Around that are convolutions, norms and gates.
	const statePasses, valuePasses = 4, 8
	c.multiplyFloats(statePasses * float64(rule.Gates.Rows) * float64(rule.Gates.Width) * float64(rule.KeySize))
	c.goOver(rule.Gates, valuePasses)
}

func (c *counter) Scan(_ *device.Batch, space device.StateSpace) {
	const statePasses, valuePasses = 4, 8 // as for Recur, whose kernel it has
	c.multiplyFloats(statePasses * float64(space.Gates.Rows) * float64(space.Gates.Width) * float64(space.KeySize))
	c.goOver(space.Gates, valuePasses)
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
