package chat

import (
	"fmt"
	"math"

	"github.com/ardanlabs/jinja"
)

// Work is counted in bytes handled, not in seconds, so that a template is refused on every machine or on none.
const (
	itemBytes   = 32 // an item of a list or a mapping, besides its text
	stepBytes   = 64 // any operand or statement
	perJSONByte = 4  // once it is lists and mappings

	baseValueBytes = 4 << 20
	baseWorkBytes  = 64 << 20
	maxValueDepth  = 64
)

// refusal ends a rendering by a panic, since the library drops errors that arise in the bounds of a slice.
type refusal struct{ error }

func refuse(format string, arguments ...any) { panic(refusal{fmt.Errorf(format, arguments...)}) }

// budget is what one rendering may still do. Its amounts are floats, whose products do not overflow.
type budget struct {
	largest, allowed, spent float64
	loaded
}

// newBudget grows with the conversation. Many templates go over all the messages once for each message.
func newBudget(messages []Message) *budget {
	var size float64
	for _, message := range messages {
		size += float64(4*itemBytes + len(message.Role) + len(message.Content) + 3*len(message.Reasoning))
		for _, call := range message.Calls {
			size += float64(8*itemBytes + len(call.ID) + len(call.Name) + perJSONByte*len(call.Arguments))
		}
		for _, tool := range message.Tools {
			size += float64(perJSONByte * len(tool))
		}
	}
	return &budget{
		largest: baseValueBytes + 64*size, allowed: baseWorkBytes + (1024+32*float64(len(messages)))*size,
		loaded: loaded{},
	}
}

func (b *budget) spend(bytes float64) {
	b.spent += stepBytes + bytes
	if b.spent > b.allowed || math.IsNaN(b.spent) {
		refuse("it does more than %.0f MiB of work, which is the limit for this conversation", b.allowed/(1<<20))
	}
}

func (b *budget) checkSize(bytes float64) {
	if bytes > b.largest {
		refuse("it builds a value of more than %.0f MiB, which is the limit for this conversation", b.largest/(1<<20))
	}
}

// size is roughly the length of a value when it is written out. One that is too large is refused.
func (b *budget) size(value jinja.Value) float64 { return b.addSize(0, value, 0) }

func (b *budget) addSize(total float64, value jinja.Value, depth int) float64 {
	switch {
	case depth > maxValueDepth:
		refuse("a value holds itself, or is nested more than %d deep", maxValueDepth)
	case value.IsString():
		total += float64(len(value.AsString()))
	case value.IsList():
		for _, item := range value.AsList().Items {
			total = b.addSize(total+itemBytes, item, depth+1)
		}
	case value.IsDict():
		for key, item := range value.AsDict().Data {
			total = b.addSize(total+itemBytes+float64(len(key)), item, depth+1)
		}
	}
	b.checkSize(total)
	return total
}

// functions are those that meter writes into a template.
func (b *budget) functions() map[string]function {
	return map[string]function{
		"step": b.step, "spend": b.spendOn, "touch": b.touch, "bound": b.bound, "item": b.item,
		"operate": b.operate, "apply": b.apply,
		"method_append": b.changing(appendItem), "method_insert": b.changing(insertItem),
		"method_update":  b.changing(updateItems),
		"method_replace": b.replace, "method_format": b.format,
	}
}

// step pays for a statement, whatever the value that passes through.
func (b *budget) step(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	b.spend(0)
	return arguments[0], nil
}

// spendOn pays for an operand.
func (b *budget) spendOn(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	value := argument(arguments, 0)
	b.spend(b.size(value))
	if value.IsCallable() && replacedMethods[value.AsCallable().Name] {
		name := value.AsCallable().Name
		return jinja.NewCallable(name, func([]jinja.Value, keywords) (jinja.Value, error) {
			return jinja.Undefined(), fmt.Errorf("%s cannot be called under another name", name)
		}), nil
	}
	return value, nil
}

// touch pays for finding a slice or a length, which takes time only in a string.
func (b *budget) touch(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	if arguments[0].IsString() {
		b.spend(4 * b.size(arguments[0]))
	}
	return arguments[0], nil
}

// item is Python's subscript. The library would take any key of a list or a string for a position.
func (b *budget) item(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	whole, key := arguments[0], argument(arguments, 1)
	if whole.IsDict() {
		return whole.AsDict().Data[asText(key)], nil
	}
	switch {
	case !key.IsInt() && !key.IsBool():
		return jinja.Undefined(), nil
	case whole.IsString():
		b.spend(4 * b.size(whole))
		if character, found := nth([]rune(whole.AsString()), key); found {
			return jinja.NewString(string(character)), nil
		}
		return jinja.Undefined(), nil
	}
	value, _ := nth(itemsOf(whole), key)
	return value, nil
}

// nth counts a negative position from the end.
func nth[T any](items []T, position jinja.Value) (item T, found bool) {
	at := int(asNumber(position))
	if at < 0 {
		at += len(items)
	}
	if at < 0 || at >= len(items) {
		return item, false
	}
	return items[at], true
}

// bound pays for the bound of a slice, up to which the library counts however short the sequence is.
func (b *budget) bound(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	value, number := arguments[0], asNumber(arguments[0])
	if !value.IsInt() && !value.IsBool() {
		refuse("a slice is supported only between integers")
	}
	if math.Abs(number) > b.largest {
		number = math.Copysign(b.largest, number)
		value = jinja.NewInt(int64(number))
	}
	b.spend(math.Abs(number) * asNumber(arguments[1]))
	return value, nil
}

// asNumber reads a value as the library does where it needs a count.
func asNumber(value jinja.Value) float64 {
	var number int64
	switch {
	case value.IsFloat():
		return value.AsFloat()
	case value.IsInt():
		number = value.AsInt()
	case value.IsBool() && value.AsBool():
		number = 1
	case value.IsString():
		_, _ = fmt.Sscanf(value.AsString(), "%d", &number) // other text counts as 0
	}
	return float64(number)
}
