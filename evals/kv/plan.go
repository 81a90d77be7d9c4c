// Package kv measures what compressing or skipping the KV cache costs one model, profile by profile.
package kv

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	kvdoc "github.com/moeval/moeval/results/kv"
)

// batch is the prompts of one kind at one context length.
type batch struct {
	context int
	section string
	name    string // for progress; in compact_task, the task's
	prompts []Prompt
}

// planTrials checks the memory, and makes the prompts.
func (e *Evaluation) planTrials(ctx context.Context) (err error) {
	e.chooseContexts()
	e.define()
	memory, prompts := e.settings.Budget, e.promptBytes()
	longest := slices.Max(e.contexts) + e.longestContinuation()
	options := e.settings.Engine(memory.Reserved() + 2*prompts)
	e.plan, err = generate.NewTrialPlan(e.Models.Models[0], e.Models.Tokenizer.Size(), options, longest, len(e.caches))
	if err := memory.Defer(err); err != nil {
		return err
	}
	// If the prompts fit they are made even so, since reading the texts may need more than the trials do.
	if !memory.Keep(prompts) {
		return memory.Err()
	}
	maker, err := NewPromptMaker(e.Models.Tokenizer, e.settings.Seed)
	if err != nil {
		return err
	}
	maker.Memory = memory
	err = cmp.Or(e.addTexts(maker), e.addTasks(maker), e.addRows(ctx, maker), e.addCalibration(maker))
	if err := cmp.Or(err, memory.Err()); err != nil {
		return err
	}
	e.setup.Paged, e.setup.Unpaged = e.plan.Paged, e.plan.Unpaged
	e.warn(maker)
	return nil
}

// promptBytes estimates the memory of all prompts, and of the texts that they are cut from.
func (e *Evaluation) promptBytes() int64 {
	const longestCalibration, rowCopies = 2048, 4 // a row is held as text too
	count := 2*e.options.Sequences + len(Tasks)*e.settings.Limit
	if e.rows != nil {
		count += rowCopies * len(e.rows.Items())
	}
	tokens := 2 * int64(e.settings.Calibration.Limit) * longestCalibration
	for _, context := range e.contexts {
		tokens += int64(count) * int64(context+e.options.Scored)
	}
	return 4 * tokens
}

func (e *Evaluation) chooseContexts() {
	limit := e.Models.Context
	e.contexts = slices.Clone(e.options.Contexts)
	if e.contexts == nil {
		for _, context := range []int{1024, 2048} {
			e.contexts = append(e.contexts, max(min(context, cmp.Or(limit, context)), 2*paging.Tokens))
		}
	}
	slices.Sort(e.contexts)
	e.contexts = slices.Compact(e.contexts)
}

func (e *Evaluation) longestContinuation() int {
	longest := max(e.options.Scored, e.options.MaxTokens, TaskTokens)
	if e.rows != nil {
		for _, item := range e.rows.Items() {
			if IsQuestion(item) {
				longest = max(longest, item.MaxTokens)
			}
		}
	}
	return longest
}

// define lists the profiles. Those with the same settings are run once.
func (e *Evaluation) define() {
	e.setup = kvdoc.Setup{
		FormatVersion: kvdoc.FormatVersion, Kind: kvdoc.Kind, Model: e.Models.Models[0].Name,
		Precision: e.settings.Precision, Applies: e.options.Compress,
		DataSource: cmp.Or(e.options.Text, datasets.Sample), PageTokens: paging.Tokens,
		Profiles: []kvdoc.Definition{{Name: kvdoc.Dense, Description: "float32, not paged"}},
	}
	e.outcomeOf = []int{0}
	for _, profile := range e.options.Profiles {
		settings := profile.Settings
		settings.Seed = e.settings.Seed
		if !slices.Contains(e.caches, settings) {
			e.caches = append(e.caches, settings)
		}
		e.outcomeOf = append(e.outcomeOf, 1+slices.Index(e.caches, settings))
		e.setup.Profiles = append(e.setup.Profiles, kvdoc.Definition{
			Name: profile.Name, Description: cmp.Or(profile.Label, "custom"), Settings: settings.String(),
			SkipsPages: settings.Read.Policy != paging.All,
		})
	}
}

func (e *Evaluation) addTexts(maker *PromptMaker) (err error) {
	var passages []Passage
	longest := slices.Max(e.contexts)
	if e.texts == nil {
		passages, err = maker.BuiltInPassages(e.options.Sequences, longest, e.options.Scored)
		if err != nil {
			return err
		}
		e.notes.Warnf("divergence is measured on the built-in sample, " +
			"whose short documents need little of the old context: give a long text as --text")
		if filler := passages[0].Filler; filler > 0 {
			e.notes.Warnf("the sample is too short for a context of %d tokens, "+
				"so about the first %d are generated sentences", longest, filler)
		}
	} else {
		e.text, err = maker.Read(e.texts, e.options.Sequences*(longest+e.options.Scored))
		if err != nil {
			return err
		}
		passages, err = maker.Passages(e.text, e.options.Sequences, longest, e.options.Scored)
		if err != nil {
			return fmt.Errorf("%s: %w", e.options.Text, err)
		}
	}
	if len(passages) < e.options.Sequences {
		e.notes.Warnf("the text has room for %d of the %d sequences: give a longer --text",
			len(passages), e.options.Sequences)
	}
	for _, context := range e.contexts {
		b := batch{context: context, section: kvdoc.BackendTruth, name: "text"}
		for _, passage := range passages {
			b.prompts = append(b.prompts, maker.Continuation(passage, context, e.options.MaxTokens))
		}
		e.batches = append(e.batches, b)
	}
	e.notes.Record(task.Source{Domain: "text", Path: e.setup.DataSource},
		fmt.Sprint(e.batches[len(e.batches)-1].prompts))
	return nil
}

// add appends a batch, or says why its context is left without it.
func (e *Evaluation) add(b batch, err error) error {
	if errors.Is(err, ErrTooShort) {
		e.notes.Warnf("a context of %d tokens is %v: that is left out", b.context, err)
		return nil
	}
	e.batches = append(e.batches, b)
	return err
}

func (e *Evaluation) addTasks(maker *PromptMaker) error {
	for _, context := range e.contexts {
		for _, task := range Tasks {
			if slices.Contains(e.options.Skip, task.Part) {
				continue
			}
			var err error
			b := batch{context: context, section: kvdoc.CompactTask, name: task.Name}
			for index := 0; index < e.settings.Limit && err == nil; index++ {
				b.prompts = append(b.prompts, Prompt{})
				b.prompts[index], err = maker.Instance(task, index, context)
			}
			if err := e.add(b, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Evaluation) addRows(ctx context.Context, maker *PromptMaker) error {
	set := e.rows
	if set == nil {
		return nil
	}
	e.setup.LongBenchSource = set.Source()
	e.notes.Data = append(e.notes.Data, task.DataOf(results.LongBench, set))
	builtIn := set.Source() == datasets.Sample
	for _, context := range e.contexts {
		prompts, err := maker.Rows(ctx, set, context, builtIn)
		if err := e.add(batch{context, kvdoc.LongBenchMini, "LongBench", prompts}, err); err != nil {
			return err
		}
		switch cut := len(slices.DeleteFunc(slices.Clone(prompts), func(p Prompt) bool { return !p.Cut })); {
		case prompts == nil:
			continue
		case cut > 0:
			e.notes.Warnf("%d of LongBench's %d rows are too long for a context of %d tokens, and lost their middle",
				cut, len(prompts), context)
		}
		if builtIn {
			e.notes.Warnf("longbench_mini has built-in samples amid filler, which are not LongBench's own rows: " +
				"give those as --data")
		} else if others := len(set.Items()) - len(prompts); others > 0 {
			e.notes.Warnf("%d rows of %s are not scored by qa_f1, and are left out", others, set.Source())
		}
	}
	return nil
}

func learns(settings paging.Settings) bool { return settings.Storage.Policy == paging.Learned }

func (e *Evaluation) addCalibration(maker *PromptMaker) (err error) {
	const longestPrompt = 2048 // bounds the time; a page's position is a minor feature
	if !slices.ContainsFunc(e.caches, learns) {
		if e.calibrationTexts != nil {
			e.notes.Warnf("--calibration is not used: no profile has storage=learned")
		}
		return nil
	}
	count, longest := cmp.Or(e.settings.Calibration.Limit, LeastPrompts), min(slices.Max(e.contexts), longestPrompt)
	var tokens []int32
	if e.calibrationTexts == nil {
		tokens, err = maker.BuiltInCalibration(count * longest)
	} else {
		tokens, err = maker.Read(e.calibrationTexts, count*longest)
	}
	if err != nil {
		return err
	}
	learnt, measured := slices.Values([][]int32{tokens}), slices.Values([][]int32{e.text})
	if max(task.Overlap(learnt, measured), task.Overlap(measured, learnt)) > task.ChanceOverlap {
		e.notes.Warnf(
			"the selector learns from the text that is measured, which flatters it: give another as --calibration")
	}
	e.calibration, err = maker.Calibration(tokens, count, longest)
	e.Record.Fingerprints.Calibration = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, e.calibration)))
	return err
}

func (e *Evaluation) warn(maker *PromptMaker) {
	for _, context := range e.contexts {
		if limit := e.Models.Context; limit > 0 && context > limit {
			e.notes.Warnf("a context of %d tokens is longer than the %d that the model was made for, "+
				"so even dense may fail there", context, limit)
		} else if limit > 0 && context+e.longestContinuation() > limit {
			e.notes.Warnf("after a context of %d tokens, the answers can pass the %d that the model was made for",
				context, limit)
		}
	}
	if len(e.batches[0].prompts) == 1 {
		e.notes.Warnf("one sequence gives no intervals")
	}
	if !e.plan.Rotates &&
		slices.ContainsFunc(e.caches, func(settings paging.Settings) bool { return settings.Rotate }) {
		e.notes.Warnf("rotate=on leaves this model's keys as they are: " +
			"as in llama.cpp, it needs heads whose size is a multiple of 64")
	}
	if asks := len(e.batches) > len(e.contexts); asks && !e.Models.Tokenizer.HasChatTemplate() {
		e.notes.Warnf("the model has no chat template, so the tasks are given as plain text")
	} else if asks && maker.Thinks {
		e.notes.Warnf("the chat template cannot turn thinking off, so the tasks' short answers begin inside it")
	}
}
