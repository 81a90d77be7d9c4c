package servertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

func (m *mock) chat(w http.ResponseWriter, r request) {
	prompt := m.Encode(r.text())
	switch {
	case len(r.Messages) == 0 && m.Fault != "takes a chat without messages":
		refuse(w, http.StatusBadRequest, "messages are required")
		return
	case m.Fault == "refuses everything":
		refuse(w, http.StatusBadRequest, "no chat template")
		return
	case len(prompt) > m.Window && m.Fault != "takes a prompt over the limit":
		refuse(w, http.StatusBadRequest, "the prompt is too long")
		return
	case r.ToolChoice != nil && m.Fault == "has no tools":
		refuse(w, http.StatusInternalServerError, "tools param requires --jinja flag")
		return
	case len(prompt) > 500 && m.Fault == "dies on a long prompt":
		die("out of memory")
	case r.WantsIDs:
		write(w, http.StatusOK, m.inDialect(m.generate(r, prompt)))
		return
	}
	message, finish := m.answer(r, len(prompt)), "stop"
	words := strings.SplitAfter(message["content"].(string), " ")
	if message["tool_calls"] != nil {
		finish = "tool_calls"
	} else if len(words) >= r.MaxTokens {
		words, finish = words[:r.MaxTokens], "length"
		message["content"] = strings.Join(words, "")
	}
	if m.Fault == "never says length" && finish == "length" {
		finish = "stop"
	}
	if r.Stream {
		m.stream(w, message, finish)
		return
	}
	choice := object{"message": message, "finish_reason": finish}
	reply := object{"choices": []object{choice}, "usage": m.usage(len(prompt), len(words))}
	if r.WantsSummary && m.Dialect == "llaminar" {
		reply["runtime_summary"] = m.movement()
	}
	write(w, http.StatusOK, reply)
}

func (m *mock) usage(prompt, completion int) object {
	usage := object{"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
	if m.Dialect == "llaminar" {
		usage["context_window"], usage["context_used"] = m.Window, prompt+completion
	}
	return usage
}

func find(pattern, text string) []string { return regexp.MustCompile(pattern).FindStringSubmatch(text) }

func whole(text string) int {
	number, _ := strconv.Atoi(text) // its pattern has only digits
	return number
}

// unless gives the wrong thing if the mock has a fault.
func unless[T any](m *mock, fault string, right, wrong T) T {
	if m.Fault == fault {
		return wrong
	}
	return right
}

func (m *mock) answer(r request, length int) object {
	message := object{"role": "assistant", "content": ""}
	if r.ToolChoice != nil && r.ToolChoice != "none" {
		arguments := fmt.Sprintf(`{"parcel": %s, "depot": "Oslo"}`, find(`parcel (\d+)`, r.text())[1])
		message["content"] = unless(m, "leaves markup", "", "<tool_call>")
		function := object{
			"name":      unless(m, "calls another tool", "find_parcel", "find"),
			"arguments": unless(m, "broken tool call", arguments, arguments[:12]),
		}
		id := unless(m, "call without id", "call-1", "")
		message["tool_calls"] = []object{{"id": id, "type": "function", "function": function}}
		return message
	}
	message["content"] = m.text(r, length)
	if thinks := r.Thinking || r.Template.Thinking; thinks && m.Fault == "leaks its thinking" {
		message["content"] = "Let me see.</think> " + m.text(r, length)
	} else if thinks && m.Fault != "cannot think" {
		message["reasoning_content"] = "Let me see."
	}
	return message
}

func (m *mock) text(r request, length int) string {
	text := r.text()
	last := text[strings.LastIndexByte(text, '\n')+1:]
	code := func(locker int) string { return find(fmt.Sprintf(`Locker %d has the code (\w+)`, locker), text)[1] }
	switch {
	case r.Endless:
		return strings.Repeat("ferry ", unless(m, "shortens a decode", r.MaxTokens, 1))
	case r.ToolChoice == "none":
		return unless(m, "ignores the tool's result", find(`code": "(.*)"`, last)[1], "I do not know")
	case strings.HasPrefix(last, "What is 31"):
		return unless(m, "leaks an earlier request", "79", "QX 79")
	case strings.Contains(last, " + "):
		terms := find(`(\d+) \+ (\d+)`, last)
		return strconv.Itoa(whole(terms[1]) + whole(terms[2]))
	case strings.HasPrefix(last, "Which number"):
		return find(`number: (\d+)`, text)[1]
	case strings.HasPrefix(last, "How many pins"):
		colour := unless(m, "answers from the shared prefix", find(`the (\w+) box`, last)[1], "red")
		return find(colour+` box holds (\d+)`, text)[1]
	case strings.HasPrefix(last, "Count"):
		return "1, 2, 3, 4, 5, 6, 7, 8"
	case strings.HasPrefix(last, "What is the code"):
		locker := whole(find(`locker (\d+)`, last)[1])
		part := []string{"start", "middle", "end"}[3*(locker-1000)/strings.Count(text, "Locker ")]
		if r.MaxTokens > 1 && m.Fault == "misses the "+part {
			return code(locker + 1)
		} else if r.MaxTokens > 1 && m.Fault == "adds a neighbour" {
			return code(locker) + " or " + code(locker-2)
		}
		return code(locker)
	case strings.Contains(last, "JSON"):
		lockers := find(`locker (\d+).*locker (\d+).*locker (\d+)`, last)
		return fmt.Sprintf("```json\n{\"a\": %q, \"b\": %q, \"c\": %q}\n```",
			code(whole(lockers[1])), code(whole(lockers[unless(m, "mixes up three", 2, 1)])), code(whole(lockers[3])))
	case strings.Contains(last, "numbered list"):
		var list strings.Builder
		for line := range whole(find(`of (\d+)`, last)[1]) {
			fmt.Fprintf(&list, "%d. Water bed %d with care.\n", line+1, unless(m, "goes in circles", line, line%3))
		}
		return list.String() + find(`write (\S+)\.$`, last)[1]
	case length > m.Window*3/4 && m.Fault == "babbles near the limit":
		return "the the"
	}
	return last[strings.LastIndexByte(last, ' ')+1:]
}

func (m *mock) stream(w http.ResponseWriter, message object, finish string) {
	event := func(delta object, finish any) {
		choice := object{"delta": delta, "finish_reason": finish}
		text, _ := json.Marshal(object{"id": "chat-1", "choices": []object{choice}})
		_, _ = fmt.Fprintf(w, "data: %s\n\n", text)
	}
	counting := strings.HasPrefix(message["content"].(string), "1, 2")
	for at, word := range strings.SplitAfter(message["content"].(string), " ") {
		if at != 2 || m.Fault != "drops a streamed word" {
			event(object{"content": word}, nil)
		}
	}
	if calls, _ := message["tool_calls"].([]object); calls != nil {
		function := calls[0]["function"].(object)
		arguments, index := function["arguments"].(string), unless(m, "skips a call's index", 0, 1)
		start := object{"name": function["name"], "arguments": arguments[:5]}
		rest := object{"arguments": arguments[5:]}
		event(object{"tool_calls": []object{{"index": index, "id": calls[0]["id"], "function": start}}}, nil)
		event(object{"tool_calls": []object{{"index": index, "function": rest}}}, nil)
	}
	event(object{}, finish)
	if !counting || m.Fault != "never says DONE" {
		_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
	}
}
