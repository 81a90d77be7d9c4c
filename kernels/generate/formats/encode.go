package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// A block is ordinary if the bits of its greatest magnitude lie in this range, 2^-100 to 2^126. Then no
// scale or inverse is zero or overflows.
const (
	leastOrdinary = (127 - 100) << 23
	pastOrdinary  = (127 + 126) << 23
)

// weights is a block that is being encoded.
type weights struct {
	source, destination operand.Mem
	magnitudes          []vector
	largest             vector // in every lane
}

func (w weights) values(part int) operand.Mem { return w.source.Offset(32 * part) }

// encoder writes a routine that runs body on blocks until it meets one that is not ordinary. body may
// also give a block up, by jumping to "done" before it stores anything.
func encoder(name string, size, count int, body func(weights)) {
	simd.Function("encode"+name+"AVX2", "func(destination []byte, source []float32) (left int)",
		"equals encode"+name+", but stops at an unusual block and returns the number of weights left.")
	w := weights{source: start("source"), destination: start("destination")}
	left := length("source")
	countDown("blocks", left, count, func() {
		for part := range count / 8 {
			w.magnitudes = append(w.magnitudes, and(w.values(part), load(eachWord(0x7fffffff))))
		}
		w.largest = greatest(w.magnitudes)
		bits := build.GP32()
		build.VMOVD(w.largest.AsX(), bits)
		build.SUBL(operand.U32(leastOrdinary), bits)
		build.CMPL(bits, operand.U32(pastOrdinary-leastOrdinary))
		build.JCC(operand.LabelRef("done"))
		body(w)
		advance(w.source, 4*count)
		advance(w.destination, size)
	})
	build.Label("done")
	build.Store(left, build.ReturnIndex(0))
	simd.Return()
}

// greatest compares magnitudes as integers, so that a NaN wins.
func greatest(vectors []vector) vector {
	for len(vectors) > 1 {
		vectors = append(vectors[2:len(vectors):len(vectors)], apply(build.VPMAXSD, vectors[0], vectors[1]))
	}
	result := vectors[0]
	result = apply(build.VPMAXSD, apply(build.VPERMQ, operand.U8(0x4e), result), result)
	result = apply(build.VPMAXSD, apply(build.VPSHUFD, operand.U8(0x4e), result), result)
	return apply(build.VPMAXSD, apply(build.VPSHUFD, operand.U8(0xb1), result), result)
}

// narrow packs four vectors of small integers into 32 signed bytes, in order.
func narrow(words func(part int) vector) vector {
	front, back := apply(build.VPACKSSDW, words(1), words(0)), apply(build.VPACKSSDW, words(3), words(2))
	return apply(build.VPERMD, apply(build.VPACKSSWB, back, front),
		load(wordsOf(func(j int) int { return j/2 + j%2*4 })))
}

func (w weights) putHalf(scale vector) {
	rounded := build.XMM()
	build.VCVTPS2PH(operand.U8(0), scale.AsX(), rounded)
	build.VPEXTRW(operand.U8(0), rounded, w.destination)
}

func (w weights) putNibbles(offset int, codes vector) {
	high := build.XMM()
	build.VEXTRACTI128(operand.U8(1), codes, high)
	build.VPSLLW(operand.U8(4), high, high)
	build.VPOR(codes.AsX(), high, high)
	build.VMOVDQU(high, w.destination.Offset(offset))
}

func invert(scale vector) vector { return apply(build.VDIVPS, scale, load(eachFloat(1))) }

// nearestCodes rounds the weights of a run of 32, times inverse, with halves away from zero.
func (w weights) nearestCodes(run int, inverse vector) vector {
	const almostHalf = 0x3effffff
	return narrow(func(part int) vector {
		scaled := apply(build.VMULPS, w.magnitudes[4*run+part], inverse)
		rounded := apply(build.VCVTTPS2DQ, apply(build.VADDPS, eachWord(almostHalf), scaled))
		return apply(three(build.VPSIGND), w.values(4*run+part), rounded)
	})
}

// offsetCodes stores the scale and returns codes of 0 to 2*offset-1, with 0 for the first weight of the
// greatest magnitude.
func (w weights) offsetCodes(offset int) vector {
	index := build.GP64()
	matches := narrow(func(part int) vector { return apply(build.VPCMPEQD, w.magnitudes[part], w.largest) })
	build.VPMOVMSKB(matches, index.As32())
	build.TZCNTL(index.As32(), index.As32()) // Without BMI1 this runs as BSF, with the same result.
	extreme := apply(build.VBROADCASTSS, w.source.Idx(index, 4))

	// The division does not wait for the sign, which is put on afterwards.
	scale := apply(build.VMULPS, eachFloat(-1/float32(offset)), w.largest)
	sign := and(eachWord(1<<31), extreme)
	inverse := apply(three(build.VPXOR), sign, invert(scale))
	w.putHalf(apply(three(build.VPXOR), sign, scale))
	codes := narrow(func(part int) vector {
		shifted := load(eachFloat(float32(offset) + 0.5))
		build.VFMADD231PS(w.values(part), inverse, shifted)
		return apply(build.VCVTTPS2DQ, shifted)
	})
	return apply(build.VPMINUB, eachByte(2*offset-1), codes)
}

func encoders() {
	encoder("Q8_0", 34, 32, func(w weights) {
		scale := apply(build.VDIVPS, eachFloat(127), w.largest)
		w.putHalf(scale)
		build.VMOVDQU(w.nearestCodes(0, invert(scale)), w.destination.Offset(2))
	})
	encoder("Q4_0", 18, 32, func(w weights) { w.putNibbles(2, w.offsetCodes(8)) })
	encoder("Q5_0", 22, 32, func(w weights) {
		codes, fifth := w.offsetCodes(16), build.GP32()
		build.VPMOVMSKB(apply(build.VPSLLW, operand.U8(3), codes), fifth)
		build.MOVL(fifth, w.destination.Offset(2))
		w.putNibbles(6, and(eachByte(15), codes))
	})
	encoder("Q2_0", 18, 64, encodeQ2_0)
	encoder("MXFP4", 17, 32, encodeMXFP4)
}

func encodeQ2_0(w weights) {
	w.putHalf(w.largest)
	inverse := invert(w.largest)
	for run := range 2 {
		// Two multiply-adds join the four codes of each word into its lowest byte.
		codes := apply(build.VPADDB, eachByte(1), w.nearestCodes(run, inverse))
		words := apply(build.VPMADDWD, eachWord(0x00100001), apply(build.VPMADDUBSW, eachWord(0x04010401), codes))
		packed, high := apply(build.VPSHUFB, eachWord(0x0c080400), words), build.XMM()
		build.VEXTRACTI128(operand.U8(1), packed, high)
		build.VPUNPCKLDQ(high, packed.AsX(), high)
		build.VMOVSD(high, w.destination.Offset(2+8*run))
	}
}

func encodeMXFP4(w weights) {
	// Just below a power of two, ggml's exponent depends on how a logarithm rounds.
	const nearPower, roundUp = 0x7fff00, 0x0a
	bits, mantissa := build.GP32(), build.GP32()
	build.VMOVD(w.largest.AsX(), bits)
	build.MOVL(bits, mantissa)
	build.ANDL(operand.U32(nearPower), mantissa)
	build.CMPL(mantissa, operand.U32(nearPower))
	build.JEQ(operand.LabelRef("done"))
	build.SHRL(operand.U8(23), bits)
	build.SUBL(operand.U8(2), bits)
	build.MOVB(bits.As8(), w.destination)

	// The factor is the power of two that takes the greatest magnitude to between 16 and 32, in which
	// units the midpoints between codes are whole numbers.
	factor := apply(build.VPSUBD, and(eachWord(0xff<<23), w.largest), load(eachWord((2*127+4)<<23)))
	signed := narrow(func(part int) vector {
		ceiling := build.YMM()
		build.VROUNDPS(operand.U8(roundUp), apply(build.VMULPS, w.magnitudes[part], factor), ceiling)
		return apply(three(build.VPSIGND), w.values(part), apply(build.VCVTTPS2DQ, ceiling))
	})
	codes := and(eachByte(8), apply(build.VPCMPGTB, signed, load(eachByte(-1))))
	ceilings := apply(build.VPABSB, signed)
	for code := range 7 {
		codes = apply(build.VPSUBB, apply(build.VPCMPGTB, eachByte(fp4Values[code]+fp4Values[code+1]), ceilings), codes)
	}
	w.putNibbles(1, codes)
}
