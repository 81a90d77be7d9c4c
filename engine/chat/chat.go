// Package chat renders conversations with a model's Jinja chat template, as transformers does, and finds the tokens
// that the assistant wrote.
package chat

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/ardanlabs/jinja"

	"github.com/moeval/moeval/engine/tokenizer"
)

// Message is one turn. Reasoning is an assistant's thinking, which the template may show or drop.
type Message struct{ Role, Content, Reasoning string }

// Options are the template's switches.
type Options struct {
	AddGenerationPrompt bool   // end with the header of an assistant's turn
	Thinking            *bool  // nil leaves it to the template
	Effort              string // of reasoning, such as "high"; "" leaves it to the template
}

// ThinkingMode is the value of thinking_mode, by which MiniMax M3 is switched. Some of DeepSeek's templates have other
// words for it, and prefer it to enable_thinking, so it is not for every template.
func ThinkingMode(thinking bool) string {
	if thinking {
		return "enabled"
	}
	return "disabled"
}

var comparesMode = regexp.MustCompile(`thinking_mode *[=!]= *["'](en|dis)abled["']`)

// Template is a compiled chat template. It is safe for concurrent use.
type Template struct {
	tokenizer *tokenizer.Tokenizer
	compiled  *jinja.Template
	endings   func() (turnEndings, error)
	// takesMode says that thinking is switched by ThinkingMode's words.
	takesMode bool
}

// New compiles the chat template that came with a tokenizer.
func New(t *tokenizer.Tokenizer) (*Template, error) {
	if strings.TrimSpace(t.ChatTemplate()) == "" {
		return nil, errors.New("the model has no chat template, so it cannot read messages; " +
			"give it plain text, or use its instruction-tuned version")
	}
	c := &Template{tokenizer: t, takesMode: comparesMode.MatchString(t.ChatTemplate())}
	c.endings = sync.OnceValues(c.findEndings)
	err := guard(func() error {
		source, err := prepare(t.ChatTemplate())
		if err == nil {
			c.compiled, err = jinja.Compile(source)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// guard runs a call into the Jinja library, which panics on some templates.
func guard(call func() error) (err error) {
	defer func() {
		cause := recover()
		if refused, is := cause.(refusal); is {
			err = fmt.Errorf("chat template: %w", refused.error)
		} else if cause != nil {
			err = fmt.Errorf("chat template: cannot be run: %v", cause)
		}
	}()
	if err := call(); err != nil {
		return fmt.Errorf("chat template: %w", err)
	}
	return nil
}

// Render returns the conversation as the model reads it. Templates that ask for the date get 1 January 2025.
func (c *Template) Render(messages []Message, options Options) (text string, err error) {
	if len(messages) == 0 {
		return "", errors.New("the conversation has no messages")
	}
	allowance := newBudget(messages)
	variables := functions(allowance)
	for name, text := range c.tokenizer.SpecialTexts() {
		variables[name] = jinja.NewString(text)
	}
	variables["messages"] = messageList(messages)
	variables["tools"], variables["documents"] = jinja.None(), jinja.None()
	variables["add_generation_prompt"] = jinja.NewBool(options.AddGenerationPrompt)
	if options.Thinking != nil {
		// Qwen and GLM read the first name, DeepSeek, Granite and Kimi the second.
		variables["enable_thinking"] = jinja.NewBool(*options.Thinking)
		variables["thinking"] = jinja.NewBool(*options.Thinking)
		if c.takesMode {
			variables["thinking_mode"] = jinja.NewString(ThinkingMode(*options.Thinking))
		}
	}
	if options.Effort != "" {
		variables["reasoning_effort"] = jinja.NewString(options.Effort)
		variables["reasoning_strength"] = jinja.NewString(options.Effort) // as Muse calls it
	}
	err = guard(func() (err error) {
		text, err = c.compiled.RenderValues(variables)
		allowance.checkSize(float64(len(text)))
		return err
	})
	return text, err
}

func messageList(messages []Message) jinja.Value {
	items := make([]jinja.Value, len(messages))
	for i, message := range messages {
		items[i] = jinja.NewDict()
		fields := items[i].AsDict()
		fields.Set("role", jinja.NewString(message.Role))
		fields.Set("content", jinja.NewString(message.Content))
		if message.Reasoning != "" {
			// The families disagree on the name.
			for _, name := range []string{"reasoning_content", "reasoning", "thinking"} {
				fields.Set(name, jinja.NewString(message.Reasoning))
			}
		}
	}
	return jinja.NewList(items)
}
