// Package simd lets one generator write a routine for both 256-bit and 512-bit registers.
package simd

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Width is a register size and the suffix of the routines that use it.
type Width struct {
	Name  string
	Bytes int
}

// The two register sizes.
var (
	AVX2   = Width{"AVX2", 32}
	AVX512 = Width{"AVX512", 64}
)

// Begin sets what every generated file shares.
func Begin() { build.ConstraintExpr("amd64,!noasm") }

// Function starts a routine that keeps no pointer to its arguments.
func Function(name, signature, comment string) {
	build.TEXT(name, attr.NOSPLIT, signature)
	build.Pragma("noescape")
	build.Doc(name + " " + comment)
}

// Return ends a routine. Dirty upper halves would slow the SSE code that Go emits.
func Return() {
	build.VZEROUPPER()
	build.RET()
}

// Argument loads an integer or pointer parameter.
func Argument(name string) reg.GPVirtual {
	register := build.GP64()
	build.Load(build.Param(name), register)
	return register
}

// Slot is the stack address of a parameter.
func Slot(name string) operand.Mem {
	basic, err := build.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

// Result is the stack address of a result.
func Result(index int) operand.Mem {
	basic, err := build.ReturnIndex(index).Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

// At addresses memory at a constant distance from a pointer.
func At(base reg.Register, offset int) operand.Mem { return operand.Mem{Base: base, Disp: offset} }

// Indexed addresses base + index*scale + offset.
func Indexed(base, index reg.Register, scale uint8, offset int) operand.Mem {
	return operand.Mem{Base: base, Index: index, Scale: scale, Disp: offset}
}

var constants = map[string]operand.Mem{}

func constant(name string, value operand.Constant) operand.Mem {
	if _, ok := constants[name]; !ok {
		constants[name] = build.ConstData(name, value)
	}
	return constants[name]
}

// Word is a 32-bit constant in memory.
func Word(bits uint32) operand.Mem {
	return constant(fmt.Sprintf("word%08x", bits), operand.U32(bits))
}

// Single is a float32 constant in memory.
func Single(value float32) operand.Mem { return Word(math.Float32bits(value)) }

// Double is a float64 constant in memory.
func Double(value float64) operand.Mem { return Quad(math.Float64bits(value)) }

// Quad is a 64-bit constant in memory.
func Quad(bits uint64) operand.Mem {
	return constant(fmt.Sprintf("quad%016x", bits), operand.U64(bits))
}

// Vector returns a new register.
func (w Width) Vector() reg.VecVirtual {
	if w == AVX512 {
		return build.ZMM()
	}
	return build.YMM()
}

// Zero returns a new register of zeros.
func (w Width) Zero() reg.VecVirtual {
	vector := w.Vector()
	build.VXORPS(vector, vector, vector)
	return vector
}

// Load returns a new register holding a vector from memory.
func (w Width) Load(source operand.Mem) reg.VecVirtual {
	vector := w.Vector()
	build.VMOVUPS(source, vector)
	return vector
}

// Broadcast returns a new register with one 32-bit value in every lane.
func (w Width) Broadcast(source operand.Mem) reg.VecVirtual {
	vector := w.Vector()
	build.VBROADCASTSS(source, vector)
	return vector
}

// BroadcastDouble returns a new register with one 64-bit value in every lane.
func (w Width) BroadcastDouble(source operand.Mem) reg.VecVirtual {
	vector := w.Vector()
	build.VBROADCASTSD(source, vector)
	return vector
}

// Reduce folds the lanes (of laneBytes each) with an operation, and returns the register whose
// lowest lane holds the result.
func (w Width) Reduce(vector reg.VecVirtual, laneBytes int, operation func(...operand.Op)) reg.Register {
	other := build.YMM()
	if w == AVX512 {
		build.VEXTRACTF64X4(operand.U8(1), vector, other)
		operation(other, vector.AsY(), vector.AsY())
	}
	low, high := vector.AsX(), other.AsX()
	build.VEXTRACTF128(operand.U8(1), vector.AsY(), high)
	operation(high, low, low)
	build.VPSHUFD(operand.U8(0x4e), low, high)
	operation(high, low, low)
	if laneBytes == 4 {
		build.VPSHUFD(operand.U8(0xb1), low, high)
		operation(high, low, low)
	}
	return low
}

// Loop runs body with index = 0, step, ... below count, which must be a positive multiple of step.
func Loop(label string, count operand.Op, step int, body func(index reg.Register)) {
	index := build.GP64()
	build.XORQ(index, index)
	build.Label(label)
	body(index)
	build.ADDQ(operand.U32(step), index)
	build.CMPQ(index, count)
	build.JLT(operand.LabelRef(label))
}

// Zen 4 spends an operation of a vector pipe on a value that was loaded as floats and is used as integers. So integer
// operands have loads of their own, although the bits are the same.

// BroadcastIntegers returns a new register with a 32-bit word in every lane.
func (w Width) BroadcastIntegers(source operand.Mem) reg.VecVirtual {
	register := w.Vector()
	build.VPBROADCASTD(source, register)
	return register
}

// LoadIntegers returns a new register with a vector from memory.
func (w Width) LoadIntegers(source operand.Mem) reg.VecVirtual {
	register := w.Vector()
	if w == AVX512 {
		build.VMOVDQU32(source, register)
	} else {
		build.VMOVDQU(source, register)
	}
	return register
}
