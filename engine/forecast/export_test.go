package forecast

import "github.com/moeval/moeval/engine/stream"

// Count returns a window's multiply-adds and unpacked weights by format, and its layers of attention.
func Count(job *stream.Job) (multiplyAdds, weights map[string]float64, attention int) {
	counted := count(job)
	multiplyAdds, weights = map[string]float64{}, map[string]float64{}
	for kind, product := range counted.Products {
		name := kind.Format.Name
		if kind.Float32 {
			name = "float32"
		}
		multiplyAdds[name] += product.MultiplyAdds
		weights[name] += product.Weights
	}
	for _, layers := range counted.Attention {
		attention += layers
	}
	return multiplyAdds, weights, attention
}

var Pairs = pairs
