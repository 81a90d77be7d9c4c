package datasets

import (
	"strconv"
	"strings"
	"testing"
)

func TestToolsAsPeopleSaveThem(t *testing.T) {
	// The texts are as Python's json.dumps writes them.
	const (
		arguments = `{"z": "é<", "a": [1.5, 1e-07, 100.0, null]}`
		function  = `{"name": "f", "parameters": {"type": "object", "properties": {"z": {}, "a": {}}}}`
		tool      = `{"type": "function", "function": ` + function + `}`
	)
	want := Corpus{Documents: []Document{{Messages: []Message{
		{Role: "user", Content: "Q", Tools: []string{tool}},
		{Role: "assistant", Calls: []Call{{ID: "call00001", Name: "f", Arguments: arguments}}},
		{Role: "tool", Content: `{"b": 1, "a": 2}`, CallID: "call00001", Name: "f"},
	}}}}
	const respelled = `{"z":"\u00e9<","a":[1.50,0.0000001,1E2,null]}`
	quoted, result := strconv.Quote, strconv.Quote(`{"b": 1, "a": 2}`)
	bare := `{"name": "f", "arguments": ` + respelled + `}`
	messages := func(call, result string) string {
		return `[{"role": "user", "content": "Q", "name": "Ann"}, {"role": "assistant", ` + call + `}, ` + result + `]`
	}
	openAI := messages(`"content": null, "tool_calls": [{"id": "call00001", "function": {"arguments": `+
		quoted(respelled)+`, "name": "f"}}], "function_call": {"name": null}`,
		`{"role": "tool", "tool_call_id": "call00001", "content": [{"type": "text", "text": `+result+`}]}`)
	cell := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
	type record struct {
		Messages string   `parquet:"messages,json"`
		Tools    []string `parquet:"tools,list"`
	}
	for name, content := range map[string]string{
		"openai.jsonl": `{"messages": ` + openAI + `, "tools": [` + tool + `]}`,
		"objects.jsonl": `{"messages": ` + messages(`"tool_calls": [`+bare+`]`,
			`{"role": "tool", "content": {"b":1,"a":2}}`) + `, "tools": ` + quoted("["+tool+"]") + `}`,
		"legacy.jsonl": `{"messages": ` + messages(`"content": "", "function_call": `+bare,
			`{"role": "function", "name": "f", "content": `+result+`}`) + `, "functions": [` + function + `]}`,
		"sharegpt.json": `[{"conversations": [{"from": "human", "value": "Q"}, {"from": "function_call", "value": ` +
			quoted(bare) + `}, {"from": "observation", "value": ` + result + `}], "tools": ` +
			quoted("["+strings.Replace(function, "parameters", "input_schema", 1)+"]") + `}]`,
		"columns.json": `{"messages": {"0": ` + openAI + `}, "tools": {"0": [` + tool + `]}}`,
		"prompt.json":  `{"columns": ["prompt", "tools"], "data": [[` + openAI + `, [` + tool + `]]]}`,
		"a.csv":        "messages,tools\n" + cell(openAI) + "," + cell("["+tool+"]") + "\n",
		"a.parquet":    inParquet(t, record{openAI, []string{tool}}),
	} {
		wantCorpus(t, saved(t, name, content), want)
	}
}

func TestCallsJoinTheirTurnAndResultsFindTheirCalls(t *testing.T) {
	const row = `{"tools": "[]", "messages": [{"role": "assistant", "content": "A"},
		{"role": "tool_call", "content": "{\"name\": \"f\"}"},
		{"role": "tool_call", "content": "[{\"name\": \"g\", \"arguments\": \"\"}, {\"name\": \"h\", \"id\": \"x\"}]"},
		{"role": "tool", "content": "1", "tool_call_id": "x"}, {"role": "tool", "content": "2", "name": "g"},
		{"role": "tool_response", "content": null},
		{"role": "function_call", "content": "<think>R</think> {\"name\": \"f\"}"}]}`
	wantCorpus(t, saved(t, "a.json", row), Corpus{Documents: []Document{{Messages: []Message{
		{Role: "assistant", Content: "A", Calls: []Call{
			{"call00001", "f", "{}"}, {"call00002", "g", "{}"}, {"x", "h", "{}"},
		}},
		{Role: "tool", Content: "1", CallID: "x", Name: "h"},
		{Role: "tool", Content: "2", CallID: "call00002", Name: "g"},
		{Role: "tool", CallID: "call00001", Name: "f"},
		{Role: "assistant", Reasoning: "R", Calls: []Call{{"call00004", "f", "{}"}}},
	}}}})
}

func TestBrokenToolsAreNamed(t *testing.T) {
	const chat = `"messages": [{"role": "user", "content": "Q"}]`
	for row, want := range map[string]string{
		chat + `, "tools": "[{\"name\": "`:           `tool 1: needs a "name"`,
		chat + `, "tools": [{"type": "web_search"}]`: `tool 1: its type is "web_search"`,
		`"messages": [{"role": "assistant", "tool_calls": [{"name": "f", "arguments": "{\"a\": "}]}]`: `message 1: ` +
			`tool call 1: "arguments" must be a JSON object`,
		`"messages": [{"role": "user", "tool_calls": [{"name": "f"}]}]`: "only the assistant calls tools",
		`"messages": [{"from": "function_call", "value": "f(1)"}]`:      `needs "name" and "arguments"`,
		`"messages": [{"from": "function_call", "value": ""}]`:          "its content is empty",
	} {
		_, err := ReadCorpus(saved(t, "a.jsonl", "{"+row+"}"))
		wantError(t, err, "a.jsonl: line 1", want)
	}
}
