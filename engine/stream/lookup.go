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

// Prediction is what a model says of one scored position.
type Prediction struct {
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
	each := int(unsafe.Sizeof(Prediction{})) + (top+asked)*int(unsafe.Sizeof(Choice{}))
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
func (l *Lookup) Run(
	ctx context.Context, ask func(index int) []int32, found func(index int, prediction Prediction),
) error {
	j, asked := l.plan.job, ""
	for index, count := 0, j.scoredTokens(0, len(j.Sequences)); j.Store != nil && index < count; index++ {
		asked = saving.Key(asked, ask(index))
	}
	start := func(w *wave) accumulator {
		predictions, done := make([]Prediction, j.scoredTokens(w.first, w.end())), j.scoredTokens(0, w.first)
		for index := range predictions {
			predictions[index] = l.newPrediction(ask(done + index))
		}
		return accumulator{Predictions: predictions}
	}
	whole, err := l.plan.newRunner("scoring", l.top, asked).run(ctx, start, func(w *wave) { w.lookUp(l.top) })
	for index, prediction := range whole.Predictions {
		found(index, prediction)
	}
	return err
}

func (l *Lookup) newPrediction(ids []int32) Prediction {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	prediction := Prediction{Asked: make([]Choice, 0, len(ids))}
	for _, id := range ids {
		if id >= 0 && int(id) < l.plan.job.Models[0].Network.Head.Rows {
			prediction.Asked = append(prediction.Asked, Choice{ID: id})
		}
	}
	return prediction
}

// lookUp needs no more of the device's memory than run, which the plan rehearsed.
func (w *wave) lookUp(top int) {
	p, predictions := w.passes[0], w.Predictions
	w.begin()
	w.eachLayer(w.runLayer)
	rows, _, _ := w.scored()
	asked := make([][]int32, len(rows))
	for index, prediction := range predictions {
		for _, choice := range prediction.Asked {
			asked[index] = append(asked[index], choice.ID)
		}
	}
	head := w.finish(p)
	head.Vocabulary = head.Weights.Rows
	summaries := w.summarise(p, head, rows, top, asked, w.beginHeadStep(headStep))
	for index := 0; index < len(rows) && !w.dev.Idle(); index++ {
		if !predictions[index].fill(summaries[index]) {
			w.failHead(p, int(rows[index]))
		}
		summaries[index] = device.Summary{} // so that both forms are not held whole
	}
}

// fill turns a summary's logits into log-probabilities, and reports whether all are finite.
func (p *Prediction) fill(summary device.Summary) bool {
	var sum float64
	for at, logit := range summary.Asked {
		p.Asked[at].LogProbability = summary.Mass.LogProbability(logit)
		sum += p.Asked[at].LogProbability
	}
	p.Top = make([]Choice, len(summary.Top))
	for at, logit := range summary.Top {
		p.Top[at] = Choice{logit.ID, summary.Mass.LogProbability(logit.Value)}
		sum += p.Top[at].LogProbability
	}
	return finite(sum)
}
