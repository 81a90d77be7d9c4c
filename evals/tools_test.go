package evals_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

// toolRendering is what tools/tool_goldens.py recorded of transformers: each chat, with its replies in brackets.
type toolRendering struct {
	Name, Source string
	Texts        []string
}

func toolData(name string) []task.Source {
	return []task.Source{{Path: filepath.Join("testdata", "tools", name)}}
}

func toolRenderings(t *testing.T) (all []toolRendering) {
	evalstest.Must(t, json.Unmarshal(evalstest.Read(t, toolData("renderings.json")[0].Path), &all))
	return all
}

// prepared spells the sequences of a run with their scored tokens in brackets, and gives the data's fingerprint.
func prepared(t *testing.T, settings task.Settings) (texts []string, fingerprint string) {
	t.Helper()
	comparison, err := evals.KLD(t.Context(), settings)
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, comparison.Close()) }()
	for _, sequence := range comparison.Work.Sequences {
		var text strings.Builder
		for position, id := range sequence.Tokens {
			piece := string(comparison.Models.Tokenizer.Piece(id))
			if slices.Contains(sequence.Scored, int32(position)) {
				piece = "⟦" + piece + "⟧"
			}
			text.WriteString(piece)
		}
		texts = append(texts, strings.ReplaceAll(text.String(), "⟧⟦", ""))
	}
	return texts, comparison.Work.Data[0].Fingerprint
}

func TestToolChatsAreScoredAsTransformersMarksThem(t *testing.T) {
	fingerprints := map[string]bool{}
	for index, golden := range toolRenderings(t) {
		ref := model(t, false, "tokenizer.chat_template", golden.Source)
		files := []string{"chats.json"}
		if index == 0 {
			ref = model(t, false, "tokenizer.chat_template", unaware, "tokenizer.chat_template.tool_use", golden.Source)
			files = append(files, "chats.parquet", "padded.json", "padded.csv")
		}
		for _, file := range files {
			settings := evalstest.Settings(t, ref, "quant:Q8_0")
			settings.Data, settings.Context = toolData(file), 2048
			texts, fingerprint := prepared(t, settings)
			evalstest.SameLines(t, golden.Name+" on "+file, texts, golden.Texts)
			fingerprints[fingerprint] = true
		}
	}
	if len(fingerprints) != 1 {
		t.Errorf("the same chats have %d fingerprints", len(fingerprints))
	}
}

func TestToolsCountInAFingerprintOnlyWhereThereAreAny(t *testing.T) {
	ref := model(t, false, "tokenizer.chat_template", toolRenderings(t)[0].Source)
	settings := evalstest.Settings(t, ref, "quant:Q8_0")
	fingerprint := func(content string) string {
		settings.Data = []task.Source{{Path: evalstest.File(t, "a.json", content)}}
		return outlined(t, settings).Fingerprints.Data[0].Fingerprint
	}
	const released = `[{"" [{"user" "1" ""} {"assistant" "2" ""}]} {"34" []}]` // what the first release hashed
	got := fingerprint(`[{"messages": [{"role": "user", "content": "1"}, {"role": "assistant", "content": "2", ` +
		`"tool_calls": []}], "tools": null}, {"text": "34"}]`)
	if want := fmt.Sprintf("%x", sha256.Sum256([]byte(released))); got != want {
		t.Errorf("without tools the fingerprint is %s, want %s", got, want)
	}
	chats := string(evalstest.Read(t, toolData("chats.json")[0].Path))
	whole := fingerprint(chats)
	for _, part := range []string{"Zürich", "Least", "call00002"} {
		if fingerprint(strings.ReplaceAll(chats, part, "other")) == whole {
			t.Errorf("the fingerprint does not cover %s", part)
		}
	}
}

// Templates in the manner of several families. They write a definition as D, and a call as its name and arguments.
const (
	definitions = `{% for t in tools %}D{{ t.function.name }}{% endfor %}`
	eachCall    = `{% for c in m.tool_calls %}{{ c.function.name }}{{ c.function.arguments | tojson }}{% endfor %}`
	toolPrompt  = `{% endfor %}{% if add_generation_prompt %}a:{% endif %}`
	// ignoresReasoning has tools, as Qwen2.5's does.
	ignoresReasoning = definitions + `{% for m in messages %}{{ m.role[0] }}:{{ m.content }}` + eachCall +
		`<|im_end|>` + toolPrompt
	// lateTools defines them only before the last question, as Mistral Nemo's does.
	lateTools = `{% set last = messages | selectattr('role', 'equalto', 'user') | list | last %}` +
		`{% for m in messages %}{% if m == last %}` + definitions + `{% endif %}{{ m.role[0] }}:{{ m.content }}` +
		eachCall + `<|im_end|>` + toolPrompt
	// untilAnswered drops the reasoning of calls once an answer ends the chat, as gpt-oss's does.
	untilAnswered = definitions + `{% set end = messages[-1] %}` +
		`{% set answered = end.role == 'assistant' and not end.tool_calls %}{% for m in messages %}{{ m.role[0] }}:` +
		`{% if m.thinking and (loop.last or not answered) %}({{ m.thinking }}){% endif %}{{ m.content }}` + eachCall +
		`<|im_end|>` + toolPrompt
	// closesLast ends only the last turn's calls as the model does.
	closesLast = definitions + `{% for m in messages %}{{ m.role[0] }}:{{ m.content }}` + eachCall +
		`{{ '!' if m.tool_calls and loop.last }}<|im_end|>` + toolPrompt
)

func toolChat(reply llm.Message, more ...llm.Message) []llm.Message {
	reply.Role, reply.Calls = "assistant", append(reply.Calls, llm.Call{ID: "1", Name: "f", Arguments: "{}"})
	return append([]llm.Message{
		{Role: "user", Content: "1", Tools: []string{`{"function": {"name": "f"}}`}}, reply,
		{Role: "tool", Content: "2"}, {Role: "assistant", Content: "3"},
	}, more...)
}

func TestEachCallIsScoredAfterThePromptThatItHad(t *testing.T) {
	inField, inline := llm.Message{Reasoning: "4", Content: "5"}, llm.Message{Content: "<think>4</think>5"}
	sequel := []llm.Message{{Role: "user", Content: "6"}, {Role: "assistant", Content: "7"}}
	for _, c := range []struct {
		template string
		messages []llm.Message
		want     string
	}{
		{ignoresReasoning, toolChat(inline), "Dfu:1$a:[<think>4</think>5f{}$]t:2$a:[3$]"},
		{ignoresReasoning, toolChat(inField), "Dfu:1$a:[<think>\n4\n</think>\n\n5f{}$] Dfu:1$a:5f{}$t:2$a:[3$]"},
		{untilAnswered, toolChat(inField), "Dfu:1$a:[(4)5f{}$] Dfu:1$a:(4)5f{}$t:2$a:[3$]"},
		{untilAnswered, toolChat(inline), "Dfu:1$a:[(4)5f{}$] Dfu:1$a:(4)5f{}$t:2$a:[3$]"},
		{lateTools, toolChat(llm.Message{}), "Dfu:1$a:[f{}$]t:2$a:[3$]"},
		{lateTools, toolChat(llm.Message{}, sequel...),
			"Dfu:1$a:[f{}$] Dfu:1$a:f{}$t:2$a:[3$] u:1$a:f{}$t:2$a:3$Dfu:6$a:[7$]"},
		{closesLast, toolChat(llm.Message{}), "Dfu:1$a:[f{}!$] Dfu:1$a:f{}$t:2$a:[3$]"},
	} {
		got, err := renderings(t, c.template, c.messages...)
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("error %v\n got %q\nwant %q", err, strings.Join(got, " "), c.want)
		}
	}
}

func TestWhatATemplateDropsOfToolsIsRefused(t *testing.T) {
	messages := toolChat(llm.Message{Content: "5", Calls: []llm.Call{{ID: "0", Name: "f", Arguments: "{}"}}})
	for _, c := range []struct{ old, replacement, want string }{
		{definitions, "", "no place for the definitions of tools"},
		{"t in tools", "t in tools[:1]", "no place for the definitions of tools"},
		{eachCall, "", "drops the tool call in message 2"},
		{"{{ c.function.arguments | tojson }}", "", "drops the tool call in message 2"},
		{"c in m.tool_calls", "c in (m.tool_calls or [])[:1]", "drops call 2 of message 2"},
		{"{{ m.content }}", "{{ m.content if not m.tool_calls }}", "drops the text beside the tool call in message 2"},
		{"m in messages", "m in messages if m.role != 'tool'", "drops the tool's result in message 3"},
	} {
		got, err := renderings(t, strings.Replace(ignoresReasoning, c.old, c.replacement, 1), messages...)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %q, %v; want an error with %q", got, err, c.want)
		}
	}
	settings := evalstest.Settings(t, model(t, false, "tokenizer.chat_template", unaware), "quant:Q8_0")
	settings.Data, settings.Mode = toolData("chats.json"), task.Generate
	evalstest.Refused(t, settings, "prompt 1: ", "no place for the definitions of tools")
}

func TestToolChatsCalibrate(t *testing.T) {
	ref := modeltest.GGUF(t, "qwen3_moe")
	ref.Metadata["tokenizer.chat_template"] = ignoresReasoning
	settings := evalstest.Settings(t, ref.Write(), "prune:75%")
	settings.Data, settings.Calibration.Data = toolData("chats.json"), toolData("chats.parquet")
	evalstest.Warned(t, evalstest.KLD(t, settings), "100 % of the data is the same")

	settings.Calibration.Data = evalstest.Rows(t, chat("1"))
	if _, err := evalstest.Try(t, settings, ""); err == nil || !strings.HasSuffix(err.Error(), "assistant to score") {
		t.Errorf("calibrating on prompts alone: %v", err)
	}
}
