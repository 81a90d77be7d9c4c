package engine

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
)

// activationsOf says what happens to a network's activations. leftAlone is its checkpoint's.
func activationsOf(network *blocks.Network, leftAlone []string) llm.Activations {
	if leftAlone != nil {
		return llm.Activations{Formats: slices.Sorted(slices.Values(leftAlone))}
	}
	var a llm.Activations
	eachMatrix(network, func(matrix *device.Matrix) {
		if matrix.Input.Rounds() && !slices.Contains(a.Formats, matrix.Input.String()) {
			a.Formats = append(a.Formats, matrix.Input.String())
		}
	})
	slices.Sort(a.Formats)
	a.Rounded = a.Formats != nil
	return a
}

// noteActivations describes a checkpoint's activations, and has its fingerprint tell whether they are rounded.
func (o *opener) noteActivations(model *llm.Model, leftAlone []string) {
	model.Activations = activationsOf(model.Network, leftAlone)
	if model.Activations.Rounded {
		model.Fingerprint = digest(model.Fingerprint, fmt.Sprint(model.Activations.Formats))
	}
}

// warnOfRoundedRef is for a comparison, where the ref's rounding is easily taken for the coder's damage.
func (o *opener) warnOfRoundedRef() {
	if ref := o.Models[0]; ref.Activations.Rounded && len(o.Models) > 1 {
		o.warn(ref.Name + ": the ref's activations are rounded as it declares, and that noise is part of every " +
			"divergence from it; --weights-only leaves it out")
	}
}
