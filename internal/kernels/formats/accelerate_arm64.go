//go:build !noasm

package formats

import "github.com/moeval/moeval/internal/kernels/cpu"

// Each kernel named here gets a function that chooses between its NEON routine and its portable twin
// when it is called, since tests switch tiers.
func init() {
	expansion.portable = func(destination []float32, codes []int8, scales, minimums []float32, group int) {
		onNEON(expandNEON, expand)(destination, codes, scales, minimums, group)
	}
	F16.decode.portable = decodeOnNEON(decodeF16NEON, decodeF16)
	BF16.decode.portable = decodeOnNEON(decodeBF16NEON, decodeBF16)
	unpackers := map[string]unpacker{
		"Q8_0": unpackQ8_0NEON, "Q4_0": unpackQ4_0NEON, "Q6_K": unpackQ6KNEON, "Q5_K": unpackQ5KNEON,
		"Q4_K": unpackQ4KNEON, "IQ4_NL": unpackIQ4NLNEON, "IQ4_XS": unpackIQ4XSNEON,
	}
	for name, unpack := range unpackers {
		format, _ := ByName(name)
		twin := format.unpack.portable
		format.unpack.portable = func(codes []byte, scales, minimums []float32, source []byte) {
			onNEON(unpack, twin)(codes, scales, minimums, source)
		}
	}
}

func onNEON[F any](routine, twin F) F {
	if cpu.Active() == cpu.NEON {
		return routine
	}
	return twin
}

// decodeOnNEON completes a decoder of two-byte floats that takes only multiples of 32.
func decodeOnNEON(bulk, twin decoder) decoder {
	return func(destination []float32, source []byte) {
		count := len(destination) &^ 31
		if count > 0 {
			onNEON(bulk, twin)(destination[:count], source[:2*count])
		}
		twin(destination[count:], source[2*count:])
	}
}
