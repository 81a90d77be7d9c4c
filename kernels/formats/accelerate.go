//go:build (amd64 || arm64) && !noasm

package formats

// withTail completes a decoder of two-byte floats that takes only multiples of 32.
func withTail(bulk, tail decoder) decoder {
	return func(destination []float32, source []byte) {
		count := len(destination) &^ 31
		if count > 0 {
			bulk(destination[:count], source[:2*count])
		}
		tail(destination[count:], source[2*count:])
	}
}
