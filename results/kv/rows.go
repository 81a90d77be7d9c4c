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
	Case Case `json:"-"` // a row that was read from a comparison has none
}

// row gives a profile its case's verdicts too.
func (c Case) row(model string, context int, name string) Row {
	row := Row{Model: model, Context: context, Name: name, Profile: c.Profiles[name], Case: c}
	row.Task, row.OutputMatch = cmp.Or(c.Task, c.Dataset), c.OutputMatch[name]
	row.Verdicts = slices.Concat(row.Verdicts, c.Verdicts)
	return row
}

// Rows lists the document by section, model, context and profile.
func (d Document) Rows() (all []Row, err error) {
	for i, section := range []Section{d.BackendTruth, d.CompactTask, d.LongBenchMini} {
		var rows []Row
		for model, contexts := range section {
			for _, key := range slices.Sorted(maps.Keys(contexts)) {
				context, err := strconv.Atoi(key)
				if err != nil || context < 1 {
					const format = "%s.%s has the context %q, which is no number of tokens"
					return nil, fmt.Errorf(format, sectionNames[i], model, key)
				}
				for name := range contexts[key].Profiles {
					row := contexts[key].row(model, context, name)
					row.Section = sectionNames[i]
					rows = append(rows, row)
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

// Lines lists a section of a document that kv wrote by context, and then in the order of Profiles.
func (s Setup) Lines(section Section) (lines []Row) {
	for _, context := range s.Contexts(section) {
		item := s.At(section, context)
		for _, definition := range s.Profiles {
			if _, found := item.Profiles[definition.Name]; found {
				lines = append(lines, item.row(s.Model, context, definition.Name))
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

// GateScopes has a bare key apply to every profile at every context. Dense is left out unless it is alone, since it
// is what the others are measured against: its float32 bytes, say, would fail any gate on size.
func (d Document) GateScopes() (scopes []string) {
	for _, profile := range d.Profiles {
		if profile.Name == Dense && len(d.Profiles) > 1 {
			continue
		}
		own := ".profiles." + profile.Name
		for _, section := range sectionNames {
			scopes = append(scopes, section+"."+d.Model+".*"+own)
		}
		scopes = append(scopes, CompactTask+"."+d.Model+".*.tasks.*"+own)
	}
	return append(scopes, "selectors.*")
}
