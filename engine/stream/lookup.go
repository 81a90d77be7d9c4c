package stream

import (
	"context"
	"slices"
	"unsafe"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/saving"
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
	rows, _, _ := v.scored()
	asked := make([][]int32, len(rows))
	for index, finding := range findings {
		for _, choice := range finding.Asked {
			asked[index] = append(asked[index], choice.ID)
		}
	}
	head := v.finish(p)
	head.Vocabulary = head.Weights.Rows
	progress := func(done float64) { v.report(layersShare+(1-layersShare)*done, "output head") }
	summaries := v.summarise(p, head, rows, top, asked, progress)
	for index := 0; index < len(rows) && !v.dev.Idle(); index++ {
		if !findings[index].fill(summaries[index]) {
			v.failHead(p, int(rows[index]))
		}
		summaries[index] = device.Summary{} // so that both forms are not held whole
	}
}

// fill turns a summary's logits into log-probabilities, and reports whether all are finite.
func (f *Finding) fill(summary device.Summary) bool {
	var sum float64
	for at, logit := range summary.Asked {
		f.Asked[at].LogProbability = summary.Mass.LogProbability(logit)
		sum += f.Asked[at].LogProbability
	}
	f.Top = make([]Choice, len(summary.Top))
	for at, logit := range summary.Top {
		f.Top[at] = Choice{logit.ID, summary.Mass.LogProbability(logit.Value)}
		sum += f.Top[at].LogProbability
	}
	return finite(sum)
}
