//go:build gpu

package gpu

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
)

// This file drives the two product shaders, for projections, networks and heads alike.

const (
	productTile = 64 // rows and columns of the outputs in a workgroup: TILE in product.glsl
	tileWords   = 3  // describe a tile in its table
	halfStep    = 32 // HALF_STEP in halves.glsl

	productSubgroups = 4 // in a workgroup of product_matrices.comp
)

// operand is one side of a product: rows of float32, and perhaps the same as halves (see halves.glsl).
type operand struct{ floats, halves device.Tensor }

// gather says which input makes each row of a product. With the zero gather, it is the input's row of that number.
type gather struct {
	choices device.Tensor // each row starts with a row of the input × slots + a slot
	slots   int
	factors device.Tensor // of the inputs, [rows of the input, slots]; may be none
}

// epilogue is what becomes of the products once any biases are added. The zero epilogue stores them.
type epilogue struct {
	// activation combines them, as values, with the gates that the output holds.
	activation *device.Activation
	// head has the Scale and the Cap that make them logits.
	head *device.Head
}

// product multiplies runs of rows, each by a matrix of its own.
type product struct {
	output device.Tensor
	input  operand
	gather
	tiles device.Tensor // from tilesOf
	epilogue
}

// tilesOf returns in new scratch the table for runs of so many rows, which lie end to end.
func (w *workspace) tilesOf(runs ...int) device.Tensor {
	var entries []int32
	start := 0
	for matrix, rows := range runs {
		for done := 0; done < rows; done += productTile {
			entries = append(entries, int32(start+done), int32(min(productTile, rows-done)), int32(matrix))
		}
		start += rows
	}
	// Its size follows from the totals, which a rehearsal knows.
	tiles := w.Tensor(start/productTile+len(runs), tileWords).Slice(0, len(entries)/tileWords)
	send(w, tiles, Tables, entries)
	return tiles
}

// roundsInput reports whether only the CPU can multiply by a matrix.
func roundsInput(matrix *device.Matrix) bool {
	return matrix.Input.Rounds() || matrix.RoundsInput && matrix.Kind.Integer()
}

// productShape returns the largest of a card's shapes that product_matrices.comp can use.
func productShape(info *vulkan.Info) (best vulkan.Shape, found bool) {
	const quarter, vectorHalves = productTile / 2, 8
	if productSubgroups*info.SubgroupSize > info.Invocations {
		return best, false
	}
	for _, shape := range info.Shapes {
		fits := quarter%shape.M == 0 && quarter%shape.N == 0 && halfStep%shape.K == 0 && shape.K%vectorHalves == 0
		if fits && shape.M*shape.N*shape.K > best.M*best.N*best.K {
			best, found = shape, true
		}
	}
	return best, found
}

// inHalves reports whether a matrix is multiplied in float16.
func (w *workspace) inHalves(matrix *device.Matrix) bool {
	allowed := w.settings.SixteenBits || !w.settings.Exact
	return allowed && !w.backend.tuning.Scalar && matrix.Role != device.RouterWeights
}

// newHalves returns scratch for [rows, width] values as halves.
func (w *workspace) newHalves(rows, width int) device.Tensor {
	const scaleWords = 4
	return w.Tensor(rows, device.Pieces(width, halfStep)*halfStep/2+scaleWords)
}

// inPieces cuts count things, each of some work, into as many as one dispatch can take along an axis.
func (w *workspace) inPieces(count int, work float64, run func(first, count int)) {
	most := int(max(min(w.mostWork()/max(work, 1), mostGroups), 1))
	for first := 0; first < count && !w.Idle(); first += most {
		run(first, min(most, count-first))
	}
}

func (w *workspace) halve(halves, values device.Tensor) {
	rowWork := 10 * vulkan.WorkPerByte * float64(values.Width)
	w.inPieces(values.Rows, rowWork, func(first, rows int) {
		w.run(dispatch{
			shader: "halve", groups: [3]int{rows, 1, 1}, work: rowWork * float64(rows),
			tensors: []binding{writes(halves.Slice(first, rows)), reads(values.Slice(first, rows))},
			push:    []any{values.Width},
		})
	})
}

// inputFor returns values in the forms that some matrices need, which may take scratch.
func (w *workspace) inputFor(values device.Tensor, matrices ...*device.Matrix) operand {
	input := operand{floats: values}
	if slices.ContainsFunc(matrices, w.inHalves) {
		input.halves = w.newHalves(values.Rows, values.Width)
		w.halve(input.halves, values)
	}
	return input
}

// bandsOf returns in new scratch the same rows of some matrices of one shape and role, end to end.
func (w *workspace) bandsOf(matrices []*device.Matrix, firstRow, rows int) operand {
	var weights operand
	first := matrices[0]
	weights.floats = w.Tensor(len(matrices)*rows, first.Columns)
	if w.inHalves(first) { // before decode's own scratch, which the next band's upload can then use at once
		weights.halves = w.newHalves(weights.floats.Rows, first.Columns)
	}
	bands := make([]band, len(matrices))
	for index, matrix := range matrices {
		bands[index] = band{matrix, firstRow, rows}
	}
	w.decode(weights.floats, bands...)
	if weights.halves.Rows > 0 {
		w.halve(weights.halves, weights.floats)
	}
	return weights
}

// biasesOf returns in new scratch a row for each of some maps, of which all or none have a bias.
func (w *workspace) biasesOf(linears []device.Linear) device.Tensor {
	if len(linears) == 1 || linears[0].Bias == nil {
		return w.small(linears[0].Bias)
	}
	bands := make([]band, len(linears))
	for index, linear := range linears {
		bands[index] = band{linear.Bias, 0, 1}
	}
	biases := w.Tensor(len(linears), linears[0].Bias.Columns)
	w.decode(biases, bands...)
	return biases
}

func weightsOf(linears []device.Linear) []*device.Matrix {
	matrices := make([]*device.Matrix, len(linears))
	for index, linear := range linears {
		matrices[index] = linear.Weights
	}
	return matrices
}

// apply does a product with a linear map for each of its runs. A band of the weights at a time crosses, and serves all
// its rows.
func (w *workspace) apply(p product, linears ...device.Linear) {
	defer w.Release(w.Mark())
	biases, matrices := w.biasesOf(linears), weightsOf(linears)
	first, output := matrices[0], p.output
	if len(matrices) == 1 && first.Role == device.RouterWeights { // looking ahead uses it again
		p.output = output.Columns(0, first.Rows)
		w.multiply(p, operand{floats: w.small(first)}, biases)
		return
	}
	bandRows := max(w.backend.tuning.BandBytes/(4*first.Columns*len(matrices)), 1)
	if bandRows < first.Rows && bandRows > productTile {
		bandRows -= bandRows % productTile
	}
	for firstRow := 0; firstRow < first.Rows; firstRow += bandRows {
		mark, rows := w.Mark(), min(bandRows, first.Rows-firstRow)
		p.output = output.Columns(firstRow, rows)
		w.multiply(p, w.bandsOf(matrices, firstRow, rows), biases.Columns(firstRow, rows))
		w.Release(mark)
	}
}

// multiply does a product with weights that are on the card: for each run, a row for each column of the output.
func (w *workspace) multiply(p product, weights operand, biases device.Tensor) {
	d, left, right := dispatch{shader: "product_scalar"}, p.input.floats, weights.floats
	if weights.halves.Rows > 0 {
		shape, _ := productShape(&w.backend.gpu.Info)
		d.shader, d.wholeSubgroups, left, right = "product_matrices", true, p.input.halves, weights.halves
		d.constants = []int{productSubgroups * w.backend.gpu.SubgroupSize, shape.M, shape.N, shape.K}
	}
	head, activation := device.Head{Scale: 1}, device.Activation{}
	if p.head != nil {
		head = *p.head
	}
	if p.activation != nil {
		activation = *p.activation
	}
	depth, blocks := weights.floats.Width, device.Pieces(p.output.Width, productTile)
	d.push = []any{
		depth, p.output.Width, p.slots, p.factors.Rows > 0, biases.Rows > 0, head.Scale, head.Cap,
		p.activation != nil, int(activation.Kind), activation.GateBound, activation.ValueBound, activation.Sharpness,
	}
	tileWork := float64(blocks * productTile * productTile * depth)
	w.inPieces(p.tiles.Rows, tileWork, func(first, tiles int) {
		d.groups, d.work = [3]int{blocks, tiles, 1}, tileWork*float64(tiles)
		d.tensors = []binding{
			writes(p.output), reads(left), reads(right), reads(p.tiles.Slice(first, tiles)),
			reads(p.choices), reads(p.factors), reads(biases),
		}
		w.run(d)
	})
}
