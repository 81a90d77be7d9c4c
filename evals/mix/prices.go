package mix

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/moeval/moeval/engine/mixing"
	mixdoc "github.com/moeval/moeval/results/mix"
)

// This file predicts what each choice costs: the KLD of a tensor's probe, times the choice's error over the probe's.

// prices are a model's.
type prices struct {
	byTensor map[*mixing.Tensor]*price
	// mostPerWeight is the highest KLD of any probe, over its tensor's weights.
	mostPerWeight float64
}

// price is what is known of one tensor that has a probe.
type price struct {
	probe mixing.Choice
	kld   float64
	// relative has each choice's error over the probe's.
	relative map[mixing.Choice]float64
}

// newPrices takes each probed tensor's KLD by its name, and what an earlier run has found of its errors.
func newPrices(probes mixing.Mix, klds map[string]float64, earlier []mixdoc.Tensor) *prices {
	p := &prices{byTensor: map[*mixing.Tensor]*price{}}
	costs := map[string][]mixdoc.Cost{}
	for _, tensor := range earlier {
		costs[tensor.Name] = tensor.Types
	}
	for tensor, probe := range probes {
		own := &price{probe, klds[tensor.Name], map[mixing.Choice]float64{}}
		for _, cost := range costs[tensor.Name] {
			if choice, known := tensor.RoundedTo(cost.Type); known && cost.From == nil && cost.RelativeError != nil {
				own.relative[choice] = *cost.RelativeError
			}
		}
		p.byTensor[tensor] = own
		p.mostPerWeight = max(p.mostPerWeight, own.kld/float64(tensor.Weights()))
	}
	return p
}

// cost implements costOf. A tensor whose probe changed nothing, as an indexer's on short sequences, may still matter
// elsewhere. It counts as the most sensitive.
func (p *prices) cost(tensor *mixing.Tensor, choice mixing.Choice) float64 {
	own := p.byTensor[tensor]
	if own == nil {
		return 0
	}
	kld := cmp.Or(own.kld, float64(p.mostPerWeight*float64(tensor.Weights())))
	return float64(kld * own.relative[choice])
}

// predict leaves out the tensors of which nothing was measured.
func (p *prices) predict(tensor *mixing.Tensor, choice mixing.Choice) float64 {
	if own := p.byTensor[tensor]; own == nil || own.kld == 0 {
		return 0
	}
	return p.cost(tensor, choice)
}

// completePrices finds the errors that are not known yet.
func (s *Search) completePrices(ctx context.Context, p *prices) error {
	tensors := s.ref.Tensors
	failures, done := make([]error, len(tensors)), 0
	var reporting sync.Mutex
	s.settings.InParallel(len(tensors), func(_, index int) {
		if own := p.byTensor[tensors[index]]; own != nil && ctx.Err() == nil {
			failures[index] = own.complete(s.ref, tensors[index], s.listed[tensors[index]])
		}
		reporting.Lock()
		defer reporting.Unlock()
		done++
		s.settings.Progress(float64(done)/float64(len(tensors)), tensors[index].Name)
	})
	return cmp.Or(ctx.Err(), cmp.Or(failures...))
}

func (p *price) complete(ref *mixing.Ref, tensor *mixing.Tensor, choices []mixing.Choice) error {
	unknown := slices.DeleteFunc(slices.Clone(choices), func(choice mixing.Choice) bool {
		_, known := p.relative[choice]
		return known
	})
	if len(unknown) == 0 {
		return nil
	}
	errors, err := ref.Errors(tensor, append(unknown, p.probe))
	if err != nil {
		return err
	}
	// If the probe's type holds the weights exactly, the other types must still be told apart.
	probeError := cmp.Or(errors[len(unknown)], slices.Max(errors))
	for index, choice := range unknown {
		if math.IsNaN(errors[index]) || math.IsInf(errors[index], 0) {
			return fmt.Errorf("%s is not finite as %s: its weights are damaged, or too large for that type",
				tensor.Name, choice.Format)
		}
		p.relative[choice] = 0 // if the sampled rows are zeros
		if probeError > 0 {
			p.relative[choice] = errors[index] / probeError
		}
	}
	return nil
}

// listChoices returns, for each tensor, those that the sensitivities show: the usual ones, so that a later run with
// other --types finds them there, and any others that this run may make.
func listChoices(ref *mixing.Ref, units []*unit) map[*mixing.Tensor][]mixing.Choice {
	listed, usual := map[*mixing.Tensor][]mixing.Choice{}, usualTypes(ref)
	for _, own := range units {
		for _, tensor := range own.tensors {
			choices := freeChoices(ref, tensor, usual)
			for _, choice := range own.choices {
				if !slices.Contains(choices, choice) {
					choices = append(choices, choice)
				}
			}
			sortBySize(tensor, choices)
			listed[tensor] = choices
		}
	}
	return listed
}

// describe gives a tensor its row of the sensitivities.
func (p *prices) describe(tensor *mixing.Tensor, choices []mixing.Choice) mixdoc.Tensor {
	row, own := mixdoc.Tensor{Name: tensor.Name, Role: tensor.Role, Weights: tensor.Weights()}, p.byTensor[tensor]
	if tensor.Layer != mixing.NoLayer {
		row.Layer = new(tensor.Layer)
	}
	if own != nil {
		row.Probe, row.ProbeKLD = new(own.probe.Format.Name), new(own.kld)
	}
	for _, choice := range choices {
		cost := mixdoc.Cost{Type: choice.Format.Name, Bytes: tensor.BytesAs(choice)}
		if choice.From != nil {
			cost.From = new(withoutFolders(choice.From.Name))
		}
		if own != nil {
			cost.RelativeError = new(own.relative[choice])
		}
		if own != nil && own.kld > 0 {
			cost.PredictedKLD = new(p.cost(tensor, choice))
		}
		row.Types = append(row.Types, cost)
	}
	return row
}
