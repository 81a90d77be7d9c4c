package campaign

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/probe"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/metrics"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

// Ref is the model that scores a server's tokens in the built-in engine.
type Ref struct {
	*llm.Group
	Engine stream.Options
}

const (
	agreementTokens = 64
	leastGenerated  = 32
)

// A manifest's requests may be sampled, and then even a right server parts from the ref's first choice. These
// are greedy, and open enough that a wrong one cannot agree by reciting.
var agreementPrompts = []string{
	"Describe a market town on a rainy morning.",
	"Explain why a bicycle is easier to balance when it moves.",
	"Write a Python function that merges two sorted lists, and explain it.",
	"Give advice to someone who is learning to bake bread.",
}

// generateGreedily is the first part of the check. The ref scores the replies once the server's memory is free.
func (t *trial) generateGreedily(ctx context.Context) (string, error) {
	for _, prompt := range agreementPrompts {
		body := probe.Object{
			"messages": asked(prompt), "max_tokens": agreementTokens, "temperature": 0, "enable_thinking": false,
		}
		reply, err := t.client.Generate(ctx, body, probe.Isolation{})
		if err != nil {
			return "", err
		} else if len(reply.Prompt) == 0 || len(reply.Completion) == 0 {
			return "", unsupported("the server does not give the token ids of both prompt and reply")
		}
		t.greedy = append(t.greedy, campaigndoc.Generation{Prompt: reply.Prompt, Completion: reply.Completion})
	}
	return "", nil
}

func (t *trial) agreement(ctx context.Context) (string, error) {
	o := t.plan.options
	var sequences []stream.Sequence
	total := 0
	for at, reply := range t.greedy {
		sequence := stream.Sequence{Tokens: slices.Concat(reply.Prompt, reply.Completion)}
		if !o.Ref.reads(sequence.Tokens, agreementPrompts[at]) {
			return "", notRun("the ref's tokenizer does not read the server's ids as the prompt that was sent: " +
				"--ref is another model")
		} else if o.Ref.Context > 0 && len(sequence.Tokens) > o.Ref.Context {
			return "", notRun("a reply and its prompt have %d tokens, and the ref takes %d", len(sequence.Tokens),
				o.Ref.Context)
		}
		// Any model carries on a loop that it is shown, so repeats would hide a server that is stuck.
		seen := map[[3]int32]bool{}
		for position := len(reply.Prompt); position < len(sequence.Tokens); position++ {
			var run [3]int32
			copy(run[:], sequence.Tokens[max(position-2, 0):position+1])
			if !seen[run] {
				sequence.Scored = append(sequence.Scored, int32(position))
			}
			seen[run] = true
		}
		total += len(reply.Completion)
		sequences = append(sequences, sequence)
	}
	agreement, err := o.Ref.score(ctx, sequences)
	if err != nil { // the server's results are worth keeping
		return "", notRun("the ref could not be run: %v", err)
	}
	t.Agreement = agreement
	detail := fmt.Sprintf("%.1f %% of %d greedy tokens are the ref's first choice", agreement.Top1, agreement.Tokens)
	if agreement.Top1 < o.MinAgreement {
		return "", fmt.Errorf("%s, and %g %% is needed", detail, o.MinAgreement)
	} else if total < leastGenerated {
		return "", fmt.Errorf("it gave %d tokens in all, and %d are needed as evidence", total, leastGenerated)
	}
	return detail, nil
}

func (r *Ref) reads(tokens []int32, prompt string) bool {
	if slices.Min(tokens) < 0 || int(slices.Max(tokens)) >= r.Models[0].Network.Head.Rows {
		return false
	}
	return strings.Contains(r.Tokenizer.Decode(tokens), prompt)
}

// score takes each reply as one cluster, since its tokens are not independent.
func (r *Ref) score(ctx context.Context, sequences []stream.Sequence) (*campaigndoc.Agreement, error) {
	var tokens []int32
	var owners []int
	for at, sequence := range sequences {
		for _, position := range sequence.Scored {
			tokens, owners = append(tokens, sequence.Tokens[position]), append(owners, at)
		}
	}
	job := stream.Job{Models: []stream.Model{r.Models[0].Model}, Sequences: sequences, Options: r.Engine}
	job.Reserved = budget.Process()
	lookup, err := job.PlanLookup(5, 1, stream.Size{})
	if err != nil {
		return nil, err
	}
	first, five, gap := make([]metrics.Cluster, len(sequences)), 0.0, 0.0
	err = lookup.Run(ctx, func(at int) []int32 { return tokens[at : at+1] }, func(at int, finding stream.Prediction) {
		// A token that ties with a choice is as good as it.
		own, cluster := finding.Asked[0].LogProbability, &first[owners[at]]
		cluster.Count++
		if own >= finding.Top[0].LogProbability {
			cluster.Sum += 100
		}
		if own >= finding.Top[len(finding.Top)-1].LogProbability {
			five += 100
		}
		gap += finding.Top[0].LogProbability - own
	})
	if err == nil && (math.IsNaN(gap) || math.IsInf(gap, 0)) {
		err = errors.New("its probabilities are not finite")
	}
	top, count := metrics.Mean(first), float64(len(tokens))
	return &campaigndoc.Agreement{
		Tokens: len(tokens), Top1: top.Value, Top1CI: top.CI.Clamp(0, 100), Top5: five / count, MeanGap: gap / count,
	}, err
}
