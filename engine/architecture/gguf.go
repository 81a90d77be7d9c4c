package architecture

import "github.com/moeval/moeval/engine/checkpoint"

// This file restates what several families' GGUF files say layer by layer.

const (
	keyValueHeads = "num_key_value_heads"
	slidingLayers = "attention.sliding_window_pattern"
	slidingTheta  = "rope.freq_base_swa"
)

// setKinds sets a key to a list that has one kind for the layers for which a rule holds, and another for the rest.
func setKinds(c *checkpoint.Checkpoint, key string, rule func(layer int) bool, kind, otherKind string) {
	var kinds []any
	for layer := range c.Depth() {
		if rule(layer) {
			kinds = append(kinds, kind)
		} else {
			kinds = append(kinds, otherKind)
		}
	}
	c.Set(key, kinds)
}

// typesFromHeads sets layer_types by the counts of key-value heads, in which 0 marks a layer without attention.
func typesFromHeads(c *checkpoint.Checkpoint, attending, other string) {
	attends := func(layer int) bool { return c.IntegerAt(layer, 1, keyValueHeads) > 0 }
	setKinds(c, "layer_types", attends, attending, other)
}

// commonValue returns what a setting has for all the layers for which a rule holds, or nil if there are none.
func commonValue(c *checkpoint.Checkpoint, key string, rule func(layer int) bool) (common any) {
	for layer := 0; layer < c.Depth() && c.Has(key); layer++ {
		if !rule(layer) {
			continue
		}
		value := float64(c.IntegerAt(layer, 0, key))
		if common != nil && common != value {
			c.Refuse(key)
		}
		common = value
	}
	return common
}

// dropZeros replaces a list by the one value that it has for all the layers that have any.
func dropZeros(c *checkpoint.Checkpoint, key string) {
	c.Set(key, commonValue(c, key, func(layer int) bool { return c.IntegerAt(layer, 0, key) > 0 }))
}

// typesFromPattern sets layer_types by a list of the sliding layers, or by the period whose last layer is full.
// It returns whether a layer slides.
func typesFromPattern(c *checkpoint.Checkpoint, usualPeriod int) (slides func(layer int) bool) {
	slides = func(layer int) bool {
		if c.IsList(slidingLayers) {
			return c.FlagAt(layer, slidingLayers)
		}
		return !lastOfEvery(c.SizeOr(usualPeriod, slidingLayers))(layer)
	}
	setKinds(c, "layer_types", slides, slidingAttention, fullAttention)
	return slides
}

// splitByKind replaces a list by its value in the full layers, and gives its value in the sliding ones another key.
func splitByKind(c *checkpoint.Checkpoint, key, slidingKey string, slides func(layer int) bool) {
	sliding := commonValue(c, key, slides)
	full := commonValue(c, key, func(layer int) bool { return !slides(layer) })
	if full == nil {
		full = sliding
	}
	c.Set(slidingKey, sliding)
	c.Set(key, full)
}

// sparseByTensors sets mlp_layer_types for the families whose files do not say which layers have experts.
func sparseByTensors(c *checkpoint.Checkpoint) {
	routed := func(layer int) bool { return c.Layer(layer).Has(checkpoint.Router) }
	setKinds(c, "mlp_layer_types", routed, "sparse", "dense")
}
