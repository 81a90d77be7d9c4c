package engine

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
)

// activationsOf says what happens to a network's activations, or returns nil. leftAlone is its checkpoint's.
func activationsOf(network *blocks.Network, leftAlone []string) *llm.Activations {
	formats := slices.Clone(leftAlone)
	eachMatrix(network, func(matrix *device.Matrix) {
		if matrix.Input.Rounds() && !slices.Contains(formats, matrix.Input.String()) {
			formats = append(formats, matrix.Input.String())
		}
	})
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

// warnOfRoundedRef is for a comparison, where the ref's rounding is easily taken for the coder's damage.
func (o *opener) warnOfRoundedRef() {
	if ref := o.Models[0]; ref.RoundsActivations() && len(o.Models) > 1 {
		o.warn(ref.Name + ": the ref's activations are rounded as it declares, and that noise is part of every " +
			"divergence from it; --weights-only leaves it out")
	}
}
