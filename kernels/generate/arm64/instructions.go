package main

import "fmt"

// The vector instructions, under Arm's names and with Arm's operand order: d is the destination. Each
// is given as its encoding with all registers zero. Without a suffix, lanes are 32 bits wide, or bytes
// where that makes no difference.
var (
	fadd, faddDouble = floating("fadd", 0x4e20d400)
	fsub, fsubDouble = floating("fsub", 0x4ea0d400)
	fmul, fmulDouble = floating("fmul", 0x6e20dc00)
	fmla, fmlaDouble = floating("fmla", 0x4e20cc00) // d += n·m
	fmls, fmlsDouble = floating("fmls", 0x4ea0cc00) // d -= n·m
	fmax, fmaxDouble = floating("fmax", 0x4e20f400) // a NaN wins, as in fmin

	fmin  = binary("fmin", "4s", 0x4ea0f400)
	fdiv  = binary("fdiv", "4s", 0x6e20fc00)
	faddp = binary("faddp", "4s", 0x6e20d400)
	fcmge = binary("fcmge", "4s", 0x6e20e400)
	fcmgt = binary("fcmgt", "4s", 0x6ea0e400)

	add       = binary("add", "4s", 0x4ea08400)
	sub       = binary("sub", "4s", 0x6ea08400)
	subBytes  = binary("sub", "16b", 0x6e208400)
	umax      = binary("umax", "4s", 0x6ea06400)
	ushl      = binary("ushl", "4s", 0x6ea04400) // by m's lanes; to the right if they are negative
	and       = binary("and", "16b", 0x4e201c00)
	bit       = binary("bit", "16b", 0x6ea01c00) // d takes n's bits where m's are set
	uzp1Half  = binary("uzp1", "8h", 0x4e401800)
	uzp1Bytes = binary("uzp1", "16b", 0x4e001800)
	tbl       = threeRegisters("tbl v%d.16b, {v%d.16b}, v%d.16b", 0x4e000000)
	zip1      = binary("zip1", "4s", 0x4e803800)
	zip2      = binary("zip2", "4s", 0x4e807800)
	// smmla adds to d, a 2 by 2 matrix, the products of n's two rows of eight bytes with m's.
	smmla = threeRegisters("smmla v%d.4s, v%d.16b, v%d.16b", 0x4e80a400)
	sdot  = threeRegisters("sdot v%d.4s, v%d.16b, v%d.16b", 0x4e809400)

	fabs        = unary("fabs v%d.4s, v%d.4s", 0x4ea0f800)
	fneg        = unary("fneg v%d.4s, v%d.4s", 0x6ea0f800)
	frintn      = unary("frintn v%d.4s, v%d.4s", 0x4e218800) // to the nearest whole number, ties to even
	scvtf       = unary("scvtf v%d.4s, v%d.4s", 0x4e21d800)
	fcvtns      = unary("fcvtns v%d.4s, v%d.4s", 0x4e21a800) // to the nearest integer, ties to even
	addv        = unary("addv s%d, v%d.4s", 0x4eb1b800)
	umaxv       = unary("umaxv s%d, v%d.4s", 0x6eb0a800)
	fmaxv       = unary("fmaxv s%d, v%d.4s", 0x6e30f800)
	faddpDouble = unary("faddp d%d, v%d.2d", 0x7e70d800)

	// The last operand is one 32-bit lane of m, which meets every lane of n.
	fmlaLane = byLane("fmla v%d.4s, v%d.4s, v%d.s[%d]", 0x4f801000)
	fmulLane = byLane("fmul v%d.4s, v%d.4s, v%d.s[%d]", 0x4f809000)
	sdotLane = byLane("sdot v%d.4s, v%d.16b, v%d.4b[%d]", 0x4f80e000)

	shlBytes  = shiftLeft("16b", 8)
	shl       = shiftLeft("4s", 32)
	shlDouble = shiftLeft("2d", 64)
)

// These pairs take the even and the odd lanes of both sources.
var (
	trn       = [2]func(d, n, m vector){binary("trn1", "4s", 0x4e802800), binary("trn2", "4s", 0x4e806800)}
	trnDouble = [2]func(d, n, m vector){binary("trn1", "2d", 0x4ec02800), binary("trn2", "2d", 0x4ec06800)}
)

// widening is a pair of instructions that widen the lower and the upper half of a register.
type widening [2]func(d, n vector)

var (
	halfToSingle   = widening{unary("fcvtl v%d.4s, v%d.4h", 0x0e217800), unary("fcvtl2 v%d.4s, v%d.8h", 0x4e217800)}
	singleToDouble = widening{unary("fcvtl v%d.2d, v%d.2s", 0x0e617800), unary("fcvtl2 v%d.2d, v%d.4s", 0x4e617800)}
	brainToSingle  = widening{
		unary("shll v%d.4s, v%d.4h, #16", 0x2e613800), unary("shll2 v%d.4s, v%d.8h, #16", 0x6e613800),
	}
	int8To16  = widening{unary("sxtl v%d.8h, v%d.8b", 0x0f08a400), unary("sxtl2 v%d.8h, v%d.16b", 0x4f08a400)}
	int16To32 = widening{unary("sxtl v%d.4s, v%d.4h", 0x0f10a400), unary("sxtl2 v%d.4s, v%d.8h", 0x4f10a400)}
)

// of returns two new registers for each source.
func (w widening) of(sources ...vector) (wide []vector) {
	for _, source := range sources {
		for _, half := range w {
			wide = append(wide, newVector())
			half(wide[len(wide)-1], source)
		}
	}
	return wide
}

// word writes an instruction. Its registers' fields start at bits 0 (d), 5 (n) and 16 (m).
func word(bits uint32, text string, registers ...vector) {
	for index, register := range registers {
		bits |= uint32(register) << []int{0, 5, 16}[index]
	}
	emit("WORD $0x%08x // %s", bits, text)
}

func unary(format string, bits uint32) func(d, n vector) {
	return func(d, n vector) { word(bits, fmt.Sprintf(format, d, n), d, n) }
}

func threeRegisters(format string, bits uint32) func(d, n, m vector) {
	return func(d, n, m vector) { word(bits, fmt.Sprintf(format, d, n, m), d, n, m) }
}

func binary(name, lanes string, bits uint32) func(d, n, m vector) {
	return threeRegisters(fmt.Sprintf("%s v%%d.%s, v%%d.%[2]s, v%%d.%[2]s", name, lanes), bits)
}

func floating(name string, bits uint32) (single, double func(d, n, m vector)) {
	return binary(name, "4s", bits), binary(name, "2d", bits|1<<22)
}

func byLane(format string, bits uint32) func(d, n, m vector, lane int) {
	return func(d, n, m vector, lane int) {
		word(bits|uint32(lane&1)<<21|uint32(lane>>1)<<11, fmt.Sprintf(format, d, n, m, lane), d, n, m)
	}
}

func shiftLeft(lanes string, laneBits int) func(d, n vector, count int) {
	return func(d, n vector, count int) {
		word(0x4f005400|uint32(laneBits+count)<<16, fmt.Sprintf("shl v%d.%s, v%d.%[2]s, #%[4]d", d, lanes, n, count), d,
			n)
	}
}

// tblWide is tbl for a table of up to four consecutive registers.
func tblWide(d vector, table []vector, m vector) {
	if len(table) == 1 {
		tbl(d, table[0], m)
		return
	}
	last := len(table) - 1
	text := fmt.Sprintf("tbl v%d.16b, {v%d.16b-v%d.16b}, v%d.16b", d, table[0], table[last], m)
	word(0x4e000000|uint32(last)<<13, text, d, table[0], m)
}

func ushrBytes(d, n vector, count int) {
	word(0x6f000400|uint32(16-count)<<16, fmt.Sprintf("ushr v%d.16b, v%d.16b, #%d", d, n, count), d, n)
}

// setZero uses the form that processors recognise, and do without an arithmetic unit.
func setZero(d vector) { word(0x6f00e400, fmt.Sprintf("movi v%d.2d, #0", d), d) }

// fold combines a power of two of registers pairwise, into the first.
func fold(registers []vector, combine func(d, n, m vector)) vector {
	for half := len(registers) / 2; half > 0; half /= 2 {
		for index := range half {
			combine(registers[index], registers[index], registers[index+half])
		}
	}
	return registers[0]
}
