package formats

import "math"

// The one-byte floats of the Open Compute Project, as safetensors holds them. Unlike in ggml's types,
// their NaNs are NaNs.
var e4m3Values, e5m2Values, e8m0Values = func() (e4m3, e5m2, e8m0 [256]float32) {
	for code := range 256 {
		exponent, mantissa := code>>3&15, code&7
		if exponent > 0 {
			mantissa += 8
		}
		e4m3[code] = float32(math.Copysign(math.Ldexp(float64(mantissa), max(exponent, 1)-10), float64(int8(code))))
		e5m2[code] = fromHalf(uint16(code) << 8)
		e8m0[code] = float32(math.Ldexp(1, code-127))
	}
	nan := float32(math.NaN())
	e4m3[0x7f], e4m3[0xff], e8m0[0xff] = nan, nan, nan
	return e4m3, e5m2, e8m0
}()

// DecodeE4M3 converts source and multiplies each run of values by its scale. The last run may be short.
func DecodeE4M3(destination []float32, source []byte, scales []float32, run int) {
	destination, scales = first(destination, len(source)), first(scales, (len(source)+run-1)/run)
	if run%16 == 0 {
		runs := len(source) / run
		runs = decodeE4M3Wide(destination, source, scales[:runs], run)
		destination, source, scales = destination[runs*run:], source[runs*run:], scales[runs:]
	}
	for index := range scales {
		start, end := index*run, min((index+1)*run, len(source))
		if whole := (end - start) &^ 15; whole > 0 {
			start += whole * decodeE4M3Wide(destination[start:], source[start:], scales[index:index+1], whole)
		}
		lookUpScaled(destination[start:], source[start:end], &e4m3Values, scales[index])
	}
}

// DecodeE5M2 is DecodeE4M3 for the type with the wider range.
func DecodeE5M2(destination []float32, source []byte, scales []float32, run int) {
	for start := 0; start < len(source); start += run {
		lookUpScaled(destination[start:], source[start:min(start+run, len(source))], &e5m2Values, scales[start/run])
	}
}

// DecodeE8M0 converts each byte e to factor × 2^(e-127).
func DecodeE8M0(destination []float32, source []byte, factor float32) {
	destination = first(destination, len(source))
	done := decodeE8M0Wide(destination, source, factor)
	lookUpScaled(destination[done:], source[done:], &e8m0Values, factor)
}

func lookUpScaled(destination []float32, source []byte, values *[256]float32, scale float32) {
	destination = first(destination, len(source))
	for index, code := range source {
		destination[index] = values[code] * scale
	}
}

// ScaleRuns multiplies each run of values by its scale. There is a whole run for each scale.
func ScaleRuns(values, scales []float32, run int) {
	values = first(values, len(scales)*run)
	if scaleRunsWide(values, scales, run) {
		return
	}
	for index, scale := range scales {
		part := values[index*run:][:run]
		for position := range part {
			part[position] *= scale
		}
	}
}
