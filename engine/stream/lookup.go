package stream

import (
	"context"
	"math"
	"slices"
	"sort"
	"unsafe"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/metrics/divergence"
)

// Choice is a token and its log-probability over the whole of a model's head.
type Choice struct {
	ID             int32   `saved:"ID"`
	LogProbability float64 `saved:"LogProbability"`
}

// Finding is what a model says of one scored position.
type Finding struct {
	Asked []Choice `saved:"Asked"` // by ascending id, without those beyond the head
	Top   []Choice `saved:"Top"`   // the likeliest first, and of equals the lowest id
}

// Lookup takes one model through a job's sequences, for comparison with one that runs elsewhere.
type Lookup struct {
	plan *Plan
	top  int
}

// PlanLookup plans for a job of one model and no searches: at each scored position, its top likeliest
// tokens, and up to asked others. omitted is as for PlanWith.
func (j *Job) PlanLookup(top, asked int, omitted Size) (*Lookup, error) {
	rows := j.Models[0].Network.Head.Rows
	top, asked = min(top, rows), min(asked, rows)
	each := int(unsafe.Sizeof(Finding{})) + (top+asked)*int(unsafe.Sizeof(Choice{}))
	job := *j
	// The collector takes as much again.
	job.Reserved += 2 * int64(each) * (SizeOf(j.Sequences...).Scored + omitted.Scored)
	plan, err := job.PlanWith(omitted)
	if err != nil {
		return nil, err
	}
	return &Lookup{plan, top}, nil
}

// Run calls ask for the ids wanted at each scored position, and later found. Positions are numbered from 0,
// in order of sequence.
func (l *Lookup) Run(ctx context.Context, ask func(index int) []int32, found func(index int, finding Finding)) error {
	j, asked := l.plan.job, ""
	for index, count := 0, j.scoredTokens(0, len(j.Sequences)); j.Store != nil && index < count; index++ {
		asked = saving.Key(asked, ask(index))
	}
	start := func(v *wave) harvest {
		findings, done := make([]Finding, j.scoredTokens(v.first, v.first+len(v.sequences))), j.scoredTokens(0, v.first)
		for index := range findings {
			findings[index] = l.newFinding(ask(done + index))
		}
		return harvest{Findings: findings}
	}
	whole, err := l.plan.newCourse("scoring", l.top, asked).run(ctx, start, func(v *wave) { v.lookUp(l.top) },
		func(whole *harvest, part harvest, _ []int) { whole.Findings = append(whole.Findings, part.Findings...) })
	for index, finding := range whole.Findings {
		found(index, finding)
	}
	return err
}

func (l *Lookup) newFinding(ids []int32) Finding {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	finding := Finding{Asked: make([]Choice, 0, len(ids))}
	for _, id := range ids {
		if id >= 0 && int(id) < l.plan.job.Models[0].Network.Head.Rows {
			finding.Asked = append(finding.Asked, Choice{ID: id})
		}
	}
	return finding
}

// lookUp needs no more of the workspace than run, which the plan rehearsed.
func (v *wave) lookUp(top int) {
	p, findings, layersShare := v.passes[0], v.Findings, v.layersShare()
	v.eachLayer(func() {}, func(done float64) float64 { return layersShare * done }, v.runLayer)
	for index := range findings {
		findings[index].Top = make([]Choice, 0, top)
	}
	rows, _, _ := v.scored()
	masses := make([]divergence.Mass, len(rows))
	progress := func(done float64) { v.report(layersShare+(1-layersShare)*done, "output head") }
	v.w.Logits([]device.Head{v.finish(p)}, rows, progress, func(index, firstID int, bands [][]float32) {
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
