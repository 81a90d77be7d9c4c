package formats

// An expander turns unpacked integers into weights. minimums is empty if the format has none.
type expander func(destination []float32, codes []int8, scales, minimums []float32, group int)

var expansion = kernel[expander]{portable: expand}

func expand(destination []float32, codes []int8, scales, minimums []float32, group int) {
	for g, scale := range scales {
		// Subtracting +0 changes nothing, not even the sign of a zero.
		var minimum float32
		if len(minimums) > 0 {
			minimum = minimums[g]
		}
		for i := g * group; i < (g+1)*group; i += 8 {
			in, out := (*[8]int8)(codes[i:]), (*[8]float32)(destination[i:])
			out[0] = weight(in[0], scale, minimum)
			out[1] = weight(in[1], scale, minimum)
			out[2] = weight(in[2], scale, minimum)
			out[3] = weight(in[3], scale, minimum)
			out[4] = weight(in[4], scale, minimum)
			out[5] = weight(in[5], scale, minimum)
			out[6] = weight(in[6], scale, minimum)
			out[7] = weight(in[7], scale, minimum)
		}
	}
}

// The outer conversion stops the compiler from fusing the product with the subtraction.
func weight(code int8, scale, minimum float32) float32 {
	return float32(scale*float32(code)) - minimum
}
