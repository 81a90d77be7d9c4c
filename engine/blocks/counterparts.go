package blocks

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/device"
)

// Counterpart is one of a coder's matrices, with the ref's that has the same place in the forward pass.
type Counterpart struct {
	Coder, Ref *device.Matrix // Ref is nil if there is none of a fitting shape
	// Rows, if set, cuts the coder's rows into so many equal runs, and gives each one's number among the
	// ref's runs, or -1. Columns does the same for the values of a row.
	Rows, Columns []int32
	// Expert is the coder's routed expert that the matrix belongs to, or -1.
	Expert int
	// Place is the path of fields that leads to the matrix. It is the same in each expert.
	Place string
}

// Counterparts pairs all of a coder's layer with the ref's. experts is MatchExperts' result. Names and order
// depend on the container, so the pairing goes by the blocks' fields.
func Counterparts(ref, coder *Layer, experts []int32) []Counterpart {
	refAt, own := map[string]*device.Matrix{}, map[*device.Matrix]*Counterpart{}
	ref.eachMatrix(func(matrix *device.Matrix, expert int, place string) { refAt[fmt.Sprint(expert, place)] = matrix })
	pairs := make([]Counterpart, len(coder.Weights))
	for index, matrix := range coder.Weights {
		pairs[index] = Counterpart{Coder: matrix, Expert: -1}
		own[matrix] = &pairs[index]
	}
	coder.eachMatrix(func(matrix *device.Matrix, expert int, place string) {
		pair := own[matrix]
		if pair == nil {
			return
		}
		pair.Expert, pair.Place = expert, place
		if expert < 0 {
			pair.Ref = refAt[fmt.Sprint(expert, place)]
		} else if expert < len(experts) && experts[expert] >= 0 {
			pair.Ref = refAt[fmt.Sprint(experts[expert], place)]
		}
	})
	reorder := func(order []int32, byRow, byColumn []*device.Matrix) {
		for index := range pairs {
			if pair := &pairs[index]; slices.Contains(byRow, pair.Coder) {
				pair.Rows = order
			} else if slices.Contains(byColumn, pair.Coder) {
				pair.Columns = order
			}
		}
	}
	if router := coder.Router(); router != nil && experts != nil {
		reorder(experts, []*device.Matrix{router.Weights}, router.Vectors())
	}
	if d, order := valueHeadOrder(ref.Mixer, coder.Mixer); order != nil {
		byRow := []*device.Matrix{d.Value.Weights, d.Value.Taps, d.Gate[0].Weights, d.Beta.Weights, d.Decay[0].Weights}
		reorder(order, byRow, []*device.Matrix{d.Output.Weights, d.DecayBias, d.DecayRate})
	}
	for index := range pairs {
		pair := &pairs[index]
		own, ref := pair.Coder, pair.Ref
		if ref != nil && (!fits(own.Rows, ref.Rows, pair.Rows) || !fits(own.Columns, ref.Columns, pair.Columns)) {
			pair.Ref = nil
		}
	}
	return pairs
}

func fits(own, ref int, runs []int32) bool {
	if runs == nil {
		return own == ref
	}
	last := int(slices.Max(runs))
	return last >= 0 && (last+1)*own/len(runs) <= ref
}

// BlockWeights returns the matrices of the token mixer and of the feed-forward network, each with those of its
// connection to the state.
func (l *Layer) BlockWeights() (mixer, feedForward []*device.Matrix) {
	l.eachMatrix(func(matrix *device.Matrix, _ int, place string) {
		if strings.HasPrefix(place, ".Mixer") {
			mixer = append(mixer, matrix)
		} else {
			feedForward = append(feedForward, matrix)
		}
	})
	return mixer, feedForward
}

// eachMatrix visits the matrices that the layer's blocks hold, each with the path of fields that leads to it.
func (l *Layer) eachMatrix(visit func(matrix *device.Matrix, expert int, place string)) {
	var walk func(value reflect.Value, expert int, place string)
	walk = func(value reflect.Value, expert int, place string) {
		switch kind := value.Kind(); {
		case (kind == reflect.Pointer || kind == reflect.Interface) && value.IsNil():
		case value.Type() == reflect.TypeFor[*device.Matrix]():
			visit(value.Interface().(*device.Matrix), expert, place)
		case kind == reflect.Pointer || kind == reflect.Interface:
			walk(value.Elem(), expert, place)
		case kind == reflect.Struct:
			for field, inner := range value.Fields() {
				if field.IsExported() {
					walk(inner, expert, place+"."+field.Name)
				}
			}
		case value.Type() == reflect.TypeFor[[]device.Gated]():
			for index := range value.Len() {
				walk(value.Index(index), index, place)
			}
		case kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
			for index := range value.Len() {
				walk(value.Index(index), expert, fmt.Sprint(place, ".", index))
			}
		}
	}
	walk(reflect.ValueOf(*l), -1, "")
}

// valueHeadOrder returns the ref's number for each of a coder's value heads, if GGUF has reordered either's.
func valueHeadOrder(refMixer, coderMixer Mixer) (coder *DeltaNet, order []int32) {
	ref, refIs := refMixer.(*DeltaNet)
	coder, coderIs := coderMixer.(*DeltaNet)
	if !refIs || !coderIs {
		return nil, nil
	}
	if len(ref.KeyHeadOf) != len(coder.KeyHeadOf) || slices.Equal(ref.KeyHeadOf, coder.KeyHeadOf) {
		return nil, nil
	}
	// Both keep the order of the value heads that share a key head.
	left := slices.Clone(ref.KeyHeadOf)
	for _, keyHead := range coder.KeyHeadOf {
		head := slices.Index(left, keyHead)
		order = append(order, int32(head))
		if head >= 0 {
			left[head] = -1
		}
	}
	return coder, order
}

// leastLikeness is the cosine below which two router rows are not one row rounded. Rounding to two bits
// leaves more than 0.85.
const leastLikeness = 0.8

// MatchExperts returns, for each of a coder's experts, the ref's with the same router row, or -1. Rows may
// have been rounded, so the most alike are paired first. It returns nil while the device is idle.
func MatchExperts(dev device.Device, ref, coder *device.Router) []int32 {
	defer dev.Release(dev.Mark())
	refRows, ownRows := ref.Weights.Decode(dev), coder.Weights.Decode(dev)
	type candidate struct {
		own, ref int
		likeness float64
	}
	var all []candidate
	for own := range ownRows.Rows {
		for other, comparison := range dev.CompareRows(refRows, ownRows.Repeated(own, refRows.Rows), false) {
			if likeness := comparison.Cosine(); likeness >= leastLikeness {
				all = append(all, candidate{own, other, likeness})
			}
		}
	}
	if dev.Idle() {
		return nil
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(b.likeness, a.likeness) })
	matches, taken := slices.Repeat([]int32{-1}, ownRows.Rows), make([]bool, refRows.Rows)
	for _, c := range all {
		if matches[c.own] < 0 && !taken[c.ref] {
			matches[c.own], taken[c.ref] = int32(c.ref), true
		}
	}
	return matches
}
