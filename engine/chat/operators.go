package chat

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
)

// operate is Python's binary operator that its third argument names. The library's own convert any operand in silence.
func (b *budget) operate(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	left, right, operator := arguments[0], arguments[1], arguments[2].AsString()
	if operator == "*" && isNumeric(left) {
		left, right = right, left
	}
	texts, numbers := left.IsString() && right.IsString(), isNumeric(left) && isNumeric(right)
	switch {
	case operator == "==" || operator == "!=":
		return jinja.NewBool(equal(left, right) == (operator == "==")), nil
	case operator == "in" || operator == "not in":
		return jinja.NewBool(contains(right, left) == (operator == "in")), nil
	case orders[operator] != nil && texts:
		return jinja.NewBool(slices.Contains(orders[operator], cmp.Compare(left.AsString(), right.AsString()))), nil
	case orders[operator] != nil && numbers:
		return jinja.NewBool(slices.Contains(orders[operator], cmp.Compare(asNumber(left), asNumber(right)))), nil
	case operator == "~", operator == "+" && texts:
		return jinja.NewString(b.text(left) + b.text(right)), nil
	case operator == "+" && left.IsList() && right.IsList():
		return jinja.NewList(slices.Concat(itemsOf(left), itemsOf(right))), nil
	case operator == "*" && (left.IsString() || left.IsList()) && (right.IsInt() || right.IsBool()):
		count := max(asNumber(right), 0)
		b.checkSize(count * b.size(left))
		if left.IsString() {
			return jinja.NewString(strings.Repeat(left.AsString(), int(count))), nil
		}
		return jinja.NewList(slices.Repeat(itemsOf(left), int(min(count, b.largest)))), nil
	case arithmetic[operator] != nil && numbers:
		result := arithmetic[operator](asNumber(left), asNumber(right))
		if math.IsNaN(result) || math.Abs(result) >= 1<<53 {
			refuse("%s is not supported where it divides by 0 or reaches 2**53", operator)
		}
		if left.IsFloat() || right.IsFloat() || operator == "/" {
			return jinja.NewFloat(result), nil
		}
		return jinja.NewInt(int64(result)), nil
	}
	refuse("%s is not supported for %.40s and %.40s", operator, left, right)
	return jinja.Undefined(), nil
}

// orders gives the results of cmp.Compare for which a comparison holds.
var orders = map[string][]int{"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

var arithmetic = map[string]func(a, b float64) float64{
	"+":  func(a, b float64) float64 { return a + b },
	"-":  func(a, b float64) float64 { return a - b },
	"*":  func(a, b float64) float64 { return a * b },
	"/":  func(a, b float64) float64 { return a / b },
	"//": func(a, b float64) float64 { return math.Floor(a / b) },
	"%":  func(a, b float64) float64 { return a - math.Floor(a/b)*b },
}

func isNumeric(value jinja.Value) bool { return value.IsNumber() || value.IsBool() }

func equal(a, b jinja.Value) bool {
	if isNumeric(a) && isNumeric(b) {
		return asNumber(a) == asNumber(b)
	}
	return a.Equals(b)
}

func contains(whole, part jinja.Value) bool {
	switch {
	case whole.IsDict(): // the library keeps every key as text
		return !part.IsUndefined() && whole.AsDict().Has(asText(part))
	case whole.IsString():
		return part.IsString() && strings.Contains(whole.AsString(), part.AsString())
	}
	return slices.ContainsFunc(itemsOf(whole), func(item jinja.Value) bool { return equal(item, part) })
}
