package respond

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// endsInThinking reports whether a response reached its limit before it began its answer.
func (r *Runner) endsInThinking(index int, response *assemble.Response) bool {
	if !readable(response) || !response.Truncated || r.prompts[index/r.settings.Samples].Messages == nil {
		return false
	}
	answer, finished := task.Answer(task.Reply{Text: response.Text, Truncated: true})
	return !finished || response.Reasoning != "" && strings.TrimSpace(answer) == ""
}

// checkRoomToThink stops a run as soon as the ref shows that it thinks past a benchmark's own limit. Those of
// LongBench and LiveCodeBench are for answers alone, so both scores would measure only the limit.
func (r *Runner) checkRoomToThink(model, index int, response *assemble.Response) error {
	item := r.items[index/r.settings.Samples]
	if model > 0 || item.Open || r.settings.MaxTokens > 0 || !r.endsInThinking(index, response) {
		return nil
	}
	return fmt.Errorf("%s thinks before it answers, and the benchmark's %d tokens leave no room for that: "+
		"give --thinking off, or a far larger --max-tokens", r.models.Models[0].Name, item.MaxTokens)
}

// checkThinking follows a model's last response, when thinking that nothing marks has been found too.
func (r *Runner) checkThinking(model int) error {
	for index, response := range r.responses[model] {
		if err := r.checkRoomToThink(model, index, response); err != nil {
			return err
		}
		// Other benchmarks tell of every response that was cut off.
		if r.benchmark != results.LongBench || !r.endsInThinking(index, response) {
			continue
		}
		warning := r.models.Models[model].Name + ": some responses ended within their thinking, and so score 0: " +
			"give --thinking off, or raise --max-tokens"
		if !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
	return nil
}
