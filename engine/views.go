package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/engine/view"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/internal/viewname"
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
	ref := o.checkpoints[0]
	if o.imatrix == nil || o.evidence.Importance != nil {
		return nil
	}
	if ref.gguf == "" {
		return errors.New("an imatrix goes by a GGUF file's tensors and their order of columns, " + o.needsGGUF())
	}
	if o.evidence.Importance, o.imatrixNotes, err = o.imatrix.Fit(ref.set.Tensors); err != nil {
		return fmt.Errorf("the imatrix is another model's: %w", err)
	}
	return nil
}

func (o *opener) needsGGUF() string {
	return fmt.Sprintf("and the ref %s is safetensors: name the model's BF16 GGUF file as --ref", o.Models[0].Name)
}

// sourceOf returns the checkpoint that some views are applied to: the ref, as any recipe among them converts it.
func (o *opener) sourceOf(views []view.View) (source opened, notes []string, err error) {
	source = o.checkpoints[0]
	if !view.AnyRounds(views) {
		return source, nil, nil
	}
	if err := o.fitImatrix(); err != nil {
		return source, nil, err
	}
	if index := slices.IndexFunc(views, func(own view.View) bool { return own.Recipe != nil }); index >= 0 {
		if source.gguf == "" {
			return source, nil, errors.New("a recipe goes by a GGUF file's tensors, " + o.needsGGUF())
		}
		source.set, notes, err = views[index].Convert(source.set, o.evidence.Importance)
	}
	return source, slices.Concat(o.imatrixNotes, notes), err
}

func (o *opener) buildView(name string, views []view.View) (model llm.Model, warnings []string, err error) {
	source, notes, err := o.sourceOf(views)
	if err != nil {
		return model, nil, fmt.Errorf("%s: %w", name, err)
	}
	built, checkpoint, err := source.assemble()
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
