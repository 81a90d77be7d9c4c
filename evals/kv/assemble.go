package kv

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/metrics"
	kvdoc "github.com/moeval/moeval/results/kv"
)

// assemble makes the document from the outcomes of each batch's prompts, which it asks for in order.
func (e *Evaluation) assemble(run func(b batch, index int) ([]generate.Outcome, error)) (d kvdoc.Document, err error) {
	d = kvdoc.Document{Setup: e.setup, CompactTask: kvdoc.Section{}, LongBenchMini: kvdoc.Section{}}
	tasks := map[int][]kvdoc.Task{}
	for _, b := range e.batches {
		outcomes := make([][]generate.Outcome, len(e.outcomeOf)) // [profile][prompt]
		for index := range b.prompts {
			distinct, err := run(b, index)
			if err != nil {
				return d, err
			}
			for profile, at := range e.outcomeOf {
				outcomes[profile] = append(outcomes[profile], distinct[at])
			}
		}
		switch b.section {
		case kvdoc.BackendTruth:
			d.BackendTruth.Put(d.Model, b.context, e.truth(outcomes))
		case kvdoc.CompactTask:
			tasks[b.context] = append(tasks[b.context], d.Task(b.name, e.instances(b, outcomes)))
			d.CompactTask.Put(d.Model, b.context, d.Tasks(tasks[b.context]))
		default:
			d.LongBenchMini.Put(d.Model, b.context, d.LongBench(e.instances(b, outcomes)))
		}
	}
	return d, nil
}

func (e *Evaluation) instances(b batch, outcomes [][]generate.Outcome) (all []kvdoc.Instance) {
	for index, prompt := range b.prompts {
		instance := kvdoc.Instance{
			PromptID: prompt.ID, Tokens: len(prompt.Tokens), Truncated: prompt.Cut, Expected: prompt.Expected,
			Profiles: map[string]kvdoc.Answer{},
		}
		isTask := b.section == kvdoc.CompactTask
		if isTask {
			instance.Depth = new(prompt.Depth)
		} else {
			instance.Dataset, instance.RowIndex = prompt.Group, new(prompt.Row)
		}
		for profile, definition := range e.setup.Profiles {
			instance.Profiles[definition.Name] = e.answer(prompt, isTask, outcomes[profile][index],
				outcomes[0][index].Generated)
		}
		all = append(all, instance)
	}
	return all
}

// answer grades the tokens that a profile itself generated. The dense ones only say where the two part.
func (e *Evaluation) answer(prompt Prompt, isTask bool, own generate.Outcome, dense generate.Generated) kvdoc.Answer {
	written := own.Generated
	if e.endsTurn(written) {
		written = written[:len(written)-1]
	}
	a := kvdoc.Answer{
		Text: strings.TrimSpace(e.Models.Tokenizer.DecodePlain(written)), TokenCount: len(own.Generated),
		FirstDifference:     firstDifference(own.Generated, dense),
		LatencyMilliseconds: milliseconds(own.Steps, median), ResidentBytes: new(own.Bytes),
		PagesRead: share(own.Counts.PagesRead, own.Counts.PagesStored),
	}
	strict, lenient := prompt.Grade(a.Text)
	if isTask {
		a.Strict, a.Success = new(strict == 1), new(lenient == 1)
	} else {
		a.F1 = new(lenient)
	}
	return a
}

// firstDifference counts from 0, and is nil for equal lists.
func firstDifference(own, dense generate.Generated) *int {
	if slices.Equal(own, dense) {
		return nil
	}
	at := 0
	for at < min(len(own), len(dense)) && own[at] == dense[at] {
		at++
	}
	return &at
}

func share[T int64 | float64](part T, whole int64) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}

const median = 0.5

func quantile(values []float64, fraction float64) float64 {
	return metrics.Quantiles([][]float64{values}, []float64{fraction}, 0)[0].Value
}

func milliseconds(times []time.Duration, fraction float64) *float64 {
	var values []float64
	for _, spent := range times {
		values = append(values, float64(spent)/float64(time.Millisecond))
	}
	return new(quantile(values, fraction))
}

func (e *Evaluation) truth(outcomes [][]generate.Outcome) kvdoc.Case {
	dense, profiles := outcomes[0], map[string]kvdoc.Profile{}
	exact := slices.IndexFunc(e.setup.Profiles, func(d kvdoc.Definition) bool { return d.Name == kvdoc.Exact })
	for index, definition := range e.setup.Profiles {
		own := outcomes[index]
		p := kvdoc.Profile{
			Text: new(e.Models.Tokenizer.Decode(own[0].Generated)), TokenCount: new(len(own[0].Generated)),
		}
		for prompt := range own {
			at := firstDifference(own[prompt].Generated, dense[prompt].Generated)
			if at != nil && (p.FirstDifference == nil || *at < *p.FirstDifference) {
				p.FirstDifference = at
			}
		}
		addDivergence(&p, own)
		if exact > 0 && index > 0 && index != exact {
			extra := mean(own, func(prompt, token int) float64 {
				return own[prompt].Scores[token].KLD - outcomes[exact][prompt].Scores[token].KLD
			})
			p.ExtraKLD, p.ExtraKLDCI = &extra.Value, extra.CI
		}
		addTimes(&p, own, index > 0, e.options.Compress == Decode)
		addBytes(&p, own, index > 0, e.plan.HalfBytes)
		profiles[definition.Name] = p
	}
	return e.setup.Truth(len(dense), len(dense)*len(dense[0].Scores), profiles)
}

// mean is over the forced tokens, with an interval clustered by prompt.
func mean(outcomes []generate.Outcome, value func(prompt, token int) float64) metrics.Estimate {
	clusters := make([]metrics.Cluster, len(outcomes))
	for prompt, outcome := range outcomes {
		for token := range outcome.Scores {
			clusters[prompt].Sum += value(prompt, token)
		}
		clusters[prompt].Count = len(outcome.Scores)
	}
	return metrics.Mean(clusters)
}

func addDivergence(p *kvdoc.Profile, own []generate.Outcome) {
	var all []float64
	for _, outcome := range own {
		for _, score := range outcome.Scores {
			all = append(all, score.KLD)
		}
	}
	kld := mean(own, func(prompt, token int) float64 { return own[prompt].Scores[token].KLD })
	top := mean(own, func(prompt, token int) float64 {
		if own[prompt].Scores[token].SameTop {
			return 100
		}
		return 0
	})
	change := mean(own, func(prompt, token int) float64 {
		return own[prompt].Scores[token].LogProbability - own[prompt].Scores[token].DenseLogProbability
	})
	p.MeanKLD = &kld.Value
	p.MeanKLDCI = kld.CI.Clamp(0, math.Inf(1))
	p.P99KLD = new(quantile(all, 0.99))
	p.MaxKLD = new(slices.Max(all))
	p.Top1, p.Top1CI, p.LogLikelihood, p.LogLikelihoodCI = &top.Value, top.CI.Clamp(0, 100), &change.Value, change.CI
}

func addTimes(p *kvdoc.Profile, own []generate.Outcome, paged, prefilled bool) {
	var steps, attention, prefills, packings []time.Duration
	var counts paging.Counts
	for _, o := range own {
		steps, attention = append(steps, o.Steps...), append(attention, o.Attention...)
		prefills, packings = append(prefills, o.Prefill), append(packings, o.Packing)
		counts.Add(o.Counts)
	}
	p.LatencyMilliseconds = milliseconds(steps, median)
	p.P95Milliseconds = milliseconds(steps, 0.95)
	p.AttentionMilliseconds = milliseconds(attention, median)
	if prefilled {
		p.PrefillMilliseconds = milliseconds(prefills, median)
	}
	if prefilled && paged {
		p.PackingMilliseconds = milliseconds(packings, median)
	}
	// The published shape has 0 for a profile without a selector.
	p.SelectorMicroseconds = share(float64(counts.SelectorTime)/float64(time.Microsecond), max(counts.Selections, 1))
}

// addBytes gives means over the prompts, whose caches are all as long. halfBytes is one position's as float16.
func addBytes(p *kvdoc.Profile, own []generate.Outcome, paged bool, halfBytes int64) {
	var size paging.Size
	var counts paging.Counts
	prompts, steps, length := int64(len(own)), int64(len(own[0].Steps)), int64(own[0].Length)
	for _, o := range own {
		size.Codes += o.Size.Codes
		size.Scales += o.Size.Scales
		size.Bounds += o.Size.Bounds
		size.Tail += o.Size.Tail
		size.Pages += o.Size.Pages
		size.EscapedKeys += o.Size.EscapedKeys
		size.EscapedValues += o.Size.EscapedValues
		counts.Add(o.Counts)
	}
	p.HalfBytes, p.M3Fraction = new(halfBytes*length), share(size.EscapedKeys+size.EscapedValues, max(2*size.Pages, 1))
	if paged {
		p.Parts = &kvdoc.Parts{
			Codes: size.Codes / prompts, Scales: size.Scales / prompts, Bounds: size.Bounds / prompts,
			Tail: size.Tail / prompts,
		}
		p.ResidentBytes = new(p.Parts.Codes + p.Parts.Scales + p.Parts.Bounds + p.Parts.Tail)
		p.BytesRead = share(counts.BytesRead, prompts*steps)
		p.EscapedKeys, p.EscapedValues = share(size.EscapedKeys, size.Pages), share(size.EscapedValues, size.Pages)
		p.PagesRead, p.AttentionMass = share(counts.PagesRead, counts.PagesStored), share(counts.Mass, counts.Watched)
	} else {
		// Each step reads every position so far, as float32.
		p.ResidentBytes, p.BytesRead = new(own[0].Bytes), new(float64(halfBytes*(2*length-steps+1)))
	}
	p.BitsPerValue = share(16**p.ResidentBytes, *p.HalfBytes)
}
