package campaign

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// shortCell is a cell of the short form. The file's top level has the same keys, as every cell's defaults.
type shortCell struct {
	ID          string `json:"id"`
	Description string `json:"description"`
	Model       string `json:"model"`
	Backends    string `json:"backends"`
	Serving
	// Each block is true, false or an object.
	EndToEnd  json.RawMessage `json:"e2e"`
	Runtime   json.RawMessage `json:"runtime"`
	Benchmark json.RawMessage `json:"benchmark"`
	CrossHost []CrossHostPlan `json:"cross_host_e2e"`
}

type shortRuntime struct {
	Serving
	Speculation      *bool    `json:"speculation"`
	Control          string   `json:"control"`
	MaxTokens        int      `json:"max_tokens"`
	MinimumTokens    int      `json:"minimum_completion_tokens"`
	Requests         requests `json:"requests"`
	MovementEvidence string   `json:"movement_evidence"`
}

// requests replace those of the top level whole, where encoding/json would merge them one by one.
type requests []Request

func (r *requests) UnmarshalJSON(text []byte) error {
	*r = nil
	return decode(text, (*[]Request)(r), true)
}

func expand(text []byte) (Manifest, error) {
	var top struct {
		shortCell
		Schema int               `json:"schema"`
		Cells  []json.RawMessage `json:"cells"`
	}
	m := Manifest{Schema: ManifestSchema, Short: true}
	var outline keys
	_ = json.Unmarshal(text, &outline)
	if outline["cells"] == nil && outline["model"] == nil && outline["id"] == nil {
		return m, errors.New("it is no manifest: it has neither cells nor a model")
	} else if outline["cells"] != nil && strings.Join(strings.Fields(string(outline["cells"])), "") == "[]" {
		return m, nil
	}
	if err := decode(text, &top, true); err != nil {
		return m, err
	}
	if top.Cells == nil {
		top.Cells = []json.RawMessage{json.RawMessage("{}")}
	}
	if shared := len(text) - len(outline["cells"]); shared*len(top.Cells) > mostExpanded {
		return m, fmt.Errorf("its %d cells inherit more than %d MiB in all, which is the limit",
			len(top.Cells), mostExpanded>>20)
	}
	for number, text := range top.Cells {
		var own shortCell
		var cell CellPlan
		err := decode(text, &own, true)
		if err == nil {
			cell, err = merge(top.shortCell, own)
		}
		if err != nil {
			return m, fmt.Errorf("cell %d: %w", number+1, err)
		}
		m.Cells = append(m.Cells, cell)
	}
	return m, nil
}

func merge(top, own shortCell) (CellPlan, error) {
	c := Configuration{
		ID: cmp.Or(own.ID, top.ID), Model: cmp.Or(own.Model, top.Model),
		CrossHost: slices.Concat(top.CrossHost, own.CrossHost),
	}
	if c.ID == "" && c.Model != "" {
		c.ID = strings.TrimSuffix(BaseName(c.Model), ".gguf")
	}
	var endToEnd EndToEndPlan
	var runtime shortRuntime
	var benchmark BenchmarkPlan
	blocks := []struct {
		name     string
		top, own json.RawMessage
		target   any
		serving  *Serving
		use      func()
	}{
		{"e2e", top.EndToEnd, own.EndToEnd, &endToEnd, &endToEnd.Serving, func() { c.EndToEnd = &endToEnd }},
		{"runtime", top.Runtime, own.Runtime, &runtime, &runtime.Serving, func() { c.Runtime = runtime.expand() }},
		{"benchmark", top.Benchmark, own.Benchmark, &benchmark, &benchmark.Serving,
			func() { c.Benchmark = &benchmark }},
	}
	said, anyWanted := make([]string, len(blocks)), false
	for i, block := range blocks {
		said[i] = cmp.Or(string(block.own), string(block.top))
		anyWanted = anyWanted || said[i] != "" && !switchedOff(said[i])
	}
	for i, block := range blocks {
		// The more particular place wins, except that arguments add up.
		var serving Serving
		for level, text := range []json.RawMessage{block.top, block.own} {
			*block.serving = Serving{}
			if text != nil && string(text) != "true" && !switchedOff(string(text)) {
				if err := decode(text, block.target, true); err != nil {
					return CellPlan{}, fmt.Errorf("%s: %w", block.name, err)
				}
			}
			serving = block.serving.over([]shortCell{top, own}[level].over(serving))
		}
		*block.serving = serving
		if !switchedOff(said[i]) && (said[i] != "" || !anyWanted) {
			block.use()
		}
	}
	return CellPlan{Backends: cmp.Or(own.Backends, top.Backends), Configuration: c}, nil
}

func switchedOff(block string) bool { return block == "false" || block == "null" }

// over fills what is not set from a base, and appends to the base's arguments.
func (s Serving) over(base Serving) Serving {
	if len(s.Whole) == 0 {
		s.Whole = maps.Clone(base.Whole)
	}
	return Serving{
		Arguments:     slices.Concat(base.Arguments, s.Arguments),
		ContextLength: cmp.Or(s.ContextLength, base.ContextLength), Whole: s.Whole,
		Readiness: cmp.Or(s.Readiness, base.Readiness), Request: cmp.Or(s.Request, base.Request),
		Shutdown: cmp.Or(s.Shutdown, base.Shutdown),
	}
}

func (r shortRuntime) expand() *RuntimePlan {
	generation := GenerationPlan{
		MaxTokens: r.MaxTokens, MinimumTokens: r.MinimumTokens, SerialControl: r.Control, Requests: r.Requests,
	}
	if r.Speculation != nil {
		generation.Speculation = Off
		if *r.Speculation {
			generation.Speculation = "on"
		}
	}
	return &RuntimePlan{Serving: r.Serving, Generation: generation, MovementEvidence: r.MovementEvidence}
}

// BaseName is a path's last element, whichever system wrote it.
func BaseName(name string) string { return path.Base(strings.ReplaceAll(name, `\`, "/")) }
