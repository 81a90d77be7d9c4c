package respond

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/folder"
)

const openThinking, closeThinking = "<think>", "</think>"

// resume takes over what the journal holds of this run.
func (r *Runner) resume() error {
	saved, err := r.journal.Saved()
	if err != nil {
		return err
	}
	found, total := 0, 0
	items := map[[2]string]int{}
	for index, item := range r.items {
		items[[2]string{item.Group, item.ID}] = index
	}
	for _, line := range saved {
		item, known := items[[2]string{line.Group, line.ID}]
		if !known || line.Benchmark != r.benchmark || line.Sample < 0 || line.Sample >= r.settings.Samples ||
			line.Model < 0 || line.Model >= len(r.responses) ||
			line.Fingerprint != r.models.Models[line.Model].Fingerprint {
			continue
		}
		if response := &r.responses[line.Model][item*r.settings.Samples+line.Sample]; *response == nil {
			*response, found = fromJournal(line), found+1
		}
	}
	for index := range r.requests {
		if r.owns(index) {
			total += len(r.responses)
		}
	}
	if found > 0 {
		r.settings.Store.Tellf("the generation resumes with %d of its %d responses saved", found, total)
	}
	return nil
}

// owns reports whether a request is this shard's. A problem's samples stay together.
func (r *Runner) owns(index int) bool { return r.settings.Shard.Owns(index / r.settings.Samples) }

func fromJournal(line folder.Response) *assemble.Response {
	return &assemble.Response{
		Text: line.Text, Reasoning: line.Reasoning, Tokens: line.Tokens, Unreadable: line.Unreadable,
		PromptTokens: line.PromptTokens, CompletionTokens: line.CompletionTokens, Truncated: line.Truncated,
	}
}

// Run is Write, after which it grades all responses.
func (r *Runner) Run(ctx context.Context, storage task.Storage) error {
	if err := r.Write(ctx, storage); err != nil {
		return err
	}
	return r.grade(ctx)
}

// Write has one model after another write the responses that it still owes.
func (r *Runner) Write(ctx context.Context, storage task.Storage) error {
	r.settings.Store, r.journal = storage.Store, storage
	if err := r.resume(); err != nil {
		return err
	}
	r.settings.Budget.Reserved() // now with any responses that were resumed
	for model := range r.generators {
		if err := r.generate(ctx, model); err != nil {
			return err
		}
		owed := func(response *assemble.Response) bool { return response == nil }
		succeeded := func(response *assemble.Response) bool { return response.Error == "" }
		own := slices.DeleteFunc(slices.Clone(r.responses[model]), owed)
		if len(own) > 0 && !slices.ContainsFunc(own, succeeded) {
			return fmt.Errorf("all %d requests to %s failed; the first: %s",
				len(own), r.models.Models[model].Name, own[0].Error)
		}
		if r.models.Models[model].Server != nil {
			r.markUnclosed(model)
		}
		if err := r.checkThinking(model); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) phaseOf(model int) string {
	return fmt.Sprintf("generating (model %d/%d)", model+1, len(r.generators))
}

// Phases lists those of Run. Every model has the same requests, but each server has a speed of its own.
func (r *Runner) Phases() (phases []task.Phase) {
	for index, model := range r.models.Models {
		phase := task.Phase{Name: r.phaseOf(index), Pace: task.MayEndEarly}
		if model.Server == nil {
			phase.Unit, phase.Effort = "models' responses", 1
		}
		phases = append(phases, phase)
	}
	return append(phases, task.Phase{Name: task.Grading})
}

func (r *Runner) generate(ctx context.Context, model int) error {
	var owed []int
	var requests []llm.Request
	budget, whole := 0, 0 // the tokens that the owed requests allow, and all of this shard's
	for index, response := range r.responses[model] {
		if r.owns(index) {
			whole += r.requests[index].MaxTokens
		}
		if response != nil || !r.owns(index) {
			continue
		}
		if cached, found := r.recall(model, index); !found {
			owed = append(owed, index)
			requests = append(requests, r.requests[index])
			budget += r.requests[index].MaxTokens
		} else if err := r.keep(model, index, cached); err != nil {
			return err
		}
	}
	if owed == nil {
		return nil
	}
	r.settings.Phase(r.phaseOf(model))
	// The share done counts what a finished response left of its limit, so the ETA errs on the long side.
	finished, generated, unused := 0, 0, 0
	report := func(tokens int) {
		generated = tokens
		r.settings.Progress(min(float64(whole-budget+generated+unused)/float64(whole), 1),
			fmt.Sprintf("%d/%d responses, %d tokens", finished, len(owed), generated))
	}
	report(0)
	err := r.generators[model].Generate(ctx, requests, report, func(index int, response llm.Response) error {
		finished, unused = finished+1, unused+max(requests[index].MaxTokens-response.CompletionTokens, 0)
		report(generated)
		r.remember(model, owed[index], response)
		r.settings.Store.Tick()
		return r.keep(model, owed[index], response)
	})
	if errors.Is(err, llm.ErrOtherWeights) {
		return fmt.Errorf("%w\nnothing from the new weights was kept: serve the first again, and the run resumes", err)
	}
	return cmp.Or(err, ctx.Err()) // a request that was interrupted has not failed
}

func (r *Runner) keep(model, index int, response llm.Response) error {
	if response.Err != nil {
		r.responses[model][index] = &assemble.Response{Error: response.Err.Error()}
		return nil //nolint:nilerr // a failed request is counted, and the run goes on
	}
	item, own := index/r.settings.Samples, r.models.Models[model]
	if r.prompts[item].opensThinking && beginsInThinking(response, own.Server != nil) {
		response.Text = openThinking + response.Text
	}
	line := folder.Response{
		Model: model, Fingerprint: own.Fingerprint, Benchmark: r.benchmark,
		Group: r.items[item].Group, ID: r.items[item].ID, Sample: index % r.settings.Samples,
		Text: response.Text, Reasoning: response.Reasoning, Tokens: response.Tokens, Unreadable: response.Unreadable,
		PromptTokens: response.PromptTokens, CompletionTokens: response.CompletionTokens, Truncated: response.Truncated,
	}
	r.responses[model][index] = fromJournal(line)
	if err := r.checkRoomToThink(model, index, r.responses[model][index]); err != nil {
		return err
	}
	if err := r.journal.Save(line); err != nil {
		return err
	}
	return r.hold(r.responses[model][index])
}

// beginsInThinking reports whether a response to a prompt that opened the thinking still holds that thinking,
// unmarked. A server may have taken it out, even if it was empty.
func beginsInThinking(response llm.Response, served bool) bool {
	if response.Reasoning != "" || strings.HasPrefix(strings.TrimSpace(response.Text), openThinking) {
		return false
	}
	return !served || response.Truncated || strings.Contains(response.Text, closeThinking)
}

// readable reports whether a response has come, with its text.
func readable(response *assemble.Response) bool {
	return response != nil && response.Error == "" && response.Unreadable == ""
}

// markUnclosed is for a server that cannot show its template, and returns thinking as ordinary text. It leaves
// the journal alone, so that a resumed run judges by all responses too.
func (r *Runner) markUnclosed(model int) {
	var replies []task.Reply
	var responses []*assemble.Response
	for index, response := range r.responses[model] {
		if readable(response) && response.Reasoning == "" && r.prompts[index/r.settings.Samples].Messages != nil {
			replies = append(replies, task.Reply{Text: response.Text, Truncated: response.Truncated})
			responses = append(responses, response)
		}
	}
	for _, place := range task.Unclosed(replies) {
		if response := responses[place]; response.Truncated {
			response.Text = openThinking + response.Text
		}
	}
}

func (r *Runner) grade(ctx context.Context) error {
	var replies []task.Submission
	var responses []*assemble.Response
	for _, own := range r.responses {
		for index, response := range own {
			if response != nil && response.Unreadable != "" {
				response.Reason = "no answer: the server rejected what the model wrote: " + response.Unreadable
			} else if readable(response) {
				reply := task.Reply{Text: response.Text, Truncated: response.Truncated}
				replies = append(replies, task.Submission{Item: index / r.settings.Samples, Reply: reply})
				responses = append(responses, response)
			}
		}
	}
	r.settings.Phase(task.Grading)
	verdicts, err := task.GradeAll(ctx, r.task, replies, r.settings.Threads, r.settings.Store, r.settings.Progress)
	for index, verdict := range verdicts {
		own := responses[index]
		own.Extracted, own.Score, own.Reason = verdict.Extracted, verdict.Score, verdict.Reason
	}
	return err
}
