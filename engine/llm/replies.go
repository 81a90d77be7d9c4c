package llm

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/moeval/moeval/engine/chat"
)

// Renderer applies a chat template. header adds that of the assistant's next turn, and thinks may be nil.
type Renderer func(messages []Message, header bool, thinks *bool) (string, error)

// Replies finds, for one chat template, the renderings in which a conversation's replies stand as they were written.
//
// Most templates for reasoning models drop the reasoning of earlier turns, and some that of the last turn too. All
// that is known of a template here comes from rendering it.
type Replies struct {
	render Renderer
	// wantsField says that the template shows a message's Reasoning, and does not take <think> tags for the same.
	wantsField func() bool
	// ownMarks is findMarks, which is called only once.
	ownMarks func() [2]string
}

// Rendering is one sequence in which replies are scored.
type Rendering struct {
	Messages []Message
	Thinks   *bool // nil leaves it to the template
	// LastOnly says that the earlier replies are only context.
	LastOnly bool
	// Written, unless it is "", is the last message as the model wrote it after the header of its turn, less its end
	// of turn. It takes the place of what the template makes of that message, or if that has calls, comes before it.
	Written string
}

// NewReplies renders nothing yet.
func NewReplies(render Renderer) *Replies {
	r := &Replies{render: render}
	r.ownMarks = sync.OnceValue(r.findMarks)
	r.wantsField = sync.OnceValue(func() bool {
		asField, fieldErr := r.renderProbe(Message{Content: "Yes.", Reasoning: placeholder})
		inline, inlineErr := r.renderProbe(Message{Content: usual[0] + placeholder + usual[1] + "Yes."})
		return fieldErr == nil && inlineErr == nil && strings.Contains(asField, placeholder) &&
			strings.Join(strings.Fields(asField), "") != strings.Join(strings.Fields(inline), "")
	})
	return r
}

const placeholder = "MoevalReasoning"

// usual is the marks with which data sets write reasoning into a reply, whatever model it is for.
var usual = pairs[0]

func (r *Replies) renderProbe(reply Message) (string, error) {
	reply.Role = "assistant"
	return r.render([]Message{{Role: "user", Content: "Hello"}, reply}, false, new(true))
}

// inline is a reply's content, cut at the marks of its reasoning.
type inline struct {
	marks             [2]string
	opened            bool // the content begins with the first mark, which a prompt may also have written
	reasoning, answer string
}

// findInline is false if the content holds no reasoning, or only an empty block.
func findInline(content string) (found inline, is bool) {
	for _, marks := range ThinkingTags {
		end := strings.LastIndex(content, marks[1])
		if end < 0 {
			continue
		}
		found = inline{marks: marks, answer: content[end+len(marks[1]):]}
		before := strings.TrimLeftFunc(content[:end], unicode.IsSpace)
		found.reasoning, found.opened = strings.CutPrefix(before, marks[0])
		return found, strings.TrimSpace(found.reasoning) != ""
	}
	return found, false
}

// findUnclosed returns the reasoning of a reply that was cut off within it.
func findUnclosed(reply Message) (reasoning string, is bool) {
	content := strings.TrimLeftFunc(reply.Content, unicode.IsSpace)
	for _, marks := range pairs {
		reasoning, opened := strings.CutPrefix(content, marks[0])
		if opened && reply.Reasoning == "" && !strings.Contains(reasoning, marks[1]) {
			return reasoning, true
		}
	}
	return "", false
}

// Encode yields the conversation itself if the template keeps all its reasoning and all its use of tools. If not, it
// yields each reply with what precedes it. encode gives a rendering's ids, and marks those that are scored.
func (r *Replies) Encode(
	messages []Message, encode func(Rendering) (ids []int32, scored []bool, err error),
) iter.Seq2[Chat, error] {
	return func(yield func(Chat, error) bool) {
		encoded := func(rendering Rendering, err error) (Chat, error) {
			if err != nil {
				return Chat{}, err
			}
			ids, scored, err := encode(rendering)
			return Chat{IDs: ids, Scored: scored}, err
		}
		messages := r.inFields(messages)
		if shown, err := r.shows(messages, 0, nil); shown || err != nil {
			if err == nil {
				err = r.checkTools(messages, 0, nil)
			}
			whole, err := encoded(Rendering{Messages: messages}, err)
			if !errors.As(err, new(droppedError)) && !errors.Is(err, chat.ErrRewritten) {
				yield(whole, err)
				return
			}
		}
		for index, message := range messages {
			if message.Role != "assistant" {
				continue
			}
			rendering, err := r.asLast(messages[:index+1])
			if err == nil {
				err = r.checkTools(rendering.Messages, index, rendering.Thinks)
			}
			if own, err := encoded(rendering, err); !yield(own, err) || err != nil {
				return
			}
		}
	}
}

// inFields moves reasoning in the usual marks to where the template looks for it.
func (r *Replies) inFields(messages []Message) []Message {
	messages = slices.Clone(messages)
	for index, message := range messages {
		found, is := findInline(message.Content)
		inUsualMarks := is && found.marks == usual && found.opened
		if inUsualMarks && message.Role == "assistant" && message.Reasoning == "" && r.wantsField() {
			messages[index].Reasoning = strings.TrimSpace(found.reasoning)
			messages[index].Content = strings.TrimLeftFunc(found.answer, unicode.IsSpace)
		}
	}
	return messages
}

// shows reports whether the template writes the reasoning of every reply from the first-th message on.
func (r *Replies) shows(messages []Message, first int, thinks *bool) (bool, error) {
	// Reasoning may well repeat other words of the conversation, so each end of it gets a word of its own.
	marked := slices.Clone(messages)
	var words []string
	mark := func(reasoning string) string {
		opening, closing := fmt.Sprint(placeholder, len(words), "a"), fmt.Sprint(placeholder, len(words), "z")
		words = append(words, opening, closing)
		return opening + reasoning + closing
	}
	for index := first; index < len(marked); index++ {
		message := &marked[index]
		if message.Role != "assistant" {
			continue
		}
		if _, unclosed := findUnclosed(*message); unclosed { // which a template would take for the answer
			return false, nil
		}
		if strings.TrimSpace(message.Reasoning) != "" {
			message.Reasoning = mark(message.Reasoning)
		}
		if found, is := findInline(message.Content); is {
			message.Content = mark(found.reasoning) + found.marks[1] + found.answer
			if found.opened {
				message.Content = found.marks[0] + message.Content
			}
		}
	}
	if words == nil {
		return true, nil
	}
	text, err := r.render(marked, false, thinks)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }), err
}

// asLast takes a conversation that ends with a reply.
func (r *Replies) asLast(messages []Message) (Rendering, error) {
	last := len(messages) - 1
	for _, thinks := range []*bool{nil, new(true)} {
		if shown, err := r.shows(messages, last, thinks); shown || err != nil {
			return Rendering{Messages: messages, Thinks: thinks, LastOnly: true}, err
		}
	}
	// The template drops even the last turn's reasoning, as DeepSeek's do. Its prompt shows how the model begins.
	prompt, err := r.render(messages[:last], true, new(true))
	if err != nil {
		return Rendering{}, err
	}
	reply := messages[last]
	if len(reply.Calls) > 0 { // the template writes all but the reasoning
		messages = append(slices.Clone(messages[:last]), withoutReasoning(reply))
		reply.Content = strings.TrimSuffix(reply.Content, messages[last].Content)
	}
	written, found := r.write(prompt, reply)
	if !found {
		return Rendering{}, fmt.Errorf(
			"message %d has reasoning, which the ref's chat template never lets the model write: take it out", last+1)
	}
	return Rendering{Messages: messages, Thinks: new(true), LastOnly: true, Written: written}, nil
}

// write returns what a model writes after a prompt, to give a reply with its reasoning. It is false if the prompt
// has already closed the reasoning.
func (r *Replies) write(prompt string, reply Message) (string, bool) {
	end := strings.TrimRightFunc(prompt, unicode.IsSpace)
	opens := slices.IndexFunc(pairs, func(marks [2]string) bool { return strings.HasSuffix(end, marks[0]) })
	marks, space := r.ownMarks(), "\n"
	if opens >= 0 {
		marks = pairs[opens]
	}
	if strings.HasSuffix(end, marks[1]) {
		return "", false
	}
	if opens >= 0 && end == prompt { // a model that writes its marks tight against the text
		space = ""
	}

	var body string // all that follows the first mark and its white space
	found, isInline := findInline(reply.Content)
	if cutOff, unclosed := findUnclosed(reply); unclosed {
		body = strings.TrimLeftFunc(cutOff, unicode.IsSpace)
	} else if isInline && found.marks == marks && reply.Reasoning == "" {
		body = strings.TrimLeftFunc(found.reasoning, unicode.IsSpace) + marks[1] + found.answer
	} else {
		reasoning, answer := reply.Reasoning, reply.Content
		repeatsField := strings.TrimSpace(found.reasoning) == strings.TrimSpace(reasoning)
		if isInline && (reasoning == "" || repeatsField) {
			reasoning, answer = cmp.Or(reasoning, found.reasoning), strings.TrimLeftFunc(found.answer, unicode.IsSpace)
		}
		if marks == usual {
			answer = space + space + answer
		}
		body = strings.TrimSpace(reasoning) + space + marks[1] + answer
	}
	if opens < 0 {
		return marks[0] + space + body, true
	}
	return body, true
}

// findMarks returns the marks that the template takes out of replies, or else those that its own text tells the model
// to use. A template that does neither leaves the marks to the reply, where they are the usual ones.
func (r *Replies) findMarks() [2]string {
	if index := slices.IndexFunc(pairs, r.strips); index >= 0 {
		return pairs[index]
	}
	text, _ := r.renderProbe(Message{Content: "Yes."}) // if it fails, it names no marks
	for _, marks := range pairs {
		if strings.Contains(text, marks[0]) && strings.Contains(text, marks[1]) {
			return marks
		}
	}
	return usual
}

// strips reports whether the template takes what stands between two marks out of a reply, and so knows them.
func (r *Replies) strips(marks [2]string) bool {
	text, err := r.renderProbe(Message{Content: marks[0] + placeholder + marks[1] + "MoevalAnswer"})
	return err == nil && !strings.Contains(text, placeholder) && strings.Contains(text, "MoevalAnswer")
}
