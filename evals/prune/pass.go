package prune

import (
	"cmp"
	"context"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
	prunedoc "github.com/moeval/moeval/results/prune"
)

// variant is one row of the result.
type variant struct {
	finding
	model *llm.Model
	index int // of that model in its group
	// Its places among the job's models. They are one if the prior cannot change a choice.
	standard, prior int
}

func (v *variant) fits() bool { return v.Capacity >= v.Kept }

func (s *Sweep) planPass() (err error) {
	topK := 0
	for _, layer := range s.Models.Models[0].Network.Layers {
		if router := layer.Router(); router != nil {
			topK, s.shared.Choices = max(topK, router.TopK), s.shared.Choices+router.TopK
		}
	}
	s.job.Models, s.numbers = nil, s.settings.Shard.Keep(&s.job)
	for index, wanted := range slices.Insert(s.Variants(), 0, Variant{}) {
		v := &variant{model: &s.Models.Models[index], index: index}
		if index > 0 {
			v.Coder, v.Criterion = wanted.Coder(), wanted.Criterion
		}
		s.size(v)
		if at := slices.IndexFunc(s.variants, func(other *variant) bool { return other.Name() == v.Name() }); at >= 0 {
			s.work.Warnf("%s keeps as many experts as %s, and is left out"+caveat.Harmless,
				v.Coder, s.variants[at].Coder)
			continue
		}
		s.variants = append(s.variants, v)
		if s.rubric != nil {
			v.Tasks = len(s.rubric.Tasks)
		}
		v.standard = s.addModel(v, v.model.Name, 0)
		v.prior = v.standard
		if s.Lambda > 0 && s.Protect < topK && s.steers(v) {
			v.prior = s.addModel(v, v.model.Name+" under cache-prior routing", s.Lambda)
			v.Steered = true
		}
	}
	if whole := s.variants[0]; whole.Capacity < topK {
		s.work.Warnf("each layer's cache holds %d experts, fewer than the %d that one token needs",
			whole.Capacity, topK)
	} else if s.Lambda > 0 && s.Protect >= topK && !whole.fits() {
		s.work.Warnf("--protect %d covers all %d of a token's experts, so cache-prior routing changes nothing: "+
			"lower it", s.Protect, topK)
	}
	// The ref has rows of its own.
	s.job.Reserved += stream.RowBytes * s.ownSize().Scored
	s.plan, err = s.job.PlanWith(s.settings.Shard.Share(s.work.Omitted))
	return s.settings.Budget.Defer(err)
}

// ownSize is that of this shard's sequences, kept or not.
func (s *Sweep) ownSize() stream.Size {
	size := stream.SizeOf(s.job.Sequences...)
	size.Add(s.settings.Shard.Share(s.work.Omitted))
	return size
}

// addModel returns the model's place in the job.
func (s *Sweep) addModel(v *variant, name string, lambda float64) int {
	model := v.model.Model
	model.Name, model.Shared = name, model.Network.Head.Rows
	model.Caching = &stream.Caching{
		Capacity: v.Capacity, Lambda: lambda, Protect: s.Protect, Misses: make([]int64, len(s.job.Sequences)),
	}
	s.job.Models = append(s.job.Models, model)
	return len(s.job.Models) - 1
}

// warm lists, for each layer, those of a variant's experts that the calibration chose most.
func (s *Sweep) warm(v *variant) (warm [][]int32) {
	for index, layer := range v.model.Network.Layers {
		var counts []int64
		for _, origin := range layer.Origins() {
			counts = append(counts, s.calibration.Usage[index].Counts[origin])
		}
		warm = append(warm, moe.Ranking(counts)[:min(v.Capacity, len(counts))])
	}
	return warm
}

func (s *Sweep) runPass(ctx context.Context) error {
	models := s.job.Models
	for _, v := range s.variants {
		s.size(v)
		warm := s.warm(v)
		for _, model := range []int{v.standard, v.prior} {
			models[model].Caching.Capacity, models[model].Caching.Warm = v.Capacity, warm
		}
	}
	s.settings.Phase(task.Comparing)
	measurements, err := s.plan.Run(ctx)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	s.job.Progress(1, "done")
	pass := func(model int) prunedoc.Pass {
		measured := &measurements[max(model-1, 0)]
		budget.MakeRoom(stream.RowBytes * int64(len(measured.Tokens)))
		own := prunedoc.Pass{
			Tokens: make([]results.Token, 0, len(measured.Tokens)), Misses: models[model].Caching.Misses,
		}
		for _, token := range measured.Tokens {
			if model == 0 { // the ref beside itself
				token.KLD = 0
				token.CoderLogProbability = token.RefLogProbability
				token.CoderTop = token.RefTop
				token.Rank = 1
			}
			token.Sequence = int32(s.numbers[token.Sequence])
			own.Tokens = append(own.Tokens, s.work.Token(token))
		}
		if model > 0 { // the ref comes first
			measured.Tokens = nil
		}
		return own
	}
	for _, v := range s.variants {
		v.Standard = pass(v.standard)
		v.Prior = v.Standard
		if v.Steered {
			v.Prior = pass(v.prior)
		}
	}
	return nil
}
