package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/llm"
)

// activationsOf says what happens to a network's activations, or returns nil. leftAlone is its checkpoint's.
func activationsOf(network *blocks.Network, leftAlone []string) *llm.Activations {
	formats := slices.Clone(leftAlone)
	for _, matrix := range network.Matrices() {
		if matrix.Input.Rounds() && !slices.Contains(formats, matrix.Input.String()) {
			formats = append(formats, matrix.Input.String())
		}
	}
	if formats == nil {
		return nil
	}
	slices.Sort(formats)
	return &llm.Activations{Rounded: leftAlone == nil, Formats: formats}
}

// noteActivations describes a checkpoint's activations, and has its fingerprint tell whether they are rounded.
func (o *opener) noteActivations(model *llm.Model, leftAlone []string) {
	model.Activations = activationsOf(model.Network, leftAlone)
	if model.RoundsActivations() {
		model.Fingerprint = digest(model.Fingerprint, fmt.Sprint(model.Activations.Formats))
	}
}

// warnOfRoundedRef keeps the ref's rounding from being taken for the damage of a coder or of a compressed cache.
func (o *opener) warnOfRoundedRef() {
	if ref := o.Models[0]; ref.RoundsActivations() {
		o.warn(fmt.Sprintf("%s: the ref's activations are rounded to %s as it declares, and that noise is part of "+
			"every figure; --weights-only leaves it out", ref.Name, strings.Join(ref.Activations.Formats, " and ")))
	}
}
