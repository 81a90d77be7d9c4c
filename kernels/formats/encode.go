package formats

import "math"

// Products are wrapped in float32() where that must stop the compiler from fusing them with a sum.

// largest returns the bits of the greatest magnitude. They reach infinityBits if any value is not finite.
func largest(values []float32) uint32 {
	var even, odd uint32
	for ; len(values) >= 2; values = values[2:] {
		even = max(even, math.Float32bits(values[0])&magnitudeMask)
		odd = max(odd, math.Float32bits(values[1])&magnitudeMask)
	}
	return max(even, odd)
}

// startBlock clears a block and writes its half scale. It returns the factor that turns weights into
// codes, and false if the codes are to stay zero. That happens in two cases. A scale that is not finite
// is stored as NaN. And one so small that its inverse overflows (it is zero as a half) leads ggml to
// convert infinities to integers, which on x86-64 gives zero bytes.
func startBlock(block []byte, scale float32) (inverse float32, ok bool) {
	clear(block)
	if math.Float32bits(scale)&magnitudeMask >= infinityBits {
		store16(block, halfNaN)
		return 0, false
	}
	store16(block, toHalf(scale))
	if scale != 0 {
		inverse = 1 / scale
	}
	return inverse, math.Float32bits(inverse)&magnitudeMask < infinityBits
}

// nearest rounds halves away from zero. Adding a full half would round up the float just below one.
func nearest(value float32) int32 {
	const almostHalf = 0x3effffff
	return int32(value + math.Float32frombits(almostHalf|math.Float32bits(value)&^magnitudeMask))
}

func encodeQ8_0(destination []byte, source []float32) {
	for i := range len(source) / 32 {
		values, block := (*[32]float32)(source[32*i:]), (*[34]byte)(destination[34*i:])
		if inverse, ok := startBlock(block[:], math.Float32frombits(largest(values[:]))/127); ok {
			for j, value := range values {
				block[2+j] = byte(nearest(float32(value * inverse)))
			}
		}
	}
}

func encodeQ2_0(destination []byte, source []float32) {
	for i := range len(source) / 64 {
		values, block := (*[64]float32)(source[64*i:]), (*[18]byte)(destination[18*i:])
		if inverse, ok := startBlock(block[:], math.Float32frombits(largest(values[:]))); ok {
			for j := range 16 {
				var packed int32
				for _, value := range (*[4]float32)(values[4*j:]) {
					packed = packed>>2 | (nearest(float32(value*inverse))+1)<<6
				}
				block[2+j] = byte(packed)
			}
		}
	}
}

// extreme returns the first value of the greatest magnitude, and +0 for a block of zeros.
func extreme(values *[32]float32) float32 {
	if magnitude := largest(values[:]); magnitude != 0 {
		for _, value := range values {
			if math.Float32bits(value)&magnitudeMask == magnitude {
				return value
			}
		}
	}
	return 0
}

// offsetCode rounds to one of 2*offset codes, stored plus offset. The extreme value gets code 0.
//
// ggml leaves it to the compiler whether the product is rounded before the sum, so its builds differ on
// about one BF16 weight in 10,000, each lying halfway between two codes. This is the fused form, which
// builds for arm64 and native builds for x86-64 have.
func offsetCode(value, inverse float32, offset int32) uint32 {
	return uint32(min(int32(float32(float64(value)*float64(inverse)+(float64(offset)+0.5))), 2*offset-1))
}

func encodeQ4_0(destination []byte, source []float32) {
	for i := range len(source) / 32 {
		values, block := (*[32]float32)(source[32*i:]), (*[18]byte)(destination[18*i:])
		if inverse, ok := startBlock(block[:], extreme(values)/-8); ok {
			for j := range 16 {
				block[2+j] = byte(offsetCode(values[j], inverse, 8) | offsetCode(values[j+16], inverse, 8)<<4)
			}
		}
	}
}

func encodeQ5_0(destination []byte, source []float32) {
	for i := range len(source) / 32 {
		values, block := (*[32]float32)(source[32*i:]), (*[22]byte)(destination[22*i:])
		if inverse, ok := startBlock(block[:], extreme(values)/-16); ok {
			var fifth uint32
			for j := range 16 {
				front, back := offsetCode(values[j], inverse, 16), offsetCode(values[j+16], inverse, 16)
				block[6+j] = byte(front&15 | back<<4)
				fifth |= (front>>4 | back>>4<<16) << j
			}
			store32(block[2:], fifth)
		}
	}
}

func encodeMXFP4(destination []byte, source []float32) {
	for i := range len(source) / 32 {
		values, block := (*[32]float32)(source[32*i:]), (*[17]byte)(destination[17*i:])
		magnitude := largest(values[:])
		if magnitude >= infinityBits {
			// The format has no NaN, but its largest code overflows under its largest scale.
			block[0] = 255
			store64(block[1:], 0x77*eachLane)
			store64(block[9:], 0x77*eachLane)
			continue
		}
		block[0] = mxfp4Exponent(magnitude)
		factor, limit := 2/float64(mxfp4Scales[block[0]]), len(fp4Nearest[0])-1
		if block[0] == 253 {
			limit = 2 * 6 // Under this scale the values above 6 overflow, so ggml never picks them.
		}
		for j := range 16 {
			block[1+j] = fp4Code(values[j], factor, limit) | fp4Code(values[j+16], factor, limit)<<4
		}
	}
}

// mxfp4Exponent is floor(log2(magnitude))+125 with ggml's two quirks: the logarithm is rounded to float32
// first, which lifts values just below a power of two, and a negative result wraps round.
func mxfp4Exponent(magnitude uint32) byte {
	const mantissaMask, nearPower = 0x7fffff, 0x7fff00
	switch {
	case magnitude == 0:
		return 0
	case magnitude > mantissaMask && magnitude&mantissaMask < nearPower:
		return byte(magnitude>>23 - 2)
	}
	logarithm := float32(math.Log2(float64(math.Float32frombits(magnitude))))
	return byte(int(math.Floor(float64(logarithm))) + 125)
}

// fp4Nearest[sign][n] is the code nearest to magnitudes in ((n-1)/2, n/2], in the units of fp4Values. A
// tie goes to the smaller magnitude, and zero has no sign.
var fp4Nearest = func() (table [2][22]byte) {
	for n := range table[0] {
		var code byte
		for code < 7 && n > int(fp4Values[code]+fp4Values[code+1]) {
			code++
		}
		if code > 0 {
			table[0][n], table[1][n] = code, code|8
		}
	}
	return table
}()

// fp4Code takes factor = 2/scale, a power of two, so that the product is exact.
func fp4Code(value float32, factor float64, limit int) byte {
	// A float32 is far coarser than this step below 1, so the sum truncates to the ceiling. Products
	// too small for that have code 0 either way.
	const almostOne = 1 - 0x1p-40
	ceiling := int(math.Abs(float64(value))*factor + almostOne)
	return fp4Nearest[math.Float32bits(value)>>31][min(ceiling, limit)]
}
