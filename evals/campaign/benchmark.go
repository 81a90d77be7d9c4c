package campaign

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/moeval/moeval/engine/server/probe"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

func (t *trial) benchmarkSteps() []step {
	steps := []step{{name: "rates", run: t.rates}}
	if t.plan.options.Best != nil {
		steps = append(steps, step{name: "best", optional: t.plan.options.NewBest, run: t.best})
	}
	return t.served(steps...)
}

// rates times whole requests, which every dialect allows and no server can misreport. Each run has a prompt that
// no cache holds, with one token; and a short prompt, with one token and with many. The one-token request on the
// short prompt is the fixed cost, which is taken from the other two.
func (t *trial) rates(ctx context.Context) (string, error) {
	plan, s := t.cell.Benchmark, &sizer{trial: t}
	rates := &campaigndoc.Rates{Workload: campaigndoc.Workload{
		Cell: t.cell.ID, Hardware: t.plan.options.Processor + ", " + t.plan.options.ISA,
		ContextLength: plan.ContextLength, PromptTokens: plan.PromptTokens, GenerationTokens: plan.GenerationTokens,
	}}
	if t.cell.Model != "" {
		rates.Model = campaigndoc.BaseName(t.plan.secrets.Hide(t.cell.Model))
	}
	if t.location != "" {
		rates.Hardware = t.client.Host()
	}
	seed := func() int { return 100_000 + rand.IntN(800_000) } // a running server may remember an earlier campaign
	var long, short, decoded []probe.Reply
	for run := range plan.Runs + 1 {
		least, most := plan.PromptTokens*95/100, plan.PromptTokens*105/100+16
		_, prefill, err := s.ask(ctx, seed(), least, most, func(l ledger) probe.Chat {
			return probe.Chat{Messages: l.askFor(0), MaxTokens: 1}
		})
		if err != nil {
			return "", err
		} else if prefill.Cached != nil && *prefill.Cached > prefill.Usage.Prompt/2 {
			return "", fmt.Errorf("it took %d tokens of a new prompt of %d from its cache",
				*prefill.Cached, prefill.Usage.Prompt)
		}
		var replies [2]probe.Reply
		for i, tokens := range []int{1, plan.GenerationTokens} {
			story := asked(fmt.Sprintf("Story %d: write a very long story about a ferry.", seed()))
			replies[i], err = t.countedChat(ctx, probe.Chat{Messages: story, MaxTokens: tokens, Endless: true})
			if err != nil {
				return "", err
			} else if count := replies[i].Usage.Completion; count < tokens {
				return "", fmt.Errorf("a decode ended after %d of %d tokens", count, tokens)
			}
		}
		if run > 0 { // the first warms the server up
			long, short, decoded = append(long, prefill), append(short, replies[0]), append(decoded, replies[1])
		}
	}
	fixed := slices.MinFunc(short, func(a, b probe.Reply) int { return cmp.Compare(a.Seconds, b.Seconds) })
	rates.PrefillRuns, rates.PrefillIsBound = ratesOf(long, fixed, computed)
	rates.DecodeRuns, rates.DecodeIsBound = ratesOf(decoded, fixed, generated)
	rates.LowerBound = rates.PrefillIsBound || rates.DecodeIsBound
	rates.Prefill, rates.Decode = median(rates.PrefillRuns), median(rates.DecodeRuns)
	t.Rates = rates
	return fmt.Sprintf("prefill %s and decode %s tokens a second, the medians of %d runs",
		showRate(rates.Prefill, rates.PrefillIsBound), showRate(rates.Decode, rates.DecodeIsBound), plan.Runs), nil
}

func showRate(rate float64, isBound bool) string {
	if isBound {
		return fmt.Sprintf("at least %.1f", rate)
	}
	return fmt.Sprintf("%.1f", rate)
}

// ratesOf leaves the fixed cost in all runs if it is most of any, since the difference would be mostly noise.
func ratesOf(runs []probe.Reply, fixed probe.Reply, tokens func(probe.Reply) int) (rates []float64, lowerBounds bool) {
	lowerBounds = slices.ContainsFunc(runs, func(run probe.Reply) bool {
		return run.Seconds < 1.5*fixed.Seconds || tokens(run) <= tokens(fixed)
	})
	for _, run := range runs {
		if lowerBounds {
			rates = append(rates, float64(tokens(run))/run.Seconds)
		} else {
			rates = append(rates, float64(tokens(run)-tokens(fixed))/(run.Seconds-fixed.Seconds))
		}
	}
	return rates, lowerBounds
}

// computed counts the prompt's tokens that did not come from a cache, as a template's first ones do.
func computed(reply probe.Reply) int { return reply.Usage.Prompt - *cmp.Or(reply.Cached, new(0)) }

func generated(reply probe.Reply) int { return reply.Usage.Completion }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (t *trial) best(context.Context) (string, error) {
	if t.Rates == nil {
		return "", notRun("no rates were measured")
	}
	o, rates := t.plan.options, t.Rates
	record := o.Best.Find(rates.Workload)
	if record == nil {
		return "", notRun("--best has no rates for this cell, model, hardware and workload: --update-best stores them")
	}
	rates.BestPrefill, rates.BestDecode = new(record.Prefill), new(record.Decode)
	prefill, decode := 100*rates.Prefill/record.Prefill, 100*rates.Decode/record.Decode
	detail := fmt.Sprintf("prefill is at %.1f %% of its best and decode at %.1f %%", prefill, decode)
	least := 100 - o.Tolerance
	if prefill < least && !rates.PrefillIsBound || decode < least && !rates.DecodeIsBound {
		return "", fmt.Errorf("%s, and %g %% is needed", detail, least)
	} else if min(prefill, decode) < least {
		return "", notRun("%s, but the requests are too quick to give more than lower bounds: raise prompt_tokens "+
			"and generation_tokens", detail)
	}
	return detail, nil
}
