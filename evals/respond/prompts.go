package respond

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
)

// prompt is an item's prompt as the models get it.
type prompt struct {
	llm.Prompt
	tokens        []int32 // nil if there is no tokenizer
	room          int     // the most tokens of a response
	cut           bool    // it lost its middle
	opensThinking bool
}

// fitter is a task with its own rule for shortening prompts.
type fitter interface {
	Fit(tokenizer llm.Tokenizer, limit int) (truncated []bool, err error)
}

const (
	// fitterReply is the room that such a rule leaves for a reply. It is LongBench's longest, whatever the
	// tasks, so that a task's prompts do not depend on which others are run.
	fitterReply = 512
	// seam allows for the tokens that a text gains when its two ends are joined and encoded again.
	seam = 8
	// serverMargin allows for a server whose template is not the one counted, or cannot be counted.
	serverMargin, leastServerMargin = 128, 8
)

// usable is the tokens of a context that a prompt and its response may have together.
func (r *Runner) usable(context int) int {
	if slices.ContainsFunc(r.models.Models, func(model llm.Model) bool { return model.Server != nil }) {
		return context - min(serverMargin, max(context/16, leastServerMargin))
	}
	return context
}

// promptLimit is the longest prompt that is left whole: one that leaves a reply all its tokens, or half
// of the context.
func (r *Runner) promptLimit(reply int) int {
	return r.usable(r.settings.Context) - min(reply, r.settings.Context/2)
}

func (r *Runner) makePrompts() error {
	tokenizer := r.models.Tokenizer
	mayNotFit := func(item task.Item) bool { return mostTokens(item.Prompt) > r.usable(r.settings.Context) }
	if tokenizer == nil && r.settings.Context > 0 && slices.ContainsFunc(r.items, mayNotFit) {
		r.warnf("no model can count tokens, so prompts are sent whole, even if they are longer than %d",
			r.settings.Context)
	}
	fitted, err := r.fit()
	if err != nil {
		return err
	}
	r.items = r.task.Items()
	cut, untemplated, shortened := 0, 0, 0
	for index, item := range r.items {
		p := prompt{Prompt: r.prompt(item), room: r.maxTokens(item), cut: fitted != nil && fitted[index]}
		if item.Prompt.Messages != nil && p.Messages == nil {
			untemplated++
		}
		if tokenizer != nil {
			if err := r.encode(&p); err != nil {
				return fmt.Errorf("%s %s: %w", r.noun(), item.ID, err)
			}
		}
		if p.cut {
			cut++
		}
		if r.elastic(item) {
			p.room = r.elasticRoom(p)
		} else if p.room < r.maxTokens(item) {
			shortened++
		}
		r.prompts = append(r.prompts, p)
	}
	if untemplated > 0 {
		r.warnf("the models have no chat template, so %d prompts are given as plain text", untemplated)
	}
	if tokenizer != nil && r.templated() && !tokenizer.HasChatTemplate() && r.prompts[0].Messages != nil {
		r.warnf("the ref's server cannot show its chat template, " +
			"so lengths and any divergence are measured on the prompts without it")
	}
	if cut > 0 {
		r.warnf("%d of the %d prompts are too long for a context of %d tokens, and lost their middle",
			cut, len(r.items), r.settings.Context)
	}
	if shortened > 0 {
		r.warnf("on %d of the %d %ss a response ends with the context of %d tokens, before --max-tokens",
			shortened, len(r.items), r.noun(), r.settings.Context)
	}
	return nil
}

// prompt is an item's, with the user's switches, or as plain text if there is no template.
func (r *Runner) prompt(item task.Item) llm.Prompt {
	p := item.Prompt
	if r.models.Tokenizer != nil && p.Messages != nil && !r.templated() {
		return plain(p.Messages)
	}
	p.Thinking, p.Effort = cmp.Or(r.settings.Thinking, p.Thinking), r.settings.Effort
	return p
}

// mostTokens bounds the length of a prompt without its template: no token is shorter than a byte.
func mostTokens(p llm.Prompt) int {
	bytes := len(p.Text)
	for _, message := range p.Messages {
		bytes += len(message.Content)
	}
	return bytes
}

// elasticRoom is what the ceiling leaves after a prompt. One that cannot be counted is taken to leave half of the
// ceiling at the least.
func (r *Runner) elasticRoom(p prompt) int {
	if r.ceiling == 0 {
		return p.room
	}
	length := len(p.tokens)
	if p.tokens == nil {
		length = min(mostTokens(p.Prompt), r.ceiling/2)
	}
	return max(min(p.room, r.usable(r.ceiling)-length), 1)
}

// runsHere reports whether any model is the built-in engine's.
func (r *Runner) runsHere() bool {
	return slices.ContainsFunc(r.models.Models, func(model llm.Model) bool { return model.Server == nil })
}

// templated reports whether conversations can be rendered. Servers alone are taken to have a template.
func (r *Runner) templated() bool { return r.models.Tokenizer.HasChatTemplate() || !r.runsHere() }

// fit applies the task's own rule, if it has one.
func (r *Runner) fit() ([]bool, error) {
	own, has := r.task.(fitter)
	tokenizer := r.models.Tokenizer
	if !has || tokenizer == nil || r.settings.Context == 0 {
		return nil, nil
	}
	limit := r.promptLimit(r.maxTokens(task.Item{MaxTokens: fitterReply})) - seam
	if r.templated() {
		empty := task.Item{Prompt: llm.Prompt{Messages: []llm.Message{{Role: "user", Content: "."}}}}
		frame, err := tokenizer.EncodePrompt(r.prompt(empty))
		if err != nil {
			return nil, err
		}
		limit -= len(frame)
	}
	if limit < 2 {
		return nil, r.noRoom()
	}
	return own.Fit(tokenizer, limit)
}

func (r *Runner) noRoom() error {
	return fmt.Errorf("a context of %d tokens has no room for a prompt beside the chat template and the reply: "+
		"give a longer --ctx, or fewer --max-tokens", r.settings.Context)
}

func plain(messages []llm.Message) (p llm.Prompt) {
	for _, message := range messages {
		p.Text += message.Content + "\n\n"
	}
	return p
}

// encode tokenises a prompt, and if need be takes the middle out of its longest part. It cuts the text and
// not the ids, so that the template stays whole and a server is sent the same.
func (r *Runner) encode(p *prompt) (err error) {
	tokenizer := r.models.Tokenizer
	p.tokens, err = tokenizer.EncodePrompt(p.Prompt)
	if err != nil {
		return err
	}
	p.opensThinking = tokenizer.OpensThinking(p.Prompt)
	if r.settings.Context == 0 {
		return nil
	}
	for limit := r.promptLimit(p.room); len(p.tokens) > limit; p.cut = true {
		p.Messages = slices.Clone(p.Messages)
		longest := &p.Text
		for index := range p.Messages {
			if len(p.Messages[index].Content) > len(*longest) {
				longest = &p.Messages[index].Content
			}
		}
		ids, err := tokenizer.Encode(*longest)
		if err != nil {
			return err
		}
		half := (len(ids) - (len(p.tokens) - limit) - seam) / 2
		if half < 1 && len(p.Messages) > 1 { // the other messages must give up a part too
			half = len(ids) / 4
		}
		if half < 1 {
			return r.noRoom()
		}
		shorter := strings.ToValidUTF8(tokenizer.Decode(ids[:half])+tokenizer.Decode(ids[len(ids)-half:]), "")
		if len(shorter) >= len(*longest) {
			return r.noRoom()
		}
		*longest = shorter
		p.tokens, err = tokenizer.EncodePrompt(p.Prompt)
		if err != nil {
			return err
		}
	}
	p.room = min(p.room, r.usable(r.settings.Context)-len(p.tokens))
	return nil
}
