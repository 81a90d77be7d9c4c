package probe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/moeval/moeval/engine/server"
)

// readStream joins server-sent events into a reply. A stream that breaks the protocol is an error.
func readStream(text string) (reply Reply, err error) {
	all := events(text)
	if len(all) == 0 {
		return reply, fmt.Errorf("the reply is no stream of events: %q", Excerpt(text))
	}
	var texts joiner
	id := ""
	for number, data := range all {
		if data == "[DONE]" {
			if reply.Finish == "" {
				return reply, errors.New("the stream has no finish reason before [DONE]")
			} else if number != len(all)-1 {
				return reply, errors.New("the stream goes on after [DONE]")
			}
			return reply, nil
		}
		if problem, found := server.ReadProblem([]byte(data)); found {
			return reply, fmt.Errorf("the stream ends in an error: %s", Excerpt(problem.Message))
		}
		var chunk struct {
			ID      string
			Choices []struct {
				Delta  message
				Finish string `json:"finish_reason"`
			}
		}
		if err := json.Unmarshal([]byte(data), &chunk); err != nil {
			return reply, fmt.Errorf("event %d of the stream is not the JSON expected: %s",
				number+1, Excerpt(err.Error()))
		}
		id = cmp.Or(id, chunk.ID)
		if chunk.ID != "" && chunk.ID != id {
			return reply, errors.New("the stream's id changes")
		}
		for _, choice := range chunk.Choices {
			if err := reply.extend(choice.Delta, &texts); err != nil {
				return reply, err
			}
			reply.Finish = cmp.Or(choice.Finish, reply.Finish)
		}
	}
	return reply, errors.New("the stream ends without [DONE]")
}

func (r *Reply) extend(delta message, texts *joiner) error {
	if r.Finish != "" && (delta.Content != "" || len(delta.Calls) > 0) {
		return errors.New("the stream goes on after its finish reason")
	}
	r.Content = grow(&texts.content, delta.Content)
	r.Reasoning = grow(&texts.reasoning, cmp.Or(delta.ReasoningContent, delta.Reasoning))
	for _, part := range delta.Calls {
		if part.Index == nil || *part.Index < 0 || *part.Index > len(r.Calls) {
			return errors.New("the indices of the stream's tool calls do not count up from 0")
		} else if *part.Index == len(r.Calls) {
			r.Calls = append(r.Calls, Call{})
			texts.calls = append(texts.calls, &callJoiner{})
		}
		call, own := &r.Calls[*part.Index], texts.calls[*part.Index]
		call.ID = cmp.Or(call.ID, part.ID)
		if part.ID != "" && part.ID != call.ID {
			return errors.New("a tool call's id changes within the stream")
		}
		if part.Function.Name != call.Function.Name { // some servers repeat it
			call.Function.Name = grow(&own.name, part.Function.Name)
		}
		call.Function.Arguments = grow(&own.arguments, part.Function.Arguments)
	}
	return nil
}

// events returns the data of each event. Comments and other fields are passed over.
func events(text string) (all []string) {
	var lines []string
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\r\n", "\n")+"\n\n", "\n") {
		if data, is := strings.CutPrefix(line, "data:"); is {
			lines = append(lines, strings.TrimPrefix(data, " "))
		} else if line == "" && lines != nil {
			all = append(all, strings.Join(lines, "\n"))
			lines = nil
		}
	}
	return all
}

// joiner holds a reply's texts while they grow. Adding to strings would take time by the square of the events.
type joiner struct {
	content, reasoning strings.Builder
	calls              []*callJoiner
}

type callJoiner struct{ name, arguments strings.Builder }

func grow(text *strings.Builder, more string) string {
	text.WriteString(more)
	return text.String()
}
