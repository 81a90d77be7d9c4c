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
	callForm  func() callForm
	// forTools returns the template for conversations that define tools, which for most models is this one.
	forTools func() (*Template, error)
}

// New compiles the chat template that came with a tokenizer.
func New(t *tokenizer.Tokenizer) (*Template, error) {
	if strings.TrimSpace(t.ChatTemplate()) == "" {
		return nil, errors.New("the model has no chat template, so it cannot read messages; " +
			"give it plain text, or use its instruction-tuned version")
	}
	c, err := compile(t, t.ChatTemplate())
	if err == nil && t.ToolTemplate() != t.ChatTemplate() {
		c.forTools = sync.OnceValues(func() (*Template, error) { return compile(t, t.ToolTemplate()) })
	}
	return c, err
}

func compile(t *tokenizer.Tokenizer, source string) (*Template, error) {
	c := &Template{tokenizer: t, takesMode: comparesMode.MatchString(source)}
	c.endings, c.callForm = sync.OnceValues(c.findEndings), sync.OnceValue(c.findCallForm)
	c.forTools = func() (*Template, error) { return c, nil }
	err := guard(func() error {
		source, err := prepare(source)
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

// chosenFor returns the template that renders a conversation.
func (c *Template) chosenFor(messages []Message) (*Template, error) {
	switch {
	case len(messages) == 0:
		return nil, errors.New("the conversation has no messages")
	case len(messages[0].Tools) > 0:
		return c.forTools()
	}
	return c, nil
}

// Render returns the conversation as the model reads it. Templates that ask for the date get 1 January 2025.
func (c *Template) Render(messages []Message, options Options) (string, error) {
	chosen, err := c.chosenFor(messages)
	if err != nil {
		return "", err
	}
	var form callForm
	if hasCalls(messages) {
		form = chosen.callForm()
	}
	return chosen.render(messages, options, form)
}

func (c *Template) render(messages []Message, options Options, form callForm) (text string, err error) {
	allowance := newBudget(messages)
	values := converter{callForm: form, loaded: allowance.loaded, givenIDs: map[string]string{}}
	variables := functions(allowance)
	for name, text := range c.tokenizer.SpecialTexts() {
		variables[name] = jinja.NewString(text)
	}
	variables["documents"] = jinja.None()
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
		variables["messages"], variables["tools"] = values.messages(messages), values.tools(messages)
		text, err = c.compiled.RenderValues(variables)
		allowance.checkSize(float64(len(text)))
		return err
	})
	return text, err
}
