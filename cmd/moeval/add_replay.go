package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/results"
)

// This file turns a run's recorded settings back into its command's flags.

// notReplayed are the settings that belong to one invocation or one machine. The last two would let a folder that
// someone else made choose what runs here.
var notReplayed = []string{"coder", "out", "fail-if", "threads", "memory", "gpu-memory", "python", "no-sandbox"}

// settled are the settings that an evaluation records as it has worked them out. To give such a value is not always the
// same as to leave it open: a limit on tokens that is given does not yield to the context, for one.
var settled = []string{
	"ctx", "window", "task", "samples", "max-tokens", "temperature", "top-k", "top-p", "min-p", "repetition-penalty",
	"top-logprobs", "logprobs-ctx",
}

// leavesOpen reports whether a setting is to be worked out again, as it was in the recorded run.
func (a *addition) leavesOpen(name string) bool {
	return slices.Contains(settled, name) && !a.Run.Typed(name) && !slices.Contains(a.insisted, name)
}

// otherSettings names settings that were worked out otherwise than recorded. That happens under other defaults, and
// after a merge, which does not record what was typed.
type otherSettings []string

func (o otherSettings) Error() string {
	return "these settings of the run cannot be had again: --" + strings.Join(o, ", --")
}

func (a *addition) checkSettings(p *plan) error {
	var differing otherSettings
	for _, name := range settled {
		recorded, known := a.Run.Settings[name]
		if own, has := p.Record.Settings[name]; known && has && !sameJSON(recorded, own) {
			differing = append(differing, name)
		}
	}
	if differing == nil {
		return nil
	}
	return differing
}

// replay returns the recorded command's flags, with the recorded values or else those that add was given.
func (a *addition) replay(defaults task.Settings) (*flags, preparer, error) {
	if a.Run.Command == results.MixCommand {
		return nil, nil, fmt.Errorf("%s holds a run of mix, to which nothing can be added: "+
			"give its command again with more --coder, and with --sensitivities in place of its calibration", a.dir)
	}
	f := &flags{Settings: defaults, command: a.Run.Command}
	var prepare preparer
	for _, e := range evaluations() {
		if e.name == a.Run.Command {
			_, prepare = e.define(f)
		}
	}
	if !f.has("coder") || len(a.Coders) == 0 {
		return nil, nil, fmt.Errorf("%s holds a run of %s with no coders to add to", a.dir, a.Run.Command)
	}
	for _, o := range a.given.options {
		if o.Changed && !f.has(o.Name) {
			return nil, nil, usagef("--%s has no use in a run of %s", o.Name, a.Run.Command)
		}
	}
	for _, o := range f.options {
		var values []string
		var err error
		if a.overrides(o.Name) {
			values = a.given.option(o.Name).given()
		} else if !slices.Contains(notReplayed, o.Name) && !a.leavesOpen(o.Name) {
			values, err = a.recordedValues(o)
		}
		if err != nil {
			return nil, nil, err
		}
		for _, value := range values {
			if err := o.Value.Set(value); err != nil {
				return nil, nil, fmt.Errorf("%s is damaged: its setting %s is %q", a.dir, o.Name, value)
			}
			o.Changed = true
		}
	}
	if f.has("ref-cache") && !f.option("ref-cache").Changed {
		f.drop("ref-cache-layers")
	}
	f.out = a.dir
	return f, prepare, nil
}

// recordedValues returns what a flag must be given to have its recorded value: nothing, if that is its default.
func (a *addition) recordedValues(o *option) (values []string, err error) {
	recorded := a.Run.Settings[o.Name]
	if recorded == nil || sameJSON(recorded, o.value()) {
		return nil, nil
	}
	if on, isBool := recorded.(bool); isBool && o.NoOptDefVal == "" { // as --thinking is
		recorded = "off"
		if on {
			recorded = "on"
		}
	}
	items, isList := recorded.([]any)
	if !isList {
		items = []any{recorded}
	}
	for _, item := range items {
		values = append(values, fmt.Sprint(item))
	}
	switch {
	case o.Name == "calibration" && slices.Equal(values, []string{datasets.Sample}): // the default
		return nil, nil
	case o.Name == "window": // which is recorded with its platforms
		months, _, _ := strings.Cut(values[0], " (")
		return []string{strings.Replace(months, "undated", "all", 1)}, nil
	case o.Name == "ref-cache":
		path, found := a.find(values[0])
		if !found {
			return nil, nil
		}
		return []string{path}, nil
	case o.names != 0:
		return a.findAll(o, values)
	}
	return values, nil
}

func sameJSON(a, b any) bool {
	normal := func(value any) []byte {
		var decoded any
		text, _ := json.Marshal(value) // settings are plain values
		_ = json.Unmarshal(text, &decoded)
		text, _ = json.Marshal(decoded)
		return text
	}
	return bytes.Equal(normal(a), normal(b))
}

// findAll gives the inputs that a flag recorded the paths that they have from here.
func (a *addition) findAll(o *option, values []string) ([]string, error) {
	for index, text := range values {
		name := text
		if _, found := a.find(text); !found && o.names&namesDomain != 0 {
			name = parseSource(text).Path
		}
		path, found := a.find(name)
		_, onHub := hub.ParseName(name)
		switch {
		case task.IsServer(name): // which would be sent this user's key
			return nil, usagef("the run's --%s is a server, which must be named again: --%[1]s %s", o.Name, name)
		case name == datasets.Sample || name == "-" || o.Name == "ref" && name == "demo":
		case found:
			values[index] = strings.TrimSuffix(text, name) + path
		case o.Name != "ref" || !onHub:
			return nil, fmt.Errorf("the run's --%s, %s, has moved or is gone: give its new place with --%[1]s",
				o.Name, name)
		}
	}
	return values, nil
}

// find looks for a recorded path where the run was started, and then here.
func (a *addition) find(path string) (_ string, found bool) {
	here, err := os.Stat(path)
	if a.Run.StartedIn == "" || filepath.IsAbs(path) {
		return path, err == nil
	}
	dir, _ := filepath.EvalSymlinks(a.dir) // it has just been read
	original := filepath.Join(dir, filepath.FromSlash(a.Run.StartedIn), path)
	if there, err := os.Stat(original); err == nil && !os.SameFile(here, there) {
		return original, true
	}
	return path, err == nil
}
