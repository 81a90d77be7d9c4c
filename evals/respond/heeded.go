package respond

import (
	"context"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
)

// checkTemplate refuses a switch that changes nothing in the prompts of the models that run here.
func (r *Runner) checkTemplate() error {
	if !r.given(llm.Thinking) && !r.given(llm.Effort) {
		return nil
	}
	chat := slices.IndexFunc(r.items, func(item task.Item) bool { return r.prompt(item).Messages != nil })
	for _, setting := range []llm.Setting{llm.Thinking, llm.Effort} {
		switch {
		case !r.given(setting):
		case chat < 0:
			return fmt.Errorf("--%s would have no effect, since no prompt goes through a chat template: leave it out",
				setting)
		case r.runsHere():
			if err := r.checkSwitch(setting); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSwitch renders a short chat with the value that was chosen, and with others.
func (r *Runner) checkSwitch(setting llm.Setting) error {
	chosen := r.prompt(task.Item{Prompt: llm.Prompt{Messages: []llm.Message{{Role: "user", Content: "Hello"}}}})
	own, err := r.models.Tokenizer.EncodePrompt(chosen)
	if err != nil {
		return err
	}
	if setting == llm.Effort {
		return r.checkEffort(chosen)
	}
	other := chosen
	other.Thinking = new(!*chosen.Thinking)
	// A template that refuses a value has read it.
	if ids, err := r.models.Tokenizer.EncodePrompt(other); err == nil && slices.Equal(ids, own) {
		return fmt.Errorf("the chat template ignores --%s: leave it out", setting)
	}
	return nil
}

func (r *Runner) checkEffort(chosen llm.Prompt) error {
	applies, err := llm.AppliesEffort(chosen.Effort, func(level string) (text string, _ error) {
		other := chosen
		other.Effort = level
		if ids, refusal := r.models.Tokenizer.EncodePrompt(other); refusal == nil {
			text = r.models.Tokenizer.Decode(ids)
		}
		return text, nil
	})
	if err == nil && !applies {
		return fmt.Errorf("the chat template ignores --%s %s: leave it out, or give a level that the template knows",
			llm.Effort, chosen.Effort)
	}
	return err
}

// negotiate refuses a setting of the user's that a server would not apply. A default that one would not apply is
// dropped for every model, so that all are sampled alike.
func (r *Runner) negotiate(ctx context.Context) error {
	// Dropping one setting can bring others into play, as when decoding can no longer be greedy.
	for before := -1; before < len(r.dropped); {
		before = len(r.dropped)
		for _, model := range r.models.Models {
			if model.Server == nil {
				continue
			}
			if err := r.negotiateWith(ctx, model); err != nil {
				return err
			}
		}
	}
	return r.warnOfOllama(ctx)
}

func (r *Runner) negotiateWith(ctx context.Context, model llm.Model) error {
	type kind struct {
		chat, stops bool
		sampling    llm.Sampling
	}
	tried := map[kind]bool{}
	for _, item := range r.items {
		request := llm.Request{Prompt: r.prompt(item), Sampling: r.sampling(item), Stop: r.stops(item)}
		own := kind{request.Messages != nil, len(request.Stop) > 0, request.Sampling}
		if tried[own] {
			continue
		}
		tried[own] = true
		ignored, err := model.Server.Negotiate(ctx, request)
		if err != nil {
			return err
		}
		for _, setting := range ignored {
			if err := r.drop(setting, model.Name, item); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Runner) drop(setting llm.Setting, server string, item task.Item) error {
	switch {
	case setting == llm.PlainText && item.Prompt.Messages != nil:
		return fmt.Errorf("the models have no chat template, and %s takes no text without one: use another server",
			server)
	case setting == llm.PlainText:
		return fmt.Errorf("%s takes no text without its chat template, which %s must skip: "+
			"choose other tasks with --task, or use another server", server, item.Group)
	case r.given(setting):
		return fmt.Errorf("%s ignores or refuses --%s: leave it out, or use another server", server, setting)
	case setting == llm.Temperature:
		r.warnf("%s takes no temperature, so every model is sampled at 1", server)
	default:
		r.warnf("%s does not apply %s, so every model is sampled without it", server, setting)
	}
	r.dropped[setting] = true
	return nil
}

// warnOfOllama is for one whose own routes are hidden, and whose samplers can then not even be switched off.
func (r *Runner) warnOfOllama(ctx context.Context) error {
	for _, model := range r.models.Models {
		if model.Server == nil || model.Server.Dialect() != "ollama" || r.Sampling().Temperature == 0 {
			continue
		}
		trial := llm.Request{Sampling: llm.Sampling{TopK: 1}}
		trial.Messages = []llm.Message{{Role: "user", Content: "Hello"}}
		ignored, err := model.Server.Negotiate(ctx, trial)
		if err != nil {
			return err
		}
		if len(ignored) > 0 {
			r.warnf("%s is Ollama without its route /api/chat, and applies a top-k of its own: "+
				"40, unless its Modelfile has another", model.Name)
		}
	}
	return nil
}
