package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/paging"
)

// paged times decode steps of the coder at the end of a long context, under the dense cache and some paged ones.
func (j job) paged(models *llm.Group) error {
	const length, steps = 8192, 64
	text, err := os.ReadFile(j.text)
	if err != nil {
		return err
	}
	tokens, err := models.Tokenizer.EncodePlain(string(text))
	if err != nil || len(tokens) < length {
		return errors.Join(err, fmt.Errorf("%s must have %d tokens", j.text, length))
	}
	names := []string{"codec=f16", "codec=q8_0", "codec=affine4", "codec=affine4+read=envelope:256:1024:4"}
	profiles := slices.Repeat([]paging.Settings{paging.Plain()}, len(names))
	for index, name := range names {
		err = errors.Join(err, profiles[index].Apply(name))
	}
	plan, planErr := generate.NewTrialPlan(models.Models[0], models.Tokenizer.Size(), j.options(), length+1, len(names))
	if err := errors.Join(err, planErr); err != nil {
		return err
	}
	runner, err := plan.Open(context.Background())
	if err != nil {
		return err
	}
	defer runner.Close()
	outcomes, err := runner.Run(generate.Trial{Context: tokens[:length-steps], Question: tokens[length-steps:][:1],
		MaxTokens: steps}, profiles)
	if err != nil {
		return err
	}
	median := func(times []time.Duration) float64 {
		return 1000 * slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
	}
	for index, name := range append([]string{"dense"}, names...) {
		o := outcomes[index]
		fmt.Printf("%-40s step %5.1f ms, attention %5.1f ms (%.2f times as fast as dense), %.3f of float16's bytes\n",
			name, median(o.Steps), median(o.Attention), median(outcomes[0].Attention)/median(o.Attention),
			float64(o.Bytes)/float64(plan.HalfBytes*int64(o.Length)))
	}
	return nil
}
