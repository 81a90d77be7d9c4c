package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/engine/view"
)

func (o *opener) addView(name string, views []view.View) error {
	model, warnings, err := o.buildView(name, views)
	if err != nil {
		return err
	}
	o.warn(warnings...)
	if slices.Contains(o.fromGGUF, 0) {
		o.fromGGUF = append(o.fromGGUF, len(o.Models))
	}
	o.views[len(o.Models)], o.Models = views, append(o.Models, model)
	return nil
}

// view implements llm.Group.View.
func (o *opener) view(name string) (model llm.Model, err error) {
	views, err := view.Parse(name)
	if err == nil {
		model, _, err = o.buildView(name, views)
	}
	return model, err
}

func (o *opener) buildView(name string, views []view.View) (model llm.Model, warnings []string, err error) {
	built, checkpoint, err := o.checkpoints[0].assemble()
	if err != nil {
		return model, nil, err
	}
	model = o.Models[0]
	model.Model = stream.Model{Name: name, Network: built.Network, Shared: built.Network.Head.Rows}
	model.WholeBytes = 0
	model.Fingerprint, model.View = digest(model.Fingerprint, strings.ToLower(name)), true
	for _, own := range views {
		notes, err := own.Apply(built.Network, o.evidence)
		if err != nil {
			return model, nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, note := range notes {
			warnings = append(warnings, name+": "+note)
		}
		model.Ranked = model.Ranked || own.Ranks
		if own.Seeded {
			model.Fingerprint = digest(model.Fingerprint, fmt.Sprint(o.evidence.Seed))
		}
	}
	model.Weights, model.Bytes = measure(built.Network)
	model.Activations = activationsOf(built.Network, checkpoint.LeftAlone)
	return model, warnings, nil
}

// rank implements llm.Group.Rank.
func (o *opener) rank(usage []llm.Usage) error {
	o.evidence.Usage = usage
	for index := range o.Models {
		model := &o.Models[index]
		if !model.Ranked {
			continue
		}
		ranked, warnings, err := o.buildView(model.Name, o.views[index])
		if err != nil {
			return err
		}
		// What was said of the view before its experts were ranked may no longer hold.
		o.Warnings = slices.DeleteFunc(o.Warnings, func(warning string) bool {
			return strings.HasPrefix(warning, model.Name+": ")
		})
		o.warn(warnings...)
		*model.Network, model.Weights, model.Bytes = *ranked.Network, ranked.Weights, ranked.Bytes
	}
	return nil
}
