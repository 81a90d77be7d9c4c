package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// Byte offsets of the fields of tiles.task.
const (
	inputsField     = 0
	outputsField    = 48
	upcomingField   = 96
	factorsField    = 144
	codesField      = 168
	scalesField     = 176
	minimumsField   = 184
	stripBytesField = 192
	inputBytesField = 200
	rowsField       = 208
	tokensField     = 216
	accumulateField = 224
	coldField       = 232
	valuesField     = 240
)

// grid is a tile's registers, [token][vector].
type grid = [][]reg.VecVirtual

// shape is how a tile uses the registers.
type shape struct {
	width   simd.Width
	tokens  int // in its wide form
	vectors int // registers of sums for each token
}

// frame is what all tiles share: the walk over the weight rows, and the writing of the sums.
type frame struct {
	shape

	task   reg.Register
	inputs []reg.Register // of the form in hand
	// Kept on the stack, for want of registers: the bytes of output done, and the distance from
	// the first strip to the rows in hand.
	done, distance operand.Mem
	// spill is stack room for the sums of a tile whose products take the registers.
	spill *operand.Mem
}

func newFrame(name, comment string, shape shape) *frame {
	simd.Function(name, "func(task *byte)", comment)
	f := &frame{shape: shape, task: simd.Argument("task")}
	f.done, f.distance = build.AllocLocal(8), build.AllocLocal(8)
	build.MOVQ(operand.U32(0), f.done)
	build.MOVQ(operand.U32(0), f.distance)
	return f
}

func (f *frame) field(offset int) reg.Register {
	register := build.GP64()
	build.MOVQ(simd.At(f.task, offset), register)
	return register
}

// weights returns a pointer field, moved to the rows in hand.
func (f *frame) weights(offset int) reg.Register {
	pointer := f.field(offset)
	build.ADDQ(f.distance, pointer)
	return pointer
}

func (f *frame) output(token int) reg.Register {
	pointer := f.field(outputsField + 8*token)
	build.ADDQ(f.done, pointer)
	return pointer
}

// grid returns registers that each come from a call of fresh.
func (f *frame) grid(fresh func() reg.VecVirtual) grid {
	registers := make(grid, len(f.inputs))
	for token := range registers {
		for range f.vectors {
			registers[token] = append(registers[token], fresh())
		}
	}
	return registers
}

// lines addresses the tile's vectors in a line of weights: in one strip, or in two that lie stripBytes apart.
func (f *frame) lines(base, stripBytes reg.Register, line int) []operand.Mem {
	first := simd.At(base, line*lineBytes)
	second := first.Offset(f.width.Bytes)
	if f.width == simd.AVX512 {
		second = simd.Indexed(base, stripBytes, 1, line*lineBytes)
	}
	return []operand.Mem{first, second}[:f.vectors]
}

// inputFields addresses the same field of each token's input, counted from offset.
func (f *frame) inputFields(offset reg.Register, field int) (fields []operand.Mem) {
	for _, input := range f.inputs {
		fields = append(fields, simd.Indexed(input, offset, 1, field))
	}
	return fields
}

// name makes a label that is the form's own.
func (f *frame) name(label string) string { return fmt.Sprint(label, len(f.inputs)) }

func (f *frame) label(label string) { build.Label(f.name(label)) }

func (f *frame) target(label string) operand.LabelRef { return operand.LabelRef(f.name(label)) }

// run emits the tile in both forms, which do the same arithmetic for a token. multiply returns one tile's
// sums, [token][vector].
func (f *frame) run(multiply func() grid) {
	build.CMPQ(simd.At(f.task, tokensField), operand.U8(fewTokens))
	build.JLE(operand.LabelRef("narrow"))
	f.runForm(f.tokens, multiply)
	build.Label("narrow")
	f.runForm(fewTokens, multiply)
}

// runForm emits the loop over rows.
func (f *frame) runForm(count int, multiply func() grid) {
	f.inputs = nil
	for token := range count {
		f.inputs = append(f.inputs, f.field(inputsField+8*token))
	}
	outputBytes := f.vectors * f.width.Bytes
	f.label("rows")
	for token := range count {
		// Outputs are scattered over memory, and are needed only when the sums are complete.
		output := f.output(token)
		for offset := 0; offset < outputBytes; offset += lineBytes {
			build.PREFETCHT0(simd.At(output, offset))
		}
	}
	sums := multiply()

	build.CMPQ(simd.At(f.task, accumulateField), operand.U8(0))
	build.JNE(f.target("accumulate"))
	f.write(sums, false)
	build.JMP(f.target("next"))
	f.label("accumulate")
	f.write(sums, true)

	f.label("next")
	f.advance(outputBytes)
	limit := f.field(rowsField)
	build.SHLQ(operand.U8(2), limit)
	build.CMPQ(f.done, limit)
	build.JLT(f.target("rows"))
	simd.Return()
}

func (f *frame) write(sums grid, accumulate bool) {
	for token, vectors := range sums {
		if token > 0 {
			build.CMPQ(simd.At(f.task, tokensField), operand.U8(token))
			build.JLE(f.target("next"))
		}
		output, factor := f.output(token), f.width.Broadcast(simd.At(f.task, factorsField+4*token))
		for index, sum := range vectors {
			target := simd.At(output, index*f.width.Bytes)
			if accumulate {
				build.VFMADD213PS(target, factor, sum)
			} else {
				build.VMULPS(factor, sum, sum)
			}
			build.VMOVUPS(sum, target)
		}
	}
}

// advance moves to the next rows: whole strips, or for a tile of half a strip, its other half.
func (f *frame) advance(outputBytes int) {
	build.ADDQ(operand.U32(outputBytes), f.done)
	step := f.field(stripBytesField)
	switch {
	case outputBytes > lineBytes:
		build.IMUL3Q(operand.U8(outputBytes/lineBytes), step, step)
	case outputBytes < lineBytes:
		half := build.GP64()
		build.MOVQ(operand.U32(outputBytes), half)
		build.SUBQ(half, step)
		build.TESTQ(half, f.done)
		build.CMOVQNE(half, step)
	}
	build.ADDQ(step, f.distance)
}

// prefetchUpcoming asks for some cache lines of each of the next tile's input rows. The rows of one
// expert's tokens lie far apart, so the processor cannot guess where they start.
func (f *frame) prefetchUpcoming(offset reg.Register, lines int) {
	if len(f.inputs) < f.tokens {
		return // there is no next tile
	}
	build.CMPQ(f.done, operand.U8(0))
	build.JNE(f.target("prefetched"))
	for token := range f.tokens {
		input := f.field(upcomingField + 8*token)
		for line := range lines {
			build.PREFETCHT1(simd.Indexed(input, offset, 1, line*lineBytes))
		}
	}
	f.label("prefetched")
}

// weightsAhead returns a function that, if the task is cold, asks for as many lines of the next rows' strips
// as one round of a loop takes of its own. Strips are several short runs, which end before the processor
// has noticed them.
func (f *frame) weightsAhead(weights, stripBytes reg.Register, lines int) func() {
	strips, ahead := (f.vectors*f.width.Bytes+lineBytes-1)/lineBytes, build.GP64()
	build.LEAQ(simd.Indexed(weights, stripBytes, uint8(strips), 0), ahead)
	return func() {
		build.CMPQ(simd.At(f.task, coldField), operand.U8(0))
		build.JEQ(f.target("warm"))
		for line := range strips * lines {
			build.PREFETCHT0(simd.At(ahead, line*lineBytes))
		}
		build.ADDQ(operand.U32(strips*lines*lineBytes), ahead)
		f.label("warm")
	}
}
