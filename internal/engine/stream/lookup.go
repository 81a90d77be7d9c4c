package stream

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"
	"unsafe"

	"github.com/moeval/moeval/internal/engine/compute"
	"github.com/moeval/moeval/internal/metrics/divergence"
)

// Choice is a token and its log-probability over the whole of a model's head.
type Choice struct {
	ID             int32
	LogProbability float64
}

// Finding is what a model says of one scored position.
type Finding struct {
	Asked []Choice // by ascending id, without those beyond the head
	Top   []Choice // the likeliest first, and of equals the lowest id
}

// Lookup takes one model through a job's sequences, for comparison with one that runs elsewhere.
type Lookup struct {
	plan *Plan
	top  int
}

// PlanLookup plans for a job of one model and no searches: at each scored position, its top likeliest
// tokens, and up to asked others.
func (j *Job) PlanLookup(top, asked int) (*Lookup, error) {
	rows := j.Models[0].Network.Head.Rows
	top, asked = min(top, rows), min(asked, rows)
	each := int(unsafe.Sizeof(Finding{})) + (top+asked)*int(unsafe.Sizeof(Choice{}))
	job := *j
	// No wave is longer than the job, and the collector takes as much again.
	job.Reserved += 2 * int64(each) * int64(j.scoredTokens(0, len(j.Sequences)))
	plan, err := job.Plan()
	if err != nil {
		return nil, err
	}
	return &Lookup{plan, top}, nil
}

// Run calls ask for the ids wanted at each scored position, and later found. Positions are numbered from 0,
// in order of sequence.
func (l *Lookup) Run(ctx context.Context, ask func(index int) []int32, found func(index int, finding Finding)) error {
	done := 0
	return l.plan.eachWave(ctx, nil, func(v *wave) {
		findings := make([]Finding, v.job.scoredTokens(v.first, v.first+len(v.sequences)))
		for index := range findings {
			findings[index] = l.newFinding(ask(done + index))
		}
		if v.lookUp(findings); v.w.Err() != nil {
			return
		}
		for index, finding := range findings {
			found(done+index, finding)
		}
		done += len(findings)
	})
}

func (l *Lookup) newFinding(ids []int32) Finding {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	finding := Finding{Asked: make([]Choice, 0, len(ids)), Top: make([]Choice, 0, l.top)}
	for _, id := range ids {
		if id >= 0 && int(id) < l.plan.job.Models[0].Network.Head.Rows {
			finding.Asked = append(finding.Asked, Choice{ID: id})
		}
	}
	return finding
}

// lookUp needs no more of the workspace than run, which the plan rehearsed.
func (v *wave) lookUp(findings []Finding) {
	p := v.passes[0]
	v.prefetch(0)
	p.Network.Embed(v.w, &p.batch, p.state)
	v.checkEmbedding(p)
	depth, layersShare := len(p.Network.Layers), v.layersShare()
	for layer := 0; layer < depth && v.w.Err() == nil; layer++ {
		v.report(layersShare*float64(layer)/float64(depth), fmt.Sprintf("layer %d/%d", layer+1, depth))
		v.runLayer(layer)
	}
	rows, _, _ := v.scored()
	masses := make([]divergence.Mass, len(rows))
	progress := func(done float64) { v.report(layersShare+(1-layersShare)*done, "output head") }
	v.w.Logits([]compute.Head{v.finish(p)}, rows, progress, func(index, firstID int, bands [][]float32) {
		masses[index].Add(bands[0])
		findings[index].add(firstID, bands[0])
	})
	for index := 0; index < len(rows) && !v.w.Idle(); index++ {
		sum := masses[index].LogProbability(0)
		for _, list := range [][]Choice{findings[index].Asked, findings[index].Top} {
			for at := range list {
				list[at].LogProbability = masses[index].LogProbability(float32(list[at].LogProbability))
				sum += list[at].LogProbability
			}
		}
		if !finite(sum) {
			v.failHead(p, int(rows[index]))
		}
	}
}

// add takes in a band. Until the last one, the choices hold logits.
func (f *Finding) add(firstID int, band []float32) {
	at := sort.Search(len(f.Asked), func(index int) bool { return int(f.Asked[index].ID) >= firstID })
	for ; at < len(f.Asked) && int(f.Asked[at].ID) < firstID+len(band); at++ {
		f.Asked[at].LogProbability = float64(band[int(f.Asked[at].ID)-firstID])
	}
	floor := math.Inf(-1)
	for offset, value := range band {
		if count := len(f.Top); count > 0 && count == cap(f.Top) {
			floor = f.Top[count-1].LogProbability
		}
		if logit := float64(value); logit > floor && cap(f.Top) > 0 {
			slot := sort.Search(len(f.Top), func(index int) bool { return f.Top[index].LogProbability < logit })
			f.Top = slices.Insert(f.Top[:min(len(f.Top), cap(f.Top)-1)], slot, Choice{int32(firstID + offset), logit})
		}
	}
}
