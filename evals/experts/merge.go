package experts

import (
	"context"
	"encoding/json"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// savedProfiler is a profiler without its model, as a shard saves it.
type savedProfiler struct {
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

func (p *profiler) save(precision string) ([]byte, error) {
	saved := savedProfiler{
		Model: p.model.Name, Fingerprint: p.model.Fingerprint, Bytes: p.model.Bytes, OtherBytes: p.otherBytes,
		Exact: precision != task.Fast, Auto: precision == task.Auto,
		Data: p.text.Data, Sketch: p.sketch, Domains: p.domains, Options: p.options, Plan: p.plan, Sizes: p.sizes,
	}
	for _, sequence := range p.text.Sequences {
		saved.Lengths, saved.Groups = append(saved.Lengths, len(sequence.Tokens)), append(saved.Groups, sequence.Group)
	}
	for _, layer := range p.layers {
		saved.Layers = append(saved.Layers, [3]int{layer.number, layer.experts, layer.topK})
	}
	return json.Marshal(saved)
}

// Merge joins the routes of a profile's shards, and only then ranks the experts.
func Merge(ctx context.Context, parts task.Parts, threads int) (Result, error) {
	var saved savedProfiler
	if err := json.Unmarshal(parts[0].Profiling, &saved); err != nil {
		return Result{}, err
	}
	p := &profiler{
		model: llm.Model{Model: stream.Model{Name: saved.Model}, Fingerprint: saved.Fingerprint, Bytes: saved.Bytes},
		text:  &task.Work{Data: saved.Data}, sketch: saved.Sketch,
		options: saved.Options, plan: saved.Plan, sizes: saved.Sizes, otherBytes: saved.OtherBytes,
		domains: saved.Domains,
	}
	for index, length := range saved.Lengths {
		p.text.Sequences = append(p.text.Sequences, stream.Sequence{
			Tokens: make([]int32, length), Group: saved.Groups[index],
		})
	}
	for _, own := range saved.Layers {
		p.layers = append(p.layers, layer{own[0], own[1], own[2]})
	}
	routes := make([]stream.Routes, len(parts[0].Routes))
	for _, part := range parts {
		for index, own := range part.Routes {
			routes[index].Add(own, part.Numbers)
		}
	}
	result, err := p.conclude(ctx, routes, threads, func(float64, string) {})
	result.Document.WallSeconds = parts.Seconds()
	switch {
	case saved.Auto:
		result.Document.Precision = task.Auto
	case saved.Exact:
		result.Document.Precision = task.Exact
	default:
		result.Document.Precision = task.Fast
	}
	return result, err
}
