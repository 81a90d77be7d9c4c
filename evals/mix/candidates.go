package mix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/mixing"
)

// This file says what may be chosen for each tensor, and which tensors must get the same.

// unit is tensors that get one choice.
type unit struct {
	tensors []*mixing.Tensor
	choices []mixing.Choice // by ascending size
	pinned  bool
}

// choicesOf returns those of some types, after any fallbacks, that the ref or a donor can give a tensor.
func choicesOf(ref *mixing.Ref, tensor *mixing.Tensor, types []string) (choices []mixing.Choice) {
	fitted := slices.Clone(types)
	for _, name := range types {
		if choice, possible := tensor.RoundedTo(name); possible && !slices.Contains(choices, choice) {
			choices, fitted = append(choices, choice), append(fitted, choice.Format.Name)
		}
	}
	for _, donor := range ref.Donors {
		if choice, offered := donor.Offers(tensor); offered && slices.Contains(fitted, choice.Format.Name) {
			choices = append(choices, choice)
		}
	}
	sortBySize(tensor, choices)
	return choices
}

func sortBySize(tensor *mixing.Tensor, choices []mixing.Choice) {
	slices.SortStableFunc(choices, func(a, b mixing.Choice) int {
		return cmp.Compare(tensor.BytesAs(a), tensor.BytesAs(b))
	})
}

// freeChoices leaves out those that are no smaller than the tensor as it is, unless they are its own type.
func freeChoices(ref *mixing.Ref, tensor *mixing.Tensor, types []string) []mixing.Choice {
	own, all := mixing.Choice{Format: tensor.Format}, choicesOf(ref, tensor, types)
	choices := slices.DeleteFunc(slices.Clone(all), func(choice mixing.Choice) bool {
		return choice != own && tensor.BytesAs(choice) >= tensor.Bytes
	})
	if (len(choices) == 0 || len(choices) < len(all)) && !slices.Contains(choices, own) {
		return append(choices, own)
	}
	return choices
}

// usualTypes are the default ones, and the quantised types of the ref and of its donors.
func usualTypes(ref *mixing.Ref) []string { return slices.Concat(DefaultTypes, ref.QuantisedTypes()) }

// allowedTypes returns those that may be chosen for a tensor without a pin.
func (o Options) allowedTypes(ref *mixing.Ref) (types []string, err error) {
	if o.Types == nil {
		return usualTypes(ref), nil
	}
	for _, text := range o.Types {
		if err := ref.CheckType(typeName(text)); err != nil {
			return nil, fmt.Errorf("--types: %w", err)
		}
		types = append(types, typeName(text))
	}
	return types, nil
}

// pinnedChoices returns those of each tensor that a pin matches. The first pin that matches decides.
func (o Options) pinnedChoices(ref *mixing.Ref) (map[*mixing.Tensor][]mixing.Choice, error) {
	pinned := map[*mixing.Tensor][]mixing.Choice{}
	for _, pin := range o.Pins {
		if err := ref.CheckType(pin.Type); err != nil {
			return nil, fmt.Errorf("--pin: %w", err)
		}
		matches := false
		for _, tensor := range ref.Tensors {
			if !pin.Pattern.MatchString(tensor.Name) {
				continue
			}
			matches = true
			if pinned[tensor] != nil {
				continue
			}
			if pinned[tensor] = choicesOf(ref, tensor, []string{pin.Type}); pinned[tensor] == nil {
				return nil, fmt.Errorf("--pin %s: %s cannot be %s, since its rows are not whole blocks of that, "+
					"or no --from file has it so", pin.Text, tensor.Name, pin.Type)
			}
		}
		if !matches {
			return nil, fmt.Errorf("--pin %s matches none of the tensors that are quantised, "+
				"which have names such as %s", pin.Text, ref.Tensors[len(ref.Tensors)-1].Name)
		}
	}
	return pinned, nil
}

// fusedRole returns the role of the tensor with which runtimes multiply one of another in a single product.
func fusedRole(role string) string {
	if rest, isGate := strings.CutPrefix(role, "ffn_gate"); isGate {
		return "ffn_up" + rest
	}
	return role
}

// units divides the ref's tensors. A unit that has no probe gets only its most precise choice.
func (o Options) units(ref *mixing.Ref, probes mixing.Mix) ([]*unit, error) {
	types, err := o.allowedTypes(ref)
	if err != nil {
		return nil, err
	}
	pinned, err := o.pinnedChoices(ref)
	if err != nil {
		return nil, err
	}
	var fused []*unit
	byPlace := map[string]*unit{} // by layer and fused role
	for _, tensor := range ref.Tensors {
		own := &unit{tensors: []*mixing.Tensor{tensor}, choices: pinned[tensor], pinned: pinned[tensor] != nil}
		if !own.pinned {
			own.choices = freeChoices(ref, tensor, types)
		}
		place := fmt.Sprint(tensor.Layer, fusedRole(tensor.Role))
		if other := byPlace[place]; other == nil || !other.join(ref, own) {
			fused, byPlace[place] = append(fused, own), own
		}
	}
	units := joinDrafts(ref, fused)
	isProbed := func(tensor *mixing.Tensor) bool { return probes[tensor].Format != nil }
	for _, own := range units {
		if !slices.ContainsFunc(own.tensors, isProbed) {
			own.keepMostPrecise()
		}
	}
	return units, nil
}

// joinDrafts gives the tensors that the engine does not run, such as a draft layer's, the types of the last layer that
// it does run, unless they are pinned.
func joinDrafts(ref *mixing.Ref, all []*unit) (units []*unit) {
	lastRun := map[string]*unit{} // by fused role
	for _, own := range all {
		role := fusedRole(own.tensors[0].Role)
		if own.tensors[0].IsRun() {
			lastRun[role] = own
		} else if other := lastRun[role]; other != nil && !own.pinned && other.join(ref, own) {
			continue
		}
		units = append(units, own)
	}
	return units
}

// join takes in another unit, if the two have a choice in common. A pin on one of them then holds for both.
func (u *unit) join(ref *mixing.Ref, other *unit) bool {
	first, second := u.choices, other.choices
	if u.pinned && !other.pinned {
		second = choicesOf(ref, other.tensors[0], []string{first[0].Format.Name})
	} else if other.pinned && !u.pinned {
		first = choicesOf(ref, u.tensors[0], []string{second[0].Format.Name})
	}
	onlyInFirst := func(choice mixing.Choice) bool { return !slices.Contains(second, choice) }
	common := slices.DeleteFunc(slices.Clone(first), onlyInFirst)
	if len(common) == 0 {
		return false
	}
	u.tensors, u.choices, u.pinned = append(u.tensors, other.tensors...), common, u.pinned || other.pinned
	return true
}

// keepMostPrecise goes by size, and of equals takes the first, which is not a donor's.
func (u *unit) keepMostPrecise() {
	bytes := u.tensors[0].BytesAs
	largest := slices.MaxFunc(u.choices, func(a, b mixing.Choice) int { return cmp.Compare(bytes(a), bytes(b)) })
	u.choices = []mixing.Choice{largest}
}
