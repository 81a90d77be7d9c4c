package kv

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// Row is a profile's measurements with their place in the document.
type Row struct {
	Section     string `json:"section"`
	Model       string `json:"model"`
	Context     int    `json:"context"`
	Name        string `json:"profile"`
	Task        string `json:"task,omitempty"` // or dataset
	OutputMatch *bool  `json:"output_match"`
	Profile
}

// Rows lists the document by section, model, context and profile. A row has its case's verdicts too.
func (d Document) Rows() ([]Row, error) {
	var all []Row
	for _, section := range []struct {
		name   string
		models Section
	}{{BackendTruth, d.BackendTruth}, {CompactTask, d.CompactTask}, {LongBenchMini, d.LongBenchMini}} {
		var rows []Row
		for model, contexts := range section.models {
			for _, key := range slices.Sorted(maps.Keys(contexts)) {
				context, err := strconv.Atoi(key)
				if err != nil || context < 1 {
					return nil, fmt.Errorf("%s.%s has the context %q, which is no number of tokens", section.name,
						model, key)
				}
				item := contexts[key]
				for name, profile := range item.Profiles {
					profile.Verdicts = slices.Concat(profile.Verdicts, item.Verdicts)
					rows = append(rows, Row{
						section.name, model, context, name, cmp.Or(item.Task, item.Dataset),
						item.OutputMatch[name], profile,
					})
				}
			}
		}
		slices.SortStableFunc(rows, func(a, b Row) int {
			return cmp.Or(cmp.Compare(a.Model, b.Model), cmp.Compare(a.Context, b.Context), cmp.Compare(a.Name, b.Name))
		})
		all = append(all, rows...)
	}
	return all, nil
}

// Has says whether a verdict holds.
func (p Profile) Has(verdict string) bool { return slices.Contains(p.Verdicts, verdict) }

// Contexts lists those of the document's own model in a section, the shortest first.
func (s Setup) Contexts(section Section) (contexts []int) {
	for key := range section[s.Model] {
		if context, err := strconv.Atoi(key); err == nil {
			contexts = append(contexts, context)
		}
	}
	slices.Sort(contexts)
	return contexts
}

// At returns the case of the document's own model at one of Contexts.
func (s Setup) At(section Section, context int) Case { return section[s.Model][strconv.Itoa(context)] }

// Line is a profile at one context, in a document that kv wrote.
type Line struct {
	Context int
	Name    string
	Case    Case
	Profile // with the case's verdicts too
}

// Lines lists a section by context, and then in the order of Profiles.
func (s Setup) Lines(section Section) (lines []Line) {
	for _, context := range s.Contexts(section) {
		item := s.At(section, context)
		for _, definition := range s.Profiles {
			if profile, found := item.Profiles[definition.Name]; found {
				profile.Verdicts = slices.Concat(profile.Verdicts, item.Verdicts)
				lines = append(lines, Line{context, definition.Name, item, profile})
			}
		}
	}
	return lines
}

// TaskLine is a profile's success on one task at one context.
type TaskLine struct {
	Context int
	Name    string
	Task    Task
	Rate    Rate
}

// TaskLines lists compact_task by context, profile and task.
func (d Document) TaskLines() (lines []TaskLine) {
	for _, line := range d.Lines(d.CompactTask) {
		for _, task := range line.Case.Tasks {
			lines = append(lines, TaskLine{line.Context, line.Name, task, task.Profiles[line.Name]})
		}
	}
	return lines
}

// TaskLabel is a task's name in one word.
func TaskLabel(name string) string {
	labels := map[string]string{Instruction: "instruction", Arithmetic: "arithmetic", Passkey: "passkey"}
	return cmp.Or(labels[name], name)
}
