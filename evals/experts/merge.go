package experts

import (
	"context"
	"encoding/json"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/longrun"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// savedStudy is a study without its model, as a shard saves it.
type savedStudy struct {
	Model       string                    `json:"Model"`
	Fingerprint string                    `json:"Fingerprint"`
	Bytes       int64                     `json:"Bytes"`
	OtherBytes  int64                     `json:"OtherBytes"`
	Exact       bool                      `json:"Exact"` // in float32
	Auto        bool                      `json:"Auto"`  // and that was the choice of the precision auto
	Data        []results.DataFingerprint `json:"Data"`
	Sketch      *expertsdoc.Sketch        `json:"Sketch"`
	// Lengths and Groups are of every sequence, in all shards
	Lengths []int              `json:"Lengths"`
	Groups  []int              `json:"Groups"`
	Domains []string           `json:"Domains"`
	Options expertsdoc.Options `json:"Options"`
	Plan    moe.TierPlan       `json:"Plan"`
	Layers  [][3]int           `json:"Layers"` // number, experts, top-k
	Sizes   [][]int64          `json:"Sizes"`
}

func (s *study) save(precision string) ([]byte, error) {
	saved := savedStudy{
		Model: s.model.Name, Fingerprint: s.model.Fingerprint, Bytes: s.model.Bytes, OtherBytes: s.otherBytes,
		Exact: precision != "fast", Auto: precision == "auto",
		Data: s.text.Data, Sketch: s.sketch, Domains: s.domains, Options: s.options, Plan: s.plan, Sizes: s.sizes,
	}
	for _, sequence := range s.text.Sequences {
		saved.Lengths, saved.Groups = append(saved.Lengths, len(sequence.Tokens)), append(saved.Groups, sequence.Group)
	}
	for _, layer := range s.layers {
		saved.Layers = append(saved.Layers, [3]int{layer.number, layer.experts, layer.topK})
	}
	return json.Marshal(saved)
}

// Merge joins the routes of a profile's shards, and only then ranks the experts.
func Merge(ctx context.Context, parts []longrun.Part, threads int) (*expertsdoc.Document, expertsdoc.Profile, error) {
	var saved savedStudy
	if err := json.Unmarshal(parts[0].Profiling, &saved); err != nil {
		return nil, expertsdoc.Profile{}, err
	}
	s := &study{
		model: llm.Model{Model: stream.Model{Name: saved.Model}, Fingerprint: saved.Fingerprint, Bytes: saved.Bytes},
		text:  &task.Work{Data: saved.Data}, sketch: saved.Sketch,
		options: saved.Options, plan: saved.Plan, sizes: saved.Sizes, otherBytes: saved.OtherBytes, domains: saved.Domains,
	}
	for index, length := range saved.Lengths {
		s.text.Sequences = append(s.text.Sequences, stream.Sequence{Tokens: make([]int32, length), Group: saved.Groups[index]})
	}
	for _, own := range saved.Layers {
		s.layers = append(s.layers, layer{own[0], own[1], own[2]})
	}
	routes := make([]stream.Routes, len(parts[0].Routes))
	for _, part := range parts {
		for index, own := range part.Routes {
			routes[index].Add(own, part.Numbers)
		}
	}
	document, ranked, err := s.conclude(ctx, routes, threads, func(float64, string) {})
	switch {
	case saved.Auto:
		document.Precision = "auto"
	case saved.Exact:
		document.Precision = "exact"
	default:
		document.Precision = "fast"
	}
	return &document, ranked, err
}
