//go:build !noasm

package formats

// Each of these gives the assembly what it can take, and says how much that was.

func unpackNibblesWide(codes, packed []byte, values *[16]int8) (done int) {
	done = len(codes) &^ 63
	if done == 0 || !useAssembly() {
		return 0
	}
	unpackNibblesAVX2(codes[:done], packed, values)
	return done
}

// decodeE4M3Wide takes a whole run, a multiple of 16, for each scale.
func decodeE4M3Wide(destination []float32, source []byte, scales []float32, run int) (runs int) {
	if len(scales) == 0 || !useAssembly() {
		return 0
	}
	decodeE4M3AVX2(destination, source, scales, run)
	return len(scales)
}

func decodeE8M0Wide(destination []float32, source []byte, factor float32) (done int) {
	done = len(source) &^ 7
	if done == 0 || !useAssembly() {
		return 0
	}
	decodeE8M0AVX2(destination, source[:done], factor)
	return done
}

func scaleRunsWide(values, scales []float32, run int) (done bool) {
	if len(values) == 0 || run%16 != 0 || !useAssembly() {
		return false
	}
	scaleRunsAVX2(values, scales, run)
	return true
}
