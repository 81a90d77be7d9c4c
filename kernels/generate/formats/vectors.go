package main

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

type vector = reg.VecVirtual

// apply runs an instruction into a new register. Operands are in the assembler's order.
func apply(instruction func(...operand.Op), operands ...operand.Op) vector {
	result := build.YMM()
	instruction(append(operands, result)...)
	return result
}

// two and three give instructions with a fixed number of operands the form that apply takes.
func two(instruction func(a, b operand.Op)) func(...operand.Op) {
	return func(operands ...operand.Op) { instruction(operands[0], operands[1]) }
}

func three(instruction func(a, b, c operand.Op)) func(...operand.Op) {
	return func(operands ...operand.Op) { instruction(operands[0], operands[1], operands[2]) }
}

func load(source operand.Mem) vector { return apply(two(build.VMOVDQU), source) }

// loadTwice fills both halves of a register with 16 bytes.
func loadTwice(source operand.Mem) vector { return apply(two(build.VBROADCASTI128), source) }

func and(a operand.Op, b vector) vector { return apply(three(build.VPAND), a, b) }
func or(a operand.Op, b vector) vector  { return apply(three(build.VPOR), a, b) }

func equalBytes(a operand.Op, b vector) vector { return apply(build.VPCMPEQB, a, b) }

var constants = map[[32]byte]operand.Mem{}

// bytesOf is a constant vector of 32 bytes.
func bytesOf(value func(lane int) int) operand.Mem {
	var data [32]byte
	for lane := range data {
		data[lane] = byte(value(lane))
	}
	if _, ok := constants[data]; !ok {
		constants[data] = build.GLOBL(fmt.Sprintf("vector%d", len(constants)), attr.RODATA|attr.NOPTR)
		for offset := 0; offset < len(data); offset += 8 {
			build.DATA(offset, operand.U64(binary.LittleEndian.Uint64(data[offset:])))
		}
	}
	return constants[data]
}

// wordsOf is a constant vector of eight 32-bit words.
func wordsOf(value func(lane int) int) operand.Mem {
	return bytesOf(func(lane int) int { return value(lane/4) >> (lane % 4 * 8) })
}

func eachByte(value int) operand.Mem { return bytesOf(func(int) int { return value }) }
func eachWord(value int) operand.Mem { return wordsOf(func(int) int { return value }) }

func eachFloat(value float32) operand.Mem { return eachWord(int(math.Float32bits(value))) }

// floatsOf is a constant vector of eight floats.
func floatsOf(value func(lane int) float32) operand.Mem {
	return wordsOf(func(lane int) int { return int(math.Float32bits(value(lane))) })
}

// moveBits keeps width bits of each byte, moved from one position to another.
func moveBits(source vector, width, from, to int) vector {
	switch {
	case from > to:
		source = apply(build.VPSRLW, operand.U8(from-to), source)
	case from < to:
		source = apply(build.VPSLLW, operand.U8(to-from), source)
	}
	return and(eachByte((1<<width-1)<<to), source)
}

// clearBits returns 0xff in byte j if bit j of a 32-bit word is clear, and 0 if it is set.
func clearBits(word operand.Mem) vector {
	copies := apply(build.VPSHUFB, bytesOf(func(j int) int { return j / 8 }), apply(build.VPBROADCASTD, word))
	return equalBytes(eachByte(0), and(bytesOf(func(j int) int { return 1 << (j % 8) }), copies))
}

// half returns a half-precision number as a float32 in every lane.
func half(source operand.Mem) vector {
	narrow := build.XMM()
	build.VPBROADCASTW(source, narrow)
	return apply(build.VCVTPH2PS, narrow)
}

// start addresses the first element of a slice parameter, through a register of its own.
func start(name string) operand.Mem {
	return simd.At(build.Load(build.Param(name).Base(), build.GP64()), 0)
}

func length(name string) reg.Register { return build.Load(build.Param(name).Len(), build.GP64()) }

func advance(pointer operand.Mem, bytes int) { build.ADDQ(operand.U32(bytes), pointer.Base) }

// countDown repeats body, taking step from remaining each time, until nothing remains.
func countDown(label string, remaining reg.Register, step int, body func()) {
	build.Label(label)
	body()
	build.SUBQ(operand.U32(step), remaining)
	build.JGT(operand.LabelRef(label))
}

// global addresses a package-level array of the Go code.
func global(name string) reg.Register {
	address := build.GP64()
	build.LEAQ(operand.NewDataAddr(operand.Symbol{Name: "·" + name}, 0), address)
	return address
}
