package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/view"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/internal/secrets"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// This file turns what follows --coder into the models to measure.

// groupCoders takes the place of cobra's check that a command has no arguments. The models after a --coder and its
// value belong to it, since that is what a shell makes of --coder q/*.gguf, and so do those after a --from. Any other
// word is a mistake.
func (f *flags) groupCoders(command *cobra.Command, typed []string) error {
	var last string // the flag that the words follow
	named := false  // the command's own name has gone by
	groups, takers := map[string]*[][]string{"coder": &f.coderGroups}, "--coder takes"
	if f.has("from") {
		groups["from"], takers = &f.donorGroups, "--coder and --from take"
	}
	for index := 0; index < len(typed); index++ {
		word := typed[index]
		if !strings.HasPrefix(word, "-") {
			switch {
			case !named:
				named, last = true, ""
			case groups[last] != nil && (exists(word) || word == "demo" || strings.ContainsAny(word, `/\:=*?[`)):
				own := *groups[last]
				own[len(own)-1] = append(own[len(own)-1], word)
			case last == "gpu":
				return fmt.Errorf("%q follows --gpu, which takes a device's number only as --gpu=N", word)
			default:
				return fmt.Errorf("%q follows no flag that takes it: only %s several models", word, takers)
			}
			continue
		}
		name, value, joined := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		last = name
		if flag := command.Flags().Lookup(name); flag != nil && !joined && flag.NoOptDefVal == "" {
			index++
			value = typed[index] // pflag has seen that there is one
		}
		if own := groups[name]; own != nil {
			*own = append(*own, []string{value})
		}
	}
	return nil
}

// parseCoder reads [NAME=]MODEL.
func parseCoder(text string) (name, model string) {
	if view.Is(text) {
		return "", text
	}
	source := parseSource(text)
	return source.Domain, source.Path
}

// takeNames parts the coders from their names, before the flags are resolved.
func (f *flags) takeNames() error {
	if f.coderGroups == nil {
		return nil
	}
	f.Coders, f.names = nil, map[string]string{}
	owners := map[string]string{}
	for _, group := range f.coderGroups {
		for index, text := range group {
			name, model := parseCoder(text)
			switch {
			case model == "":
				return usagef("%q names no model", text)
			case name == "":
			case owners[name] != "" && owners[name] != model:
				return usagef("the name %q is given to two models", name)
			case f.names[model] != "" && f.names[model] != name:
				return usagef("a model has one name, and is given both %q and %q", f.names[model], name)
			default:
				f.names[model], owners[name] = name, model
			}
			group[index], f.Coders = model, append(f.Coders, model)
		}
	}
	return nil
}

// expandCoders replaces patterns and folders by the models in them.
func (d *driver) expandCoders(ctx context.Context) error {
	if d.coderGroups == nil {
		return nil
	}
	typed := d.Coders
	d.Coders = nil
	for _, group := range d.coderGroups {
		isNamed := func(model string) bool { return d.names[model] != "" }
		// Whoever gives a name means that very model.
		for len(group) > 0 {
			count := slices.IndexFunc(group, isNamed)
			if count < 0 {
				count = len(group)
			}
			if err := d.expand(ctx, group[:max(count, 1)]); err != nil {
				return err
			}
			group = group[max(count, 1):]
		}
	}
	// Patterns may overlap, or hold a model that is also given a name.
	if len(d.names) > 0 || len(typed) > len(d.coderGroups) || !slices.Equal(d.Coders, typed) {
		d.Coders = withoutRepeats(d.Coders)
	}
	// Shards must all have the same coders.
	if len(d.Coders) > 1 && !d.Shard.Cut() {
		d.LeaveOut = d.leaveOut
	}
	return nil
}

func withoutRepeats(models []string) (distinct []string) {
	for _, model := range models {
		if !slices.Contains(distinct, model) {
			distinct = append(distinct, model)
		}
	}
	return distinct
}

func (d *driver) expand(ctx context.Context, models []string) error {
	found, err := engine.Expand(ctx, d.Ref, models)
	if err != nil {
		return err
	}
	if name := d.names[models[0]]; name != "" {
		if len(found.Coders) > 1 {
			return usagef("the name %q is for one model, and %s holds %d", name, models[0], len(found.Coders))
		}
		delete(d.names, models[0])
		d.names[found.Coders[0]] = name
	}
	d.noteLeftOut(found.LeftOut)
	d.Coders = append(d.Coders, found.Coders...)
	return nil
}

// expandDonors returns the models that the words after each --from stand for.
func (d *driver) expandDonors(ctx context.Context) (donors []string, err error) {
	for _, group := range d.donorGroups {
		found, err := engine.Expand(ctx, d.Ref, group)
		if err != nil {
			return nil, fmt.Errorf("--from: %w", err)
		}
		d.noteLeftOut(found.LeftOut)
		donors = append(donors, found.Coders...)
	}
	return withoutRepeats(donors), nil
}

func (d *driver) noteLeftOut(files []string) {
	if files != nil {
		d.note("left out, as the ref or as no model: " + strings.Join(files, ", "))
	}
}

// leaveOut reports a coder that cannot be measured, while the run goes on with the others.
func (d *driver) leaveOut(model string, cause error) {
	if slices.Contains(d.broken, model) {
		return
	}
	d.broken = append(d.broken, model)
	text := strings.ReplaceAll(strings.TrimPrefix(cause.Error(), model+": "), "\n", "; ")
	warning := fmt.Sprintf("%s is left out: %s%s", model, text, caveat.Harmless)
	warning = secrets.FromEnvironment().Hide(warning)
	d.changes = append(d.changes, warning)
	d.warn(warning)
}

// brokenError ends a run whose other coders' results are saved.
func (d *driver) brokenError() error {
	if d.broken == nil {
		return nil
	}
	advice := page.If(d.command != results.MixCommand, ", and 'moeval add' brings in a mended file")
	return fmt.Errorf("%s could not be measured, as the warnings say: %s\nthe others are saved in %s%s",
		page.Count(len(d.broken), "coder"), strings.Join(d.broken, ", "), d.out, advice)
}

// nameIn returns the name that a run's record gives a coder, or "".
func nameIn(record results.Run, model string) string {
	names, _ := record.Settings[results.SettingNames].(map[string]any)
	name, _ := names[model].(string)
	return name
}

// recordNames gives run.json the names that were given.
func (d *driver) recordNames() {
	if len(d.names) == 0 {
		return
	}
	names := map[string]any{}
	for model, name := range d.names {
		names[model] = name
	}
	d.record.Settings[results.SettingNames] = names
}
