package main

import "fmt"

// The layout that kernels/tiles documents. Offsets in its structs come from go_asm.h.
const (
	tokens    = 6  // input rows in a tile
	lineBytes = 64 // one 32-bit word of each of a strip's 16 rows
)

// frame is what all tiles share: the walk over the weight rows, and the writing of the sums.
type frame struct {
	vectors int // registers of sums for each token: 4 for a strip, 2 for half of one

	task     scalar
	done     scalar // bytes of each output
	distance scalar // from the first strip to the rows in hand
	inputs   [tokens]scalar
	left     scalar // bytes of each input
}

// tile writes a routine. multiply adds the products of the rows in hand to sums[token][vector].
func tile(name, comment string, vectors int, multiply func(f *frame, sums [][]vector)) {
	function(name, "(t *task)", comment)
	f := &frame{vectors: vectors, task: argument("t"), done: newScalar(), distance: newScalar()}
	emit("MOVD ZR, %s", f.done)
	emit("MOVD ZR, %s", f.distance)

	label("rows")
	sums := make([][]vector, tokens)
	for token := range sums {
		// Outputs are scattered over memory, and are needed only when the sums are complete.
		scoped(func() { emit("PRFM (%s), PSTL1KEEP", f.output(token)) })
		f.inputs[token], sums[token] = f.field(element("inputs", 8, token)), zeros(vectors)
	}
	f.left = f.field("task_inputBytes")
	scoped(func() { multiply(f, sums) })

	count := f.field("task_tokens")
	emit("CBNZ %s, accumulate", f.field("task_accumulate"))
	f.write(sums, count, false)
	emit("B next")
	label("accumulate")
	f.write(sums, count, true)

	label("next")
	f.nextRows()
	emit("CMP %s<<2, %s", f.field("task_rows"), f.done)
	emit("BLT rows")
	emit("RET")
}

// element is the offset of an entry in one of the task's arrays.
func element(array string, size, index int) string {
	return fmt.Sprintf("(task_%s+%d)", array, size*index)
}

func (f *frame) field(offset string) scalar {
	register := newScalar()
	emit("MOVD %s(%s), %s", offset, f.task, register)
	return register
}

func (f *frame) pointer(offset string, bytes scalar) scalar {
	pointer := f.field(offset)
	emit("ADD %s, %s", bytes, pointer)
	return pointer
}

// weights returns a pointer field, moved to the rows in hand.
func (f *frame) weights(name string) scalar { return f.pointer("task_"+name, f.distance) }

func (f *frame) output(token int) scalar { return f.pointer(element("outputs", 8, token), f.done) }

func (f *frame) write(sums [][]vector, count scalar, accumulate bool) {
	for token, vectors := range sums {
		if token > 0 {
			emit("CMP $%d, %s", token, count)
			emit("BLE next")
		}
		scoped(func() {
			output, factor, results := f.output(token), newVector(), newVectors(f.vectors)
			emit("FMOVS %s(%s), F%d", element("factors", 4, token), f.task, factor)
			scale := fmulLane
			if accumulate {
				load(output, 0, results...)
				scale = fmlaLane
			}
			for index, sum := range vectors {
				scale(results[index], sum, factor, 0)
			}
			store(output, 0, results...)
		})
	}
}

// nextRows moves to the next strip, or for a tile of half a strip, to its other half.
func (f *frame) nextRows() {
	outputBytes := 16 * f.vectors
	advance(outputBytes, f.done)
	if outputBytes < lineBytes {
		emit("EOR $%d, %s", outputBytes, f.distance) // strips are whole lines apart
		emit("TST $%d, %s", outputBytes, f.distance)
		emit("BNE rows")
	}
	emit("ADD %s, %s", f.field("task_stripBytes"), f.distance)
}

// prefetchUpcoming asks, during the first rows, for one cache line of each of the next tile's inputs.
// The rows of one expert's tokens lie far apart, so the processor cannot guess where they start.
func (f *frame) prefetchUpcoming() {
	emit("CBNZ %s, prefetched", f.done)
	offset := f.field("task_inputBytes")
	emit("SUB %s, %s", f.left, offset)
	for token := range tokens {
		scoped(func() { emit("PRFM (%s), PLDL2KEEP", f.pointer(element("upcoming", 8, token), offset)) })
	}
	label("prefetched")
}
