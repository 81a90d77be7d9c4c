package checkpoint

import "math"

func list[T any](c *Config, expected string, valid func(T) bool, keys []string) []T {
	var typed []T
	get(c, nil, expected, func(items []any) bool {
		typed = []T{}
		for _, item := range items {
			value, ok := item.(T)
			if !ok || valid != nil && !valid(value) {
				typed = nil
				return false
			}
			typed = append(typed, value)
		}
		return true
	}, keys)
	return typed
}

// Integers returns a list of whole numbers, or nil.
func (c *Config) Integers(keys ...string) (integers []int) {
	for _, number := range list(c, "a list of whole numbers", whole, keys) {
		integers = append(integers, int(number))
	}
	return integers
}

// FirstInteger returns a whole number, or the first of a list of them. It must be there.
func (c *Config) FirstInteger(key string) int {
	c.Require(key)
	if items, ok := c.values[key].([]any); ok && len(items) > 0 {
		return append(c.Integers(key), 0)[0]
	}
	return c.Integer(0, key)
}

// Flags returns a list of true and false, or nil.
func (c *Config) Flags(keys ...string) []bool {
	return list[bool](c, "a list of true and false", nil, keys)
}

// Texts returns a list of strings, or nil.
func (c *Config) Texts(keys ...string) []string {
	return list[string](c, "a list of strings", nil, keys)
}

// Positives returns a list of numbers above 0, or nil.
func (c *Config) Positives(key string) []float64 {
	return list(c, "a list of numbers above 0", positive, []string{key})
}

// NumberAt returns one layer's value of a setting that is a number from 0, or a list of them by layer. Without a
// value it returns the fallback.
func (c *Config) NumberAt(layer int, fallback float64, keys ...string) float64 {
	key, value := c.find(keys)
	items, isList := value.([]any)
	if isList && layer < len(items) {
		value = items[layer]
	}
	if value == nil {
		return fallback
	}
	number, isNumber := value.(float64)
	if !isNumber || number != 0 && !positive(number) {
		c.owner.Failf("setting %s is %s, but must have a number from 0 for layer %d", c.Name(key),
			show(c.values[key]), layer)
		return fallback
	}
	return number
}

// IntegerAt is NumberAt for whole numbers.
func (c *Config) IntegerAt(layer, fallback int, key string) int {
	number := c.NumberAt(layer, float64(fallback), key)
	if !whole(number) {
		c.owner.Failf("setting %s must have a whole number for layer %d", c.Name(key), layer)
		return fallback
	}
	return int(number)
}

// FlagAt returns one layer's entry in a list of true and false, or of 1 and 0.
func (c *Config) FlagAt(layer int, key string) bool {
	_, value := c.find([]string{key})
	if items, _ := value.([]any); layer < len(items) {
		value = items[layer]
	}
	if value != true && value != false && value != 1.0 && value != 0.0 {
		c.owner.Failf("setting %s is %s, but must have true, false, 1 or 0 for layer %d", c.Name(key),
			show(c.values[key]), layer)
	}
	return value == true || value == 1.0
}

// Interval returns a pair of bounds from 0, of which the upper may be infinite. Without a value, it bounds nothing.
func (c *Config) Interval(keys ...string) (low, high float64) {
	low, high = 0, math.Inf(1)
	get(c, nil, "a pair of ascending numbers from 0", func(pair []any) bool {
		if len(pair) != 2 {
			return false
		}
		var lowFits, highFits bool
		low, lowFits = pair[0].(float64)
		if object, _ := pair[1].(map[string]any); object["__float__"] == "Infinity" {
			return lowFits && low >= 0
		}
		high, highFits = pair[1].(float64)
		return lowFits && highFits && low >= 0 && high > low
	}, keys)
	return low, high
}
