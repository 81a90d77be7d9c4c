package kld

import (
	"errors"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results/page"
)

var longChat = budget.Use{Needs: "rendering the longest chat needs", Advice: "leave that chat out"}

// bytesPerChatByte is the memory that it takes to render a chat several times, and to find its replies' tokens.
const bytesPerChatByte = 80

var errPromptsTooLong = errors.New("no reply in its chats begins within a window")

// overlong counts what the window left out of a source's chats.
type overlong struct {
	chats, tokens, scored int // the last two are of replies: left out, and not
	longest               int // the window that would hold them all
}

func chatBytes(messages []datasets.Message) (size int) {
	const forMessage = 64 // the template's own text
	for _, message := range messages {
		size += forMessage + message.Size()
	}
	return size
}

func forModels(read []datasets.Message) []llm.Message {
	messages := make([]llm.Message, len(read))
	for index, message := range read {
		messages[index] = llm.Message{
			Role: message.Role, Content: message.Content, Reasoning: message.Reasoning,
			CallID: message.CallID, Name: message.Name, Tools: message.Tools,
		}
		for _, call := range message.Calls {
			messages[index].Calls = append(messages[index].Calls, llm.Call(call))
		}
	}
	return messages
}

func hasReply(messages []datasets.Message) bool {
	return slices.ContainsFunc(messages, func(message datasets.Message) bool { return message.Role == "assistant" })
}

// addChat scores replies only as far as the window goes. A further window would lack what they answer.
func (c *cutter) addChat(read []datasets.Message) error {
	if !hasReply(read) {
		return nil
	}
	if size := int64(chatBytes(read)); !c.Budget.Borrow(longChat, bytesPerChatByte*size) {
		return c.addUnread(1, min(size, int64(len(read)*c.work.Context)))
	}
	messages := forModels(read)
	words, err := c.wordsOf(messages)
	if err != nil {
		return err
	}
	before := c.overlong.tokens
	for chat, err := range c.Tokenizer.EncodeReplies(messages) {
		if err != nil {
			return err
		}
		end, count := min(len(chat.IDs), c.work.Context), c.count
		c.overlong.note(chat.Scored, end)
		scored := func(position int) bool { return chat.Scored[position] }
		if err := c.add(slices.Clone(chat.IDs[:end]), scored, words); err != nil {
			return err
		}
		if c.count > count && words != nil {
			words = []int32{} // the chat's first sequence has them all
		}
		if c.full() {
			break
		}
	}
	if c.overlong.tokens > before {
		c.overlong.chats++
	}
	return nil
}

// wordsOf returns the ids of what a chat's messages say, as far as a window goes, if the request asks for them.
func (c *cutter) wordsOf(messages []llm.Message) ([]int32, error) {
	if !c.Words {
		return nil, nil
	}
	words := []int32{}
	for _, message := range messages {
		if message.Role == "system" || message.Role == "developer" { // which unrelated chats share
			continue
		}
		texts := []string{message.Reasoning, message.Content}
		for _, call := range message.Calls {
			texts = append(texts, call.Arguments)
		}
		for _, text := range texts {
			text = strings.TrimSpace(text)
			if text == "" || len(words) >= c.work.Context {
				continue
			}
			ids, err := c.Tokenizer.Encode(text)
			if err != nil {
				return nil, err
			}
			words = append(words, ids...)
		}
	}
	return slices.Clone(words[:min(len(words), c.work.Context)]), nil
}

func (o *overlong) note(scored []bool, end int) {
	for position, isScored := range scored {
		switch {
		case !isScored || position == 0:
		case position < end:
			o.scored++
		default:
			o.tokens, o.longest = o.tokens+1, max(o.longest, position+1)
		}
	}
}

func (c *cutter) warnOfOverlong(path string) {
	if o := c.overlong; o.chats > 0 {
		c.work.Warnf("%s: a window of %d tokens cuts %s short, so %s of the replies' %s are left out: "+
			"--ctx %d takes them all", path, c.work.Context, page.Count(o.chats, "chat"), page.Thousands(o.tokens),
			page.Count(o.tokens+o.scored, "token"), o.longest)
	}
}
