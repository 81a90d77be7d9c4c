package kld

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/internal/budget"
)

// This file measures divergence in a group with servers, which list only their likeliest tokens. Every KLD that it
// gives is a lower bound.

// MeasureOnServers compares each coder with the ref at a job's scored positions. It fills in the job's models itself.
//
// The KLD is over the true token, the topK tokens of a pair's server (of two servers, those that both list; of
// two local models, the ref's), and a bucket for the rest, whose masses count as excluded.
// Rank is 0 where the ref's choice is not among the coder's topK. There are no layers.
func MeasureOnServers(ctx context.Context, l *llm.Group, job stream.Job, topK int) ([]stream.Measurement, error) {
	if topK < 1 {
		return nil, errors.New("a server must list at least one token for each position")
	}
	r := &run{models: l.Models, job: job, topK: topK, knowledge: make([][]knowledge, len(l.Models))}
	if slices.ContainsFunc(job.Sequences, func(sequence stream.Sequence) bool { return sequence.Searches != nil }) {
		return nil, errors.New("a probe needs the built-in engine for every model: with a server, use --mode generate")
	}
	lookups, err := r.plan(stream.Size{})
	if err != nil {
		return nil, ServerObstacle{err}
	}
	r.tokens = make([]stream.Token, 0, stream.SizeOf(job.Sequences...).Scored)
	for number, sequence := range job.Sequences {
		r.starts = append(r.starts, len(r.tokens))
		for _, position := range sequence.Scored {
			r.tokens = append(r.tokens, stream.Token{Sequence: int32(number), Position: position})
		}
	}
	// A local model is asked about the other side's tokens, so servers go first, and then the ref.
	for _, local := range []bool{false, true} {
		for number, model := range l.Models {
			if local != (model.Server == nil) {
				continue
			}
			r.knowledge[number] = make([]knowledge, len(r.tokens))
			if local {
				err = r.lookUp(ctx, number, lookups[number])
			} else if err = r.score(ctx, number); err != nil {
				err = ServerObstacle{err}
			}
			r.finished++
			if err != nil {
				return nil, err
			}
		}
	}
	var measurements []stream.Measurement
	for _, coder := range r.knowledge[1:] {
		measurements = append(measurements, r.compare(r.knowledge[0], coder))
	}
	return measurements, nil
}

// CheckServerMemory returns the *budget.Error that MeasureOnServers would, if the job also had the omitted sequences.
func CheckServerMemory(l *llm.Group, job stream.Job, topK int, omitted stream.Size) error {
	_, err := (&run{models: l.Models, job: job, topK: topK}).plan(omitted)
	return err
}

type run struct {
	models []llm.Model
	job    stream.Job
	topK   int

	tokens    []stream.Token // the scored positions
	starts    []int          // of each sequence among them
	knowledge [][]knowledge  // [model][scored position]
	finished  int            // models
}

func (r *run) target(index int) int32 {
	return r.job.Sequences[r.tokens[index].Sequence].Tokens[r.tokens[index].Position]
}

// report takes the share of one model's work. If some models run here, only they count: a server's time says nothing
// of theirs, and is usually far shorter.
func (r *run) report(done float64, stage string) {
	if r.job.Progress == nil {
		return
	}
	uncounted := 0
	for _, model := range r.models {
		if model.Server != nil {
			uncounted++
		}
	}
	if uncounted == len(r.models) {
		uncounted = 0
	}
	r.job.Progress(max(float64(r.finished-uncounted)+done, 0)/float64(len(r.models)-uncounted), stage)
}

// mostKnown is the most tokens that a model's knowledge holds for one position.
func (r *run) mostKnown(number int) int {
	if number == 0 && r.models[0].Server == nil {
		return 1 + r.topK*len(r.models)
	}
	return 1 + r.topK
}

// plan checks, before any long work, that the lists and each local model's pass fit the memory.
func (r *run) plan(omitted stream.Size) ([]*stream.Lookup, error) {
	each, longest := 0, 0 // bytes for a scored position, and tokens
	for number := range r.models {
		each += int(unsafe.Sizeof(knowledge{})+2*unsafe.Sizeof(stream.Token{})) + 4*r.topK +
			r.mostKnown(number)*int(unsafe.Sizeof(stream.Choice{}))
	}
	for _, sequence := range r.job.Sequences {
		longest = max(longest, len(sequence.Tokens))
	}
	const replyBytes = 400 // for a listed token: two replies, as text and decoded
	job := r.job
	size := stream.SizeOf(job.Sequences...)
	size.Add(omitted)
	const sequenceBytes = 512
	// The collector takes as much again.
	reply := replyBytes * int64(longest) * int64(r.topK+1)
	job.Reserved += 2 * (int64(each)*size.Scored + sequenceBytes*size.Sequences + reply)
	needed, lookups := job.Reserved, make([]*stream.Lookup, len(r.models))
	for number, model := range r.models {
		if model.Server != nil {
			continue
		}
		job.Models = []stream.Model{model.Model}
		job.Progress = func(done float64, stage string) { r.report(done, model.Name+", "+stage) }
		var err error
		lookups[number], err = job.PlanLookup(r.topK, r.mostKnown(number), omitted)
		if shortfall, is := errors.AsType[*budget.Error](err); is {
			needed = max(needed, shortfall.Needed)
		} else if err != nil {
			return nil, err
		}
	}
	if needed > job.Memory {
		return nil, &budget.Error{
			Needed: needed, Budget: job.Memory, Advice: "score less with --limit",
			Needs: fmt.Sprintf("the %d likeliest tokens at each of %d positions need", r.topK, size.Scored),
		}
	}
	return lookups, nil
}

// score asks a server about the sequences for which an earlier attempt has not.
func (r *run) score(ctx context.Context, number int) error {
	model, all := r.models[number], r.job.Sequences
	memo := saving.OpenMemo[[]llm.Prediction](r.job.Store, fmt.Sprint("predictions-", number))
	defer memo.Flush()
	key := func(sequence int) string { return saving.Key(all[sequence].Tokens, all[sequence].Scored) }
	take := func(sequence int, scored []llm.Prediction) {
		for offset, prediction := range scored {
			index := r.starts[sequence] + offset
			own := []stream.Choice{{ID: r.target(index), LogProbability: prediction.LogProbability}}
			r.knowledge[number][index] = newKnowledge(prediction.Top, own, prediction.Top)
		}
	}
	var owed []int
	var sequences [][]int32
	for index, sequence := range all {
		if scored, known := memo.Get(key(index)); known {
			take(index, scored)
		} else {
			owed, sequences = append(owed, index), append(sequences, sequence.Tokens)
		}
	}
	count := len(all) - len(owed)
	if count > 0 {
		r.job.Store.Tellf("the scoring by %s resumes with %d of its %d sequences done", model.Name, count, len(all))
	}
	r.report(0, model.Name)
	return model.Server.Score(ctx, sequences, r.topK, func(index int, predictions []llm.Prediction) error {
		var scored []llm.Prediction
		for _, position := range all[owed[index]].Scored {
			scored = append(scored, predictions[position-1])
		}
		take(owed[index], scored)
		memo.Put(key(owed[index]), scored)
		count++
		r.report(float64(count)/float64(len(all)), fmt.Sprintf("%s, sequence %d/%d", model.Name, count, len(all)))
		return nil
	})
}

func (r *run) lookUp(ctx context.Context, number int, lookup *stream.Lookup) error {
	var others [][]knowledge
	for other, model := range r.models {
		if number > 0 && other == 0 || number == 0 && model.Server != nil {
			others = append(others, r.knowledge[other])
		}
	}
	ask := func(index int) []int32 {
		ids := []int32{r.target(index)}
		for _, other := range others {
			ids = append(ids, other[index].top...)
		}
		return ids
	}
	return lookup.Run(ctx, ask, func(index int, finding stream.Prediction) {
		known := [][]stream.Choice{finding.Asked}
		// A local coder's own choices stay out: the ref may know some of them only because of another coder.
		if number == 0 {
			known = append(known, finding.Top)
		}
		r.knowledge[number][index] = newKnowledge(finding.Top, known...)
	})
}

func (r *run) compare(ref, coder []knowledge) stream.Measurement {
	m := stream.Measurement{
		Tokens: slices.Clone(r.tokens), RefExcludedSums: make([]float64, len(r.starts)),
		CoderExcludedSums: make([]float64, len(r.starts)),
	}
	for index := range m.Tokens {
		token, p, q := &m.Tokens[index], ref[index], coder[index]
		kld, refRest, coderRest := bound(p, q)
		token.KLD = kld
		token.RefLogProbability, _ = p.of(r.target(index))
		token.CoderLogProbability, _ = q.of(r.target(index))
		token.RefTop, token.CoderTop, token.Rank = p.top[0], q.top[0], int32(1+slices.Index(q.top, p.top[0]))
		refTop, _ := p.of(token.RefTop)
		token.RefTopProbability = float32(min(math.Exp(refTop), 1)) // a server's rounding can pass 1
		m.RefExcludedSums[token.Sequence] += refRest
		m.CoderExcludedSums[token.Sequence] += coderRest
	}
	return m
}
