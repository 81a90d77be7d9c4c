package respond

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

// takeAdvice reads how the ref is meant to be sampled, if the benchmark leaves that open.
func (r *Runner) takeAdvice(ctx context.Context) (err error) {
	if !r.items[0].Open {
		return nil
	}
	r.advice, err = r.models.Advice(ctx)
	if err != nil {
		return err
	}
	if len(r.advice.Unused) > 0 {
		r.warnf("the ref's %s also sets %s, which moeval cannot apply",
			r.advice.Source, strings.Join(r.advice.Unused, ", "))
	}
	if r.settings.Temperature != nil {
		return nil
	}
	if r.advice.Temperature == nil && r.models.Models[0].Server != nil {
		r.warnf("the ref's server does not tell the temperature that its model is meant for, so it is %v: "+
			"give --temperature if the model's card says otherwise", r.items[0].Sampling.Temperature)
	}
	for _, setting := range []llm.Setting{llm.TopP, llm.TopK, llm.MinP} {
		if r.given(setting) && r.sampling(r.items[0]).Temperature == 0 {
			return fmt.Errorf("--%s would have no effect, since the ref's %s asks for greedy decoding: "+
				"give --temperature too", setting, r.advice.Source)
		}
	}
	return nil
}

// given reports whether the user chose a setting.
func (r *Runner) given(setting llm.Setting) bool {
	o := r.settings
	return map[llm.Setting]bool{
		llm.Temperature: o.Temperature != nil, llm.TopP: o.TopP != nil, llm.TopK: o.TopK != nil,
		llm.MinP: o.MinP != nil, llm.RepetitionPenalty: o.RepetitionPenalty != nil,
		llm.Thinking: o.Thinking != nil, llm.Effort: o.Effort != "",
	}[setting]
}

// sampling takes each setting from the user, else from the ref, else from the benchmark.
func (r *Runner) sampling(item task.Item) llm.Sampling { return r.advised(item, r.advice) }

func (r *Runner) advised(item task.Item, advice llm.Advice) llm.Sampling {
	o, own := r.settings, item.Sampling
	s := llm.Sampling{Temperature: *cmp.Or(o.Temperature, advice.Temperature, &own.Temperature)}
	if r.dropped[llm.Temperature] {
		s.Temperature = 1
	}
	draws := s.Temperature > 0 // top-p, top-k and min-p never remove the token that greedy decoding takes
	if draws && !r.dropped[llm.TopP] {
		s.TopP = *cmp.Or(o.TopP, advice.TopP, &own.TopP)
	}
	if draws && !r.dropped[llm.TopK] {
		s.TopK = *cmp.Or(o.TopK, advice.TopK, &own.TopK)
	}
	if draws && !r.dropped[llm.MinP] {
		s.MinP = *cmp.Or(o.MinP, advice.MinP, &own.MinP)
	}
	penalty := *cmp.Or(o.RepetitionPenalty, advice.RepetitionPenalty, &own.RepetitionPenalty)
	if !r.dropped[llm.RepetitionPenalty] && penalty != 1 {
		s.RepetitionPenalty = penalty
	}
	return s
}

// Sampling returns the settings as they are applied. Where the items' own differ, it has those of the highest
// temperature, and no MaxTokens.
func (r *Runner) Sampling() results.Sampling {
	first := r.sampling(r.items[0])
	resolved := results.Sampling{
		Temperature: first.Temperature, TopP: first.TopP, TopK: first.TopK, MinP: first.MinP,
		RepetitionPenalty: first.RepetitionPenalty, MaxTokens: r.maxTokens(r.items[0]),
		Thinking: r.settings.Thinking, ReasoningEffort: r.settings.Effort, Seed: r.settings.Seed,
	}
	if first != r.advised(r.items[0], llm.Advice{}) {
		resolved.Source = r.advice.Source
	}
	for _, item := range r.items {
		own := r.sampling(item)
		if own.Temperature > resolved.Temperature {
			resolved.Temperature, resolved.TopP = own.Temperature, own.TopP
			resolved.TopK, resolved.MinP = own.TopK, own.MinP
		}
		resolved.PartlyGreedy = resolved.PartlyGreedy || (own.Temperature == 0) != (first.Temperature == 0)
		if r.maxTokens(item) != resolved.MaxTokens {
			resolved.MaxTokens = 0
		}
	}
	return resolved
}

// Samples is the number of responses to each problem.
func (r *Runner) Samples() int { return r.settings.Samples }

// elastic reports whether an item's responses may be as long as the context allows.
func (r *Runner) elastic(item task.Item) bool { return item.Open && r.settings.MaxTokens == 0 }

func (r *Runner) maxTokens(item task.Item) int {
	if r.elastic(item) && r.ceiling > 0 {
		return min(item.MaxTokens, r.ceiling)
	}
	return cmp.Or(r.settings.MaxTokens, item.MaxTokens)
}

// findCeiling holds all models to the shortest context among them, so that none may write more than another.
func (r *Runner) findCeiling(ctx context.Context) {
	if !r.elastic(r.items[0]) {
		return
	}
	r.ceiling = r.settings.Context
	for _, model := range r.models.Models {
		if model.Server == nil {
			continue
		}
		limits := []int{r.ceiling, model.Server.Context()}
		wanted := r.maxTokens(r.items[0])
		if longest := model.Server.LongestResponse(ctx, wanted); longest < wanted {
			limits = append(limits, longest)
		}
		limits = slices.DeleteFunc(limits, func(limit int) bool { return limit == 0 })
		if len(limits) > 0 {
			r.ceiling = slices.Min(limits)
		}
	}
}
