package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/engine/view"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/internal/viewname"
	"github.com/moeval/moeval/kernels/formats"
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

// readImatrix comes before the models are opened, so that a wrong file does not wait for a download.
func (o *opener) readImatrix(path string, views []view.View) (err error) {
	if path == "" {
		return nil
	}
	if !view.AnyRounds(views) {
		o.warn("--imatrix is not used: no coder is a quant: or tiered: view" + caveat.Harmless)
		return nil
	}
	if o.imatrix, err = imatrix.Read(path); err == nil {
		o.ImatrixFingerprint = o.imatrix.Fingerprint()
	}
	return err
}

// fitImatrix checks any imatrix against the ref, once.
func (o *opener) fitImatrix() (err error) {
	if o.imatrix == nil || o.evidence.Importance != nil {
		return nil
	}
	fitting := *o.imatrix
	if o.evidence.FromFolder {
		fitting.Entries = maps.Clone(fitting.Entries)
		maps.DeleteFunc(fitting.Entries, func(name string, _ imatrix.Entry) bool { return isRearranged(name) })
	}
	if o.evidence.Importance, o.imatrixNotes, err = fitting.Fit(o.refTensors()); err != nil {
		return fmt.Errorf("the imatrix is another model's: %w", err)
	}
	return nil
}

// typesOf returns the formats that any recipe among some views gives the ref's tensors.
func (o *opener) typesOf(views []view.View) (types map[string]*formats.Format, notes []string, err error) {
	if !view.AnyRounds(views) {
		return nil, nil, nil
	}
	if err := o.fitImatrix(); err != nil {
		return nil, nil, err
	}
	if index := slices.IndexFunc(views, func(own view.View) bool { return own.Recipe != nil }); index >= 0 {
		types, notes, err = views[index].Types(o.refTensors(), o.evidence.Importance)
	}
	return types, slices.Concat(o.imatrixNotes, notes), err
}

func (o *opener) buildView(name string, views []view.View) (model llm.Model, warnings []string, err error) {
	types, notes, err := o.typesOf(views)
	if err != nil {
		return model, nil, fmt.Errorf("%s: %w", name, err)
	}
	built, checkpoint, err := o.assembleAs(types, nil)
	if err != nil {
		return model, nil, err
	}
	model = o.Models[0]
	model.Model = stream.Model{Name: name, Network: built.Network, Shared: built.Network.Head.Rows}
	model.WholeBytes = 0
	pathless := viewname.ReplaceRecipes(name, func(string) string { return "" })
	model.Fingerprint, model.View = digest(model.Fingerprint, strings.ToLower(pathless)), true
	if o.imatrix != nil && view.AnyRounds(views) {
		model.Fingerprint = digest(model.Fingerprint, o.ImatrixFingerprint)
	}
	for _, own := range views {
		if own.Recipe != nil {
			model.Fingerprint = digest(model.Fingerprint, own.Recipe.Fingerprint())
			model.Encoding = own.Recipe.Fingerprint()
			continue
		}
		more, err := own.Apply(built.Network, o.evidence)
		if err != nil {
			return model, nil, fmt.Errorf("%s: %w", name, err)
		}
		notes = append(notes, more...)
		model.Ranked = model.Ranked || own.Ranks
		if own.Seeded {
			model.Fingerprint = digest(model.Fingerprint, fmt.Sprint(o.evidence.Seed))
		}
	}
	for _, note := range notes {
		warnings = append(warnings, name+": "+note)
	}
	model.Weights, model.Bytes = built.Network.Size()
	model.Activations = activationsOf(built.Network, checkpoint.LeftAlone)
	return model, warnings, nil
}

// rank implements llm.Group.Rank.
func (o *opener) rank(usage []llm.Usage) error {
	o.evidence.Usage = usage
	return o.rebuildViews(func(model int) bool { return o.Models[model].Ranked })
}

// rebuildViews changes the networks of some views in place, after new evidence.
func (o *opener) rebuildViews(affected func(model int) bool) error {
	for index := range o.Models {
		if !affected(index) {
			continue
		}
		model := &o.Models[index]
		rebuilt, warnings, err := o.buildView(model.Name, o.views[index])
		if err != nil {
			return err
		}
		// What was said of the view before may no longer hold.
		o.Warnings = slices.DeleteFunc(o.Warnings, func(warning string) bool {
			return strings.HasPrefix(warning, model.Name+": ")
		})
		o.warn(warnings...)
		*model.Network, model.Weights, model.Bytes = *rebuilt.Network, rebuilt.Weights, rebuilt.Bytes
	}
	return nil
}
