// Package mismatch finds the settings in which a coder differs from its ref. Converters drop or change some, such as
// the rotary scaling or the expert groups, and the damage would be booked to quantisation.
//
// It compares assembled networks, so keys that are only spelled differently, or left at their defaults, do not count.
package mismatch

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
)

// Difference is one setting, with each model's value as text.
type Difference struct {
	Name, Ref, Coder string
	Layers           []int // the ref's that have it, ascending; none if it is outside the layers
}

// Find returns the settings that differ. Models of different widths have none in common.
func Find(ctx context.Context, ref, coder *blocks.Network) ([]Difference, error) {
	found, _, err := compareNetworks(ctx, ref, coder)
	return found, err
}

// Adopt gives a ref's network, which nothing else may use, the settings of a coder. It must have been assembled with
// the coder's Layout. It reports whether the ref's weights can run under them.
func Adopt(ctx context.Context, ref, coder *blocks.Network) (runs bool, err error) {
	_, changes, err := compareNetworks(ctx, ref, coder)
	for _, change := range changes {
		if change.apply == nil {
			return false, err
		}
		change.apply()
	}
	// Routing that was made for another number of experts may not fit the ref's.
	unfit := func(l blocks.Layer) bool { return l.Router() != nil && !l.Router().Fits(l.Router().Weights.Rows) }
	return !slices.ContainsFunc(ref.Layers, unfit), err
}

func compareNetworks(ctx context.Context, ref, coder *blocks.Network) ([]Difference, []change, error) {
	if ref.Hidden != coder.Hidden {
		return nil, nil, nil
	}
	dev, err := cpu.Backend{}.Open(ctx, device.Settings{Threads: 1, Exact: true}, device.Room{})
	if err != nil {
		return nil, nil, err
	}
	defer dev.Close()
	c := &comparer{dev: dev, turning: map[*device.Rope][]float64{}}
	changes := c.compare(reflect.ValueOf(ref), reflect.ValueOf(coder))
	found := merge(layoutDifferences(ref, coder), changes, nil)
	for index := range ref.Layers {
		own := c.compareLayer(ref, coder, index)
		found = merge(found, own, []int{index})
		changes = append(changes, own...)
	}
	return found, changes, dev.Err()
}

func layoutDifferences(ref, coder *blocks.Network) (found []Difference) {
	for _, key := range slices.Sorted(maps.Keys(ref.Layout)) {
		if theirs, has := coder.Layout[key]; has && theirs != ref.Layout[key] {
			found = append(found, Difference{Name: key, Ref: fmt.Sprint(ref.Layout[key]), Coder: fmt.Sprint(theirs)})
		}
	}
	return found
}

// change is what it takes to give the ref one of the coder's settings.
type change struct {
	differences []Difference // none for a step that only stores a changed block
	apply       func()       // nil if the ref cannot take the setting
}

func count(changes []change) (differences int) {
	for _, change := range changes {
		differences += len(change.differences)
	}
	return differences
}

// merge lists each difference once, with all its layers.
func merge(found []Difference, changes []change, layers []int) []Difference {
	for _, change := range changes {
		for _, difference := range change.differences {
			at := slices.IndexFunc(found, func(known Difference) bool {
				return known.Name == difference.Name && known.Ref == difference.Ref && known.Coder == difference.Coder
			})
			if at < 0 {
				at, found = len(found), append(found, difference)
			}
			found[at].Layers = slices.Compact(append(found[at].Layers, layers...))
		}
	}
	return found
}

type comparer struct {
	dev     device.Device
	turning map[*device.Rope][]float64 // see frequencies
}

// compareLayer takes the coder's layer of the same number. If the coder has lost layers, it takes the one of the same
// kind that is most alike.
func (c *comparer) compareLayer(ref, coder *blocks.Network, index int) (fewest []change) {
	own, candidates := &ref.Layers[index], coder.Layers
	if len(ref.Layers) == len(coder.Layers) {
		return c.compare(reflect.ValueOf(own), reflect.ValueOf(&candidates[index]))
	}
	first := true
	for number := range candidates {
		other := &candidates[number]
		if reflect.TypeOf(own.Mixer) != reflect.TypeOf(other.Mixer) ||
			reflect.TypeOf(own.FeedForward) != reflect.TypeOf(other.FeedForward) {
			continue
		}
		changes := c.compare(reflect.ValueOf(own), reflect.ValueOf(other))
		if first || count(changes) < count(fewest) {
			fewest, first = changes, false
		}
	}
	return fewest
}

// compare goes through two blocks side by side, and those that they hold. It does not enter lists, so it leaves
// out layers and experts. The changes come in the order in which they must be applied.
func (c *comparer) compare(ref, coder reflect.Value) (changes []change) {
	switch kind := ref.Kind(); {
	case ref.Type() != coder.Type() || ref.Type() == reflect.TypeFor[*device.Matrix]():
	case ref.Type() == reflect.TypeFor[*blocks.Indexer]() && describeIndexer(ref) != describeIndexer(coder):
		return []change{indexerChange(ref, coder)}
	case (kind == reflect.Pointer || kind == reflect.Interface) && (ref.IsNil() || coder.IsNil()):
	case kind == reflect.Pointer:
		return c.compare(ref.Elem(), coder.Elem())
	case kind == reflect.Interface:
		// What an interface holds cannot be changed in place.
		block := reflect.New(ref.Elem().Type()).Elem()
		block.Set(ref.Elem())
		return append(c.compare(block, coder.Elem()), change{apply: func() { ref.Set(block) }})
	case kind == reflect.Struct && sameShape(ref.Interface(), coder.Interface()):
		for field, own := range ref.Fields() {
			theirs := coder.FieldByIndex(field.Index)
			name, isSetting := names[ref.Type().Name()+"."+field.Name]
			if isSetting {
				changes = append(changes, c.compareSetting(name, own, theirs)...)
			} else if field.IsExported() {
				changes = append(changes, c.compare(own, theirs)...)
			}
		}
	}
	return changes
}

func (c *comparer) compareSetting(name string, ref, coder reflect.Value) []change {
	differences := c.differences(name, ref, coder)
	if differences == nil {
		return nil
	}
	return []change{{differences, func() { ref.Set(coder) }}}
}

// describeIndexer says where a layer's choice of tokens comes from.
func describeIndexer(indexer reflect.Value) string {
	switch own := indexer.Interface().(*blocks.Indexer); {
	case own == nil:
		return "none"
	case own.Query.Weights == nil:
		return "an earlier layer's"
	}
	return "the layer's own"
}

// indexerChange can only take an indexer away, since the ref may lack the weights or the state for another.
func indexerChange(ref, coder reflect.Value) change {
	own := change{differences: []Difference{
		{Name: "sparse attention's indexer", Ref: describeIndexer(ref), Coder: describeIndexer(coder)},
	}}
	if coder.IsNil() {
		own.apply = ref.SetZero
	}
	return own
}

// sameShape reports whether the settings of one block can mean anything to another of its type.
func sameShape(ref, coder any) bool {
	switch own := ref.(type) {
	case device.Norm:
		return own.Present() && coder.(device.Norm).Present()
	case blocks.Attention:
		return own.KeySize == coder.(blocks.Attention).KeySize
	case blocks.LatentAttention:
		theirs := coder.(blocks.LatentAttention)
		return own.KeySize == theirs.KeySize && rows(own.SharedKey) == rows(theirs.SharedKey)
	case blocks.CompressedAttention:
		return own.KeySize == coder.(blocks.CompressedAttention).KeySize
	case blocks.Indexer:
		theirs := coder.(blocks.Indexer)
		return rows(own.Key) == rows(theirs.Key) && (own.Compressor == nil || own.Pool == theirs.Pool)
	case device.Router:
		theirs := coder.(device.Router)
		return own.Table == nil && theirs.Table == nil || len(own.Table) == len(theirs.Table) &&
			own.TopK == theirs.TopK && rows(own.Linear) >= rows(theirs.Linear)
	case blocks.NGrams:
		return len(own.Multipliers) == len(coder.(blocks.NGrams).Multipliers)
	}
	return true
}

// rows is 0 for a map that is absent.
func rows(linear device.Linear) int {
	if linear.Weights == nil {
		return 0
	}
	return linear.Weights.Rows
}
