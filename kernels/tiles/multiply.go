package tiles

import (
	"slices"
	"unsafe"
)

// Input is rows of activations, in the forms that the weights need.
type Input struct {
	Floats  []float32 // for float32 panels
	Records []Record  // for integer panels
	Shorts  []Short   // for panels of Shorts; each row starts a new one
	Stride  int       // values from one row to the next
	// Both have an entry for each row of Records, or are nil.
	Outliers      []Outliers
	OutlierCounts []int32
}

// From returns the input without its first rows.
func (in Input) From(row int) Input {
	if in.Floats != nil {
		in.Floats = in.Floats[row*in.Stride:]
	}
	if in.Records != nil {
		in.Records = in.Records[row*in.Stride/RecordValues:]
	}
	if in.Shorts != nil {
		in.Shorts = in.Shorts[row*Shorts(in.Stride):]
	}
	if in.Outliers != nil {
		in.Outliers, in.OutlierCounts = in.Outliers[row:], in.OutlierCounts[row:]
	}
	return in
}

// Set stores some of a row's values, from a multiple of ShortValues on, in the form that a kind of weights takes.
func (in *Input) Set(kind Kind, row, column int, values []float32) {
	at := row*in.Stride + column
	switch {
	case kind.Integer():
		Quantize(in.Records[at/RecordValues:][:len(values)/RecordValues], values)
	case kind.Short:
		RoundToShorts(in.Shorts[row*Shorts(in.Stride)+column/ShortValues:], values)
	default:
		copy(in.Floats[at:], values)
	}
}

// Product describes, for each token t below Count and each weight row r of a panel,
//
//	Output[OutputRows[t]][r] = Factors[t] × dot(Input[InputRows[t]], weights[r])
type Product struct {
	Count      int
	Input      Input
	InputRows  []int32 // nil for 0, 1, 2, ...
	Output     []float32
	Stride     int       // of Output
	OutputRows []int32   // nil for 0, 1, 2, ...
	Factors    []float32 // nil for 1
	Accumulate bool      // add to Output instead of replacing it
}

// Region is a part of a panel. The input's first value and the output's first value correspond to
// its first column and row. FirstRow is a multiple of RowStep; an integer panel's columns are
// multiples of RecordValues, and the first of a panel of Shorts is one of ShortValues.
type Region struct {
	FirstRow, Rows       int
	FirstColumn, Columns int
}

// Weights are taken in blocks that stay in the second-level cache while all tokens pass. The
// column counts fix the order of summation, so they must not depend on the machine or the batch.
const (
	floatBlockColumns   = 512
	integerBlockColumns = 2048
)

// blockBytes leaves room in that cache for the inputs and outputs that pass through it. It changes no result.
var blockBytes = secondCacheBytes() * 9 / 16

// task is one call of a tile: up to Tokens inputs against consecutive weight rows. The generator in
// kernels/generate knows its layout.
type task struct {
	inputs   [Tokens]unsafe.Pointer
	outputs  [Tokens]unsafe.Pointer
	upcoming [Tokens]unsafe.Pointer // the next call's inputs, to prefetch
	factors  [Tokens]float32

	codes, scales, minimums unsafe.Pointer // in the first strip

	stripBytes int
	inputBytes int
	rows       int // a multiple of the tile's rows
	tokens     int
	accumulate int
	cold       int // the weights are in main memory

	values *[16]int8 // of nibbles
}

// Multiply computes a product with the whole panel.
func (p *Panel) Multiply(product *Product) {
	p.MultiplyRegion(product, Region{Rows: p.rows, Columns: p.columns})
}

// MultiplyRegion computes a product with a part of the panel.
func (p *Panel) MultiplyRegion(product *Product, region Region) {
	blockColumns := floatBlockColumns
	if p.kind.Integer() || p.kind.Short {
		blockColumns = integerBlockColumns
	}
	blockRows := max(blockBytes/p.kind.RowBytes(min(blockColumns, region.Columns))/RowStep, 1) * RowStep
	for row := 0; row < region.Rows; row += blockRows {
		for column := 0; column < region.Columns; column += blockColumns {
			p.multiplyBlock(product, region, Region{
				FirstRow: row, Rows: min(blockRows, region.Rows-row),
				FirstColumn: column, Columns: min(blockColumns, region.Columns-column),
			})
		}
	}
}

// multiplyBlock passes all tokens over one block, whose position is counted from the region's.
func (p *Panel) multiplyBlock(product *Product, region, block Region) {
	if product.Count == 0 {
		return
	}
	t := task{stripBytes: 4 * p.stripWords, inputBytes: 4 * block.Columns}
	if p.kind.Integer() {
		t.inputBytes = block.Columns / RecordValues * RecordBytes
	} else if p.kind.Short {
		t.inputBytes = Shorts(block.Columns) * ShortBytes
	}
	accumulate := product.Accumulate || block.FirstColumn > 0
	row, column := region.FirstRow+block.FirstRow, region.FirstColumn+block.FirstColumn

	p.findInputs(&t.upcoming, product, block, 0)
	step := tileTokens(p.kind)
	for first := 0; first < product.Count; first += step {
		t.cold = 0
		if p.Cold && first == 0 {
			t.cold = 1
		}
		t.tokens, t.inputs = min(step, product.Count-first), t.upcoming
		p.findInputs(&t.upcoming, product, block, first+step)
		for slot := range Tokens {
			token := first + min(slot, t.tokens-1)
			output := product.Output[pick(product.OutputRows, token)*product.Stride+block.FirstRow:][:block.Rows]
			t.outputs[slot], t.factors[slot] = unsafe.Pointer(&output[0]), 1
			if product.Factors != nil {
				t.factors[slot] = product.Factors[token]
			}
		}
		p.runRows(&t, row, block.Rows, column, accumulate)
		if p.kind.Integer() && product.Input.Outliers != nil {
			p.addOutliers(&t, product, region, block, first)
		}
	}
}

func (p *Panel) runRows(t *task, firstRow, rows, column int, accumulate bool) {
	whole := rows / RowStep * RowStep
	if whole > 0 {
		p.run(t, firstRow, whole, column, accumulate)
	}
	if whole < rows {
		p.runRemainder(t, firstRow, whole, rows-whole, column, accumulate)
	}
}

// findInputs points at the block's columns of six tokens. Slots past the last token repeat it.
func (p *Panel) findInputs(inputs *[Tokens]unsafe.Pointer, product *Product, block Region, first int) {
	for slot := range inputs {
		row := pick(product.InputRows, min(first+slot, product.Count-1))
		start := row*product.Input.Stride + block.FirstColumn
		switch {
		case p.kind.Integer():
			inputs[slot] = unsafe.Pointer(&product.Input.Records[start/RecordValues:][:block.Columns/RecordValues][0])
		case p.kind.Short:
			shorts := product.Input.Shorts[row*Shorts(product.Input.Stride)+block.FirstColumn/ShortValues:]
			inputs[slot] = unsafe.Pointer(&shorts[:Shorts(block.Columns)][0])
		default:
			inputs[slot] = unsafe.Pointer(&product.Input.Floats[start:][:block.Columns][0])
		}
	}
}

func (p *Panel) run(t *task, firstRow, rows, column int, accumulate bool) {
	strip := p.strip(firstRow)
	codes, scales := p.kind.words(p.columns)
	firstCode, firstScale := p.kind.words(column)
	t.codes = unsafe.Pointer(&strip[firstCode*StripRows])
	if p.kind.Integer() {
		t.scales = unsafe.Pointer(&strip[(codes+firstScale)*StripRows])
	}
	if p.kind.HasMinimum {
		t.minimums = unsafe.Pointer(&strip[(codes+scales+firstScale)*StripRows])
	}
	t.rows, t.accumulate = rows, 0
	if accumulate {
		t.accumulate = 1
	}
	runTile(t, p.kind)
}

// runRemainder does the rows after the last whole RowStep, through a buffer that a tile may fill.
func (p *Panel) runRemainder(t *task, firstRow, done, rows, column int, accumulate bool) {
	var buffer [Tokens][RowStep]float32
	var outputs [Tokens][]float32
	partial := *t
	for slot := range t.tokens {
		// Tokens that add to one output share a buffer, or all but one's terms would be lost.
		first := slices.Index(t.outputs[:], t.outputs[slot])
		outputs[first] = unsafe.Slice((*float32)(t.outputs[slot]), done+rows)[done:]
		copy(buffer[first][:], outputs[first])
		partial.outputs[slot] = unsafe.Pointer(&buffer[first])
	}
	p.run(&partial, firstRow+done, RowStep, column, accumulate)
	for slot := range t.tokens {
		copy(outputs[slot], buffer[slot][:])
	}
}

func pick(rows []int32, token int) int {
	if rows == nil {
		return token
	}
	return int(rows[token])
}
