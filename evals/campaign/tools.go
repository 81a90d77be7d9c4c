package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/moeval/moeval/engine/server/probe"
)

const (
	toolName   = "find_parcel"
	toolTokens = 256
)

var tools = []probe.Object{{"type": "function", "function": probe.Object{
	"name": toolName, "description": "Looks up the collection code of a parcel at a depot.",
	"parameters": probe.Object{
		"type": "object", "required": []string{"depot", "parcel"}, "additionalProperties": false,
		"properties": probe.Object{"depot": probe.Object{"type": "string"}, "parcel": probe.Object{"type": "integer"}},
	},
}}}

// toolProbe is a call of the tool, and a second turn that must use its result.
type toolProbe struct {
	name   string
	choice any
	stream bool
	parcel int
	code   string // which only the tool's result holds
}

func (t *trial) toolSteps(optional bool) (steps []step) {
	named := probe.Object{"type": "function", "function": probe.Object{"name": toolName}}
	for _, p := range []toolProbe{
		{"tool_required", "required", false, 412, "WREN-5820"},
		{"tool_required_stream", "required", true, 736, "HERON-1947"},
		{"tool_named", named, false, 259, "FINCH-6303"},
		{"tool_auto_stream", "auto", true, 981, "SWIFT-7164"},
	} {
		run := func(ctx context.Context) (string, error) { return t.callTool(ctx, p) }
		steps = append(steps, step{name: p.name, optional: optional, run: run})
	}
	return steps
}

var (
	toolsOff = regexp.MustCompile(`(?i)--jinja|--enable-auto-tool-choice|--tool-call-parser|` +
		`(not support|unsupported).{0,20}tool|tool.{0,30}not supported`)
	markup = regexp.MustCompile(
		`(?i)</?tool_call|<function[= >]|</?parameter|\[TOOL_CALLS\]|<\|(tool|python_tag)|<｜tool`)
)

func (t *trial) callTool(ctx context.Context, p toolProbe) (string, error) {
	const question = "Use the tool to look up parcel %d at the depot Oslo. Then answer with its collection code alone."
	chat := probe.Chat{
		Messages: asked(fmt.Sprintf(question, p.parcel)), MaxTokens: min(toolTokens, t.serving.ContextLength/4),
		Stream: p.stream, Tools: tools, ToolChoice: p.choice,
	}
	reply, err := t.client.Chat(ctx, chat)
	if refusal, refused := errors.AsType[*probe.Refusal](err); refused && toolsOff.MatchString(refusal.Message) {
		return "", unsupported("the server takes no tools: %v", err)
	} else if err != nil {
		return "", err
	} else if err := t.judgeCall(reply, p); err != nil {
		return "", err
	}
	call := reply.Calls[0]
	function := probe.Object{"name": toolName, "arguments": call.Function.Arguments}
	chat.ToolChoice = "none"
	chat.Messages = append(chat.Messages,
		probe.Object{"role": "assistant", "content": reply.Content, "tool_calls": []probe.Object{
			{"id": call.ID, "type": "function", "function": function},
		}},
		probe.Object{
			"role": "tool", "tool_call_id": call.ID, "content": fmt.Sprintf(`{"collection_code": %q}`, p.code),
		})
	reply, err = t.client.Chat(ctx, chat)
	if err != nil {
		return "", fmt.Errorf("the second turn: %w", err)
	} else if strings.TrimSpace(reply.Content) != p.code || len(reply.Calls) > 0 || reply.Finish != "stop" {
		return "", fmt.Errorf("given the tool's result it answered %q with %d calls, and ended in %q; %s alone and "+
			"stop are right", probe.Excerpt(reply.Content), len(reply.Calls), probe.Excerpt(reply.Finish), p.code)
	}
	return "one right call, and its result is used", nil
}

func (t *trial) judgeCall(reply probe.Reply, p toolProbe) error {
	if len(reply.Calls) != 1 {
		return fmt.Errorf("it made %d calls, not one, and said %q", len(reply.Calls), probe.Excerpt(reply.Content))
	}
	call := reply.Calls[0]
	var arguments probe.Object
	unreadable := json.Unmarshal([]byte(call.Function.Arguments), &arguments)
	_, named := p.choice.(probe.Object)
	switch {
	// vLLM follows OpenAI, whose forced call of a named tool ends in stop.
	case reply.Finish != "tool_calls" && (!named || t.Dialect != probe.VLLM || reply.Finish != "stop"):
		return fmt.Errorf("the call ends in %q, not tool_calls", probe.Excerpt(reply.Finish))
	case call.ID == "":
		return errors.New("the call has no id")
	case call.Function.Name != toolName:
		return fmt.Errorf("it called %q, not %s", probe.Excerpt(call.Function.Name), toolName)
	case unreadable != nil || !reflect.DeepEqual(arguments, probe.Object{"depot": "Oslo", "parcel": float64(p.parcel)}):
		return fmt.Errorf("the call's arguments are %q, not the depot Oslo and the parcel %d",
			probe.Excerpt(call.Function.Arguments), p.parcel)
	case markup.MatchString(reply.Content):
		return fmt.Errorf("the call's markup is left in the content: %q", probe.Excerpt(reply.Content))
	}
	return nil
}
