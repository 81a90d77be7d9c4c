package mixing

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/recipe"
	"github.com/moeval/moeval/kernels/formats"
)

// This file knows types by their names.

// RoundedTo is Rounded for a type's name.
func (t *Tensor) RoundedTo(name string) (Choice, bool) {
	asked, known := formats.ByName(name)
	if !known {
		return Choice{}, false
	}
	return t.Rounded(asked)
}

// storedFormats returns those of the ref's tensors and of the donors'.
func (r *Ref) storedFormats() (stored []*formats.Format) {
	add := func(format *formats.Format) {
		if !slices.Contains(stored, format) {
			stored = append(stored, format)
		}
	}
	for _, tensor := range r.Tensors {
		add(tensor.Format)
		for _, donor := range r.Donors {
			if choice, offered := donor.Offers(tensor); offered {
				add(choice.Format)
			}
		}
	}
	return stored
}

// QuantisedTypes names those, apart from floats, that the ref's tensors and the donors' have.
func (r *Ref) QuantisedTypes() (names []string) {
	for _, format := range r.storedFormats() {
		if format.BlockWeights > 1 {
			names = append(names, format.Name)
		}
	}
	return names
}

// CheckType refuses a name that no tensor can be given.
func (r *Ref) CheckType(name string) error {
	format, known := formats.ByName(name)
	isStored := slices.ContainsFunc(r.storedFormats(), func(own *formats.Format) bool { return own.Name == name })
	switch {
	case isStored, known && format.CanEncode():
		return nil
	case known:
		return fmt.Errorf("moeval has no quantiser for %s: give a file that has such tensors as --from", name)
	}
	return fmt.Errorf("%.40q is no type of a tensor in any --from file, nor one of %s", name, recipe.Encodable())
}
