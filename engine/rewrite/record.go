package rewrite

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/metrics/moe"
)

// This file is the record in which a checkpoint says which experts it has kept.

const (
	recordVersion = 1
	// A folder has the record as a file, since config.json is read by programs that judge its keys.
	recordName = "moeval_pruning.json"
	recordKey  = "moeval.pruning" // of GGUF, whose value is the same JSON
)

// Method is how experts were chosen.
type Method struct {
	Criterion         string  `json:"criterion"` // those of a chain of views are joined by "+"
	CalibrationTokens int64   `json:"calibration_tokens,omitempty"`
	Seed              *uint64 `json:"seed,omitempty"` // if chance took part
}

// record goes back to the unpruned model, however often that has been pruned since.
type record struct {
	FormatVersion int             `json:"format_version"`
	Source        string          `json:"source"`
	Steps         []step          `json:"steps"` // the earliest first
	Layers        []moe.Selection `json:"layers"`
}

type step struct {
	Kept int `json:"k_experts"` // in the layer that has most
	Method
}

func (p *planner) findRecords(method Method) {
	var err error
	p.earlier, err = p.readRecord()
	if err != nil {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the ref's record of an earlier pruning is not carried on (%v), "+
			"so the kept experts are listed by their numbers in the ref%s", err, caveat.Harmless))
	}
	if !slices.ContainsFunc(p.layers, func(layer Layer) bool { return len(layer.Kept) < layer.Experts }) {
		return
	}
	p.record = &record{FormatVersion: recordVersion, Source: p.Naming.Ref}
	if p.earlier != nil {
		p.record.Source, p.record.Steps = p.earlier.Source, slices.Clone(p.earlier.Steps)
	}
	for index, layer := range p.layers {
		selection := moe.Selection{Layer: layer.Index, Experts: layer.Experts, Kept: slices.Clone(layer.Kept)}
		if p.earlier != nil {
			before := p.earlier.Layers[index]
			selection.Experts = before.Experts
			for place, expert := range layer.Kept {
				selection.Kept[place] = before.Kept[expert]
			}
		}
		p.record.Layers = append(p.record.Layers, selection)
	}
	kept, _ := p.record.counts()
	p.record.Steps = append(p.record.Steps, step{kept, method})
}

// readRecord returns nil if the source has none. Another tool may have pruned it further and copied the record, so
// that is held to the layers.
func (p *planner) readRecord() (*record, error) {
	text, err := p.recordText()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r := new(record)
	if json.Unmarshal(text, r) != nil || r.FormatVersion != recordVersion || !r.hasCriteria() {
		return nil, errors.New("it is damaged, or from a newer moeval")
	}
	if !slices.EqualFunc(r.Layers, p.layers, describes) {
		return nil, errors.New("it lists other experts than the ref has")
	}
	return r, nil
}

func (p *planner) recordText() ([]byte, error) {
	if !p.gguf() {
		return files.ReadTextFrom(p.Files, recordName)
	}
	if p.Set.Metadata[recordKey] == nil {
		return nil, fs.ErrNotExist
	}
	return []byte(p.text(recordKey)), nil
}

func describes(selection moe.Selection, layer Layer) bool {
	kept := selection.Kept
	return selection.Layer == layer.Index && len(kept) == layer.Experts && slices.IsSorted(kept) &&
		kept[0] >= 0 && int(kept[len(kept)-1]) < selection.Experts
}

var criterionName = regexp.MustCompile(`^[a-z0-9_+]+$`)

func (r *record) hasCriteria() bool {
	unnamed := func(s step) bool { return !criterionName.MatchString(s.Criterion) }
	return len(r.Steps) > 0 && !slices.ContainsFunc(r.Steps, unnamed)
}

// counts returns the most experts in any layer, now and in the source.
func (r *record) counts() (kept, experts int) {
	for _, layer := range r.Layers {
		kept, experts = max(kept, len(layer.Kept)), max(experts, layer.Experts)
	}
	return kept, experts
}

// criteria is such as "reap", or "reap, then frequency".
func (r *record) criteria() string {
	var criteria []string
	for _, s := range r.Steps {
		criteria = append(criteria, s.Criterion)
	}
	return strings.Join(slices.Compact(criteria), ", then ")
}

func (r *record) mark() string {
	kept, experts := r.counts()
	return moe.Mark(r.criteria(), kept, experts)
}

// share is such as "24 of the 32 experts in each layer of X". source is the record's, as the medium writes it.
func (r *record) share(source string) string {
	kept, experts := r.counts()
	text := fmt.Sprintf("%d of the %d experts in each layer of %s", kept, experts, source)
	differs := func(layer moe.Selection) bool { return len(layer.Kept) != kept || layer.Experts != experts }
	if slices.ContainsFunc(r.Layers, differs) {
		return "up to " + text
	}
	return text
}

func (r *record) compact() string {
	text, _ := json.Marshal(r) // which holds only integers and strings
	return string(text)
}

// indented gives each step and each layer a line.
func (r *record) indented() []byte {
	lines := strings.NewReplacer(`{"k_experts":`, "\n  "+`{"k_experts":`, `,"layers":`, ",\n"+`"layers":`,
		`{"layer":`, "\n  "+`{"layer":`)
	return []byte(lines.Replace(r.compact()) + "\n")
}
