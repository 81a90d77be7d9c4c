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
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results"
	kvdoc "github.com/moeval/moeval/results/kv"
)

// Input is what has been read and opened.
type Input struct {
	Options
	Group     *llm.Group
	Engine    generate.Options
	Precision string // the name of the Engine's
	Seed      uint64
	Limit     int // instances of each task

	Memory *budget.Budget

	// Texts and Calibration are paths; nil for the built-in texts.
	Texts, Calibration []string
	CalibrationPrompts int            // 0 for the least
	Rows               *longbench.Set // nil if LongBench is skipped

	Phase    func(name string)
	Progress func(done float64, stage string)
	Store    *saving.Store
}

// Study is checked, and has all its prompts.
type Study struct {
	// Outline has the keys that the result will have. Its numbers mean nothing.
	Outline      kvdoc.Document
	Contexts     []int // as resolved
	Fingerprints results.Fingerprints
	Warnings     []string
	Close        func() error

	in    Input
	notes task.Work // for its warnings and its records of data
	plan  *generate.TrialPlan
	// settings are the distinct ones. outcomeOf gives each profile's place among a trial's outcomes, the dense one's first.
	settings    []paging.Settings
	outcomeOf   []int
	setup       kvdoc.Setup
	text        []int32 // the tokens of --text that are used
	calibration [][]int32
	batches     []batch
}

// batch is the prompts of one kind at one context length.
type batch struct {
	context int
	section string
	name    string // for progress; in compact_task, the task's
	prompts []Prompt
}

// Plan checks all that can be checked without reading the weights.
func Plan(ctx context.Context, in Input) (s *Study, err error) {
	s = &Study{in: in, Close: in.Group.Close}
	s.chooseContexts()
	s.define()
	longest := slices.Max(s.Contexts) + s.longestContinuation()
	prompts := s.promptBytes()
	in.Engine.Reserved = in.Memory.Reserved() + 2*prompts
	s.plan, err = generate.NewTrialPlan(in.Group.Models[0], in.Group.Tokenizer.Size(), in.Engine, longest, len(s.settings))
	if err := in.Memory.Defer(err); err != nil {
		return nil, err
	}
	// If the prompts fit they are made even so, since reading the texts may need more than the trials do.
	if !in.Memory.Keep(prompts) {
		return nil, in.Memory.Err()
	}
	maker, err := NewPromptMaker(in.Group.Tokenizer, in.Seed)
	if err != nil {
		return nil, err
	}
	maker.Memory = in.Memory
	err = cmp.Or(s.addTexts(maker), s.addTasks(maker), s.addRows(ctx, maker), s.addCalibration(maker))
	if err := cmp.Or(err, in.Memory.Err()); err != nil {
		return nil, err
	}
	s.setup.Paged, s.setup.Unpaged = s.plan.Paged, s.plan.Unpaged
	s.warn(maker)

	digest := sha256.New()
	for _, b := range s.batches {
		for _, prompt := range b.prompts {
			fmt.Fprintln(digest, prompt.Tokens, prompt.Forced)
		}
	}
	s.Fingerprints.Ref, s.Fingerprints.Data, s.Fingerprints.TokenIDs = in.Group.Models[0].Fingerprint, s.notes.Data, fmt.Sprintf("%x", digest.Sum(nil))
	s.Outline, s.Warnings = s.outline(), slices.Concat(in.Group.Warnings, s.notes.Warnings)
	return s, nil
}

// promptBytes estimates the memory of all prompts, and of the texts that they are cut from.
func (s *Study) promptBytes() int64 {
	const longestCalibration, rowCopies = 2048, 4 // a row is held as text too
	count := 2*s.in.Sequences + len(Tasks)*s.in.Limit
	if s.in.Rows != nil {
		count += rowCopies * len(s.in.Rows.Items())
	}
	tokens := 2 * int64(s.in.CalibrationPrompts) * longestCalibration
	for _, context := range s.Contexts {
		tokens += int64(count) * int64(context+s.in.Scored)
	}
	return 4 * tokens
}

func (s *Study) chooseContexts() {
	limit := s.in.Group.Context
	if s.Contexts = slices.Clone(s.in.Contexts); s.Contexts == nil {
		for _, context := range []int{1024, 2048} {
			s.Contexts = append(s.Contexts, max(min(context, cmp.Or(limit, context)), 2*paging.Tokens))
		}
	}
	slices.Sort(s.Contexts)
	s.Contexts = slices.Compact(s.Contexts)
}

func (s *Study) longestContinuation() int {
	longest := max(s.in.Scored, s.in.MaxTokens, TaskTokens)
	if s.in.Rows != nil {
		for _, item := range s.in.Rows.Items() {
			if IsQuestion(item) {
				longest = max(longest, item.MaxTokens)
			}
		}
	}
	return longest
}

// define lists the profiles. Those with the same settings are run once.
func (s *Study) define() {
	s.setup = kvdoc.Setup{
		FormatVersion: kvdoc.FormatVersion, Kind: kvdoc.Kind, Model: s.in.Group.Models[0].Name, Precision: s.in.Precision, Applies: "decode",
		DataSource: cmp.Or(s.in.Text, datasets.Sample), PageTokens: paging.Tokens,
		Profiles: []kvdoc.Definition{{Name: kvdoc.Dense, Description: "float32, not paged"}},
	}
	if s.in.Always {
		s.setup.Applies = "always"
	}
	s.outcomeOf = []int{0}
	for _, profile := range s.in.Profiles {
		settings := profile.Settings
		if settings.Seed = s.in.Seed; !slices.Contains(s.settings, settings) {
			s.settings = append(s.settings, settings)
		}
		s.outcomeOf = append(s.outcomeOf, 1+slices.Index(s.settings, settings))
		s.setup.Profiles = append(s.setup.Profiles, kvdoc.Definition{
			Name: profile.Name, Description: cmp.Or(profile.Label, "custom"), Settings: settings.String(), SkipsPages: settings.Read.Policy != paging.All,
		})
	}
}

func (s *Study) addTexts(maker *PromptMaker) (err error) {
	var passages []Passage
	longest := slices.Max(s.Contexts)
	if s.in.Texts == nil {
		if passages, err = maker.BuiltInPassages(s.in.Sequences, longest, s.in.Scored); err != nil {
			return err
		}
		s.notes.Warnf("divergence is measured on the built-in sample, whose short documents need little of the old context: give a long text as --text")
		if filler := passages[0].Filler; filler > 0 {
			s.notes.Warnf("the sample is too short for a context of %d tokens, so about the first %d are generated sentences", longest, filler)
		}
	} else {
		if s.text, err = maker.Read(s.in.Texts, s.in.Sequences*(longest+s.in.Scored)); err != nil {
			return err
		}
		if passages, err = maker.Passages(s.text, s.in.Sequences, longest, s.in.Scored); err != nil {
			return fmt.Errorf("%s: %w", s.in.Text, err)
		}
	}
	if len(passages) < s.in.Sequences {
		s.notes.Warnf("the text has room for %d of the %d sequences: give a longer --text", len(passages), s.in.Sequences)
	}
	for _, context := range s.Contexts {
		b := batch{context: context, section: kvdoc.BackendTruth, name: "text"}
		for _, passage := range passages {
			b.prompts = append(b.prompts, maker.Continuation(passage, context, s.in.MaxTokens))
		}
		s.batches = append(s.batches, b)
	}
	s.notes.Record(task.Source{Domain: "text", Path: s.setup.DataSource}, fmt.Sprint(s.batches[len(s.batches)-1].prompts))
	return nil
}

// add appends a batch, or says why its context is left without it.
func (s *Study) add(b batch, err error) error {
	if errors.Is(err, ErrTooShort) {
		s.notes.Warnf("a context of %d tokens is %v: that is left out", b.context, err)
		return nil
	}
	s.batches = append(s.batches, b)
	return err
}

func (s *Study) addTasks(maker *PromptMaker) error {
	for _, context := range s.Contexts {
		for _, task := range Tasks {
			if slices.Contains(s.in.Skip, task.Part) {
				continue
			}
			var err error
			b := batch{context: context, section: kvdoc.CompactTask, name: task.Name}
			for index := 0; index < s.in.Limit && err == nil; index++ {
				b.prompts = append(b.prompts, Prompt{})
				b.prompts[index], err = maker.Instance(task, index, context)
			}
			if err := s.add(b, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Study) addRows(ctx context.Context, maker *PromptMaker) error {
	set := s.in.Rows
	if set == nil {
		return nil
	}
	s.setup.LongBenchSource = set.Source()
	s.notes.Data = append(s.notes.Data, results.DataFingerprint{Domain: results.LongBench, Source: set.Source(), Fingerprint: set.Fingerprint()})
	builtIn := set.Source() == datasets.Sample
	for _, context := range s.Contexts {
		prompts, err := maker.Rows(ctx, set, context, builtIn)
		if err := s.add(batch{context, kvdoc.LongBenchMini, "LongBench", prompts}, err); err != nil {
			return err
		}
		switch cut := len(slices.DeleteFunc(slices.Clone(prompts), func(p Prompt) bool { return !p.Cut })); {
		case prompts == nil:
			continue
		case cut > 0:
			s.notes.Warnf("%d of LongBench's %d rows are too long for a context of %d tokens, and lost their middle", cut, len(prompts), context)
		}
		if builtIn {
			s.notes.Warnf("longbench_mini has built-in samples amid filler, which are not LongBench's own rows: give those as --data")
		} else if others := len(set.Items()) - len(prompts); others > 0 {
			s.notes.Warnf("%d rows of %s are not scored by qa_f1, and are left out", others, set.Source())
		}
	}
	return nil
}

func learns(settings paging.Settings) bool { return settings.Storage.Policy == paging.Learned }

func (s *Study) addCalibration(maker *PromptMaker) (err error) {
	const longestPrompt = 2048 // bounds the time; a page's position is a minor feature
	if !slices.ContainsFunc(s.settings, learns) {
		if s.in.Calibration != nil {
			s.notes.Warnf("--calibration is not used: no profile has storage=learned")
		}
		return nil
	}
	count, longest := cmp.Or(s.in.CalibrationPrompts, LeastPrompts), min(slices.Max(s.Contexts), longestPrompt)
	var tokens []int32
	if s.in.Calibration == nil {
		tokens, err = maker.BuiltInCalibration(count * longest)
	} else {
		tokens, err = maker.Read(s.in.Calibration, count*longest)
	}
	if err != nil {
		return err
	}
	learnt, measured := slices.Values([][]int32{tokens}), slices.Values([][]int32{s.text})
	if max(task.Overlap(learnt, measured), task.Overlap(measured, learnt)) > task.ChanceOverlap {
		s.notes.Warnf("the selector learns from the text that is measured, which flatters it: give another as --calibration")
	}
	s.calibration, err = maker.Calibration(tokens, count, longest)
	s.Fingerprints.Calibration = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, s.calibration)))
	return err
}

func (s *Study) warn(maker *PromptMaker) {
	for _, context := range s.Contexts {
		if limit := s.in.Group.Context; limit > 0 && context > limit {
			s.notes.Warnf("a context of %d tokens is longer than the %d that the model was made for, so even dense may fail there", context, limit)
		} else if limit > 0 && context+s.longestContinuation() > limit {
			s.notes.Warnf("after a context of %d tokens, the answers can pass the %d that the model was made for", context, limit)
		}
	}
	if len(s.batches[0].prompts) == 1 {
		s.notes.Warnf("one sequence gives no intervals")
	}
	if !s.plan.Rotates && slices.ContainsFunc(s.settings, func(settings paging.Settings) bool { return settings.Rotate }) {
		s.notes.Warnf("rotate=on leaves this model's keys as they are: as in llama.cpp, it needs heads whose size is a multiple of 64")
	}
	if asks := len(s.batches) > len(s.Contexts); asks && !s.in.Group.Tokenizer.HasChatTemplate() {
		s.notes.Warnf("the model has no chat template, so the tasks are given as plain text")
	} else if asks && maker.Thinks {
		s.notes.Warnf("the chat template cannot turn thinking off, so the tasks' short answers begin inside it")
	}
}
