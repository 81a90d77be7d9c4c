package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/internal/machine"
)

const (
	decodeTokens = 128 // what llama-bench generates by default
	// A prompt of warmTokens goes first, untimed, so that the experts are packed. llama-bench, too, repacks
	// its weights before it starts its clock.
	warmTokens = 512
)

func (j job) withCoder(measure func(*llm.Group) error) error {
	models, err := engine.Open(context.Background(), j.coder, nil, llm.Options{})
	if err != nil {
		return err
	}
	return errors.Join(measure(models), models.Close())
}

func (j job) options() generate.Options {
	return generate.Options{Threads: j.threads, Exact: j.precision != "fast", Memory: machine.Memory() / 2}
}

// decodeRate returns the tokens in a second with which sequences grow from a prompt of one token each, and
// the time that their warming up took.
func (j job) decodeRate(models *llm.Group, sequences int) (rate float64, warming time.Duration, err error) {
	model, requests := models.Models[0], make([]llm.Request, sequences)
	model.StopTokens = nil
	for index := range requests {
		prompt := []int32{int32(100 + index)}
		requests[index] = llm.Request{Tokens: prompt, MaxTokens: 1 + decodeTokens, Seed: uint64(index)}
		requests[index].Temperature = 1 // so that they differ, and choose different experts
	}
	warm := llm.Request{MaxTokens: 1}
	for index := range warmTokens {
		warm.Tokens = append(warm.Tokens, int32(index*7919%models.Tokenizer.Size()))
	}
	requests = append(requests, warm)
	generator := generate.New(model, models.Tokenizer, j.options())
	start := time.Now()
	var all time.Duration
	progress := func(tokens int) {
		all = time.Since(start)
		if tokens <= len(requests) {
			warming = all
		}
	}
	err = generator.Generate(context.Background(), requests, progress, func(int, llm.Response) error { return nil })
	return float64(sequences*decodeTokens) / (all - warming).Seconds(), warming, err
}

// decode times generation by the coder: one sequence, thirty together, and a llama-bench's one.
func (j job) decode(models *llm.Group) error {
	if err := warm(j.coder); err != nil {
		return err
	}
	var one, thirty, theirs float64
	for range max(j.rounds, 1) {
		alone, warming, err := j.decodeRate(models, 1)
		if err != nil {
			return err
		}
		together, _, err := j.decodeRate(models, 30)
		if err != nil {
			return err
		}
		fmt.Printf("a first prompt of %d tokens, which packs the weights, took %.2f s\n", warmTokens, warming.Seconds())
		one, thirty = max(one, alone), max(thirty, together)
		if j.peer == "" {
			continue
		}
		t, err := timed(nil, regexp.MustCompile(`"avg_ts": ([.\d]+)`), j.peer, "-m", j.coder, "-o", "json",
			"-p", "0", "-n", strconv.Itoa(decodeTokens), "-t", strconv.Itoa(j.threads), "-r", "1")
		if err != nil {
			return err
		}
		theirs = max(theirs, t.figure)
	}
	fmt.Printf("one sequence     %7.1f tokens/s\nthirty sequences %7.1f tokens/s, %.2f times one\n",
		one, thirty, thirty/one)
	if j.peer != "" {
		fmt.Printf("the peer's one   %7.1f tokens/s; moeval's is %.2f times that\n", theirs, one/theirs)
	}
	return nil
}
