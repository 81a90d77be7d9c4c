package chat

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/moeval/moeval/engine/tokenizer"
)

// goldenTemplate is a row that tools/chat_goldens.py wrote.
type goldenTemplate struct {
	Name, Source, EOS string
	AddBOS            bool `json:"add_bos"`
	Renderings        []struct {
		Conversation int
		Prompt       bool
		Thinking     *bool
		Text         *string // nil if the template refuses
	}
	Encodings []struct {
		Conversation int
		Tokenizer    string
		IDs          []int32
		Assistant    string // # for the assistant's tokens
	}
	markers []string // further special tokens
}

func readGolden[T any](t testing.TB, name string) (value T) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".json")
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func conversations(t testing.TB) (all [][]Message) {
	for _, rows := range readGolden[[][]map[string]string](t, "conversations") {
		var messages []Message
		for _, row := range rows {
			messages = append(messages,
				Message{Role: row["role"], Content: row["content"], Reasoning: row["reasoning_content"]})
		}
		all = append(all, messages)
	}
	return all
}

func (g goldenTemplate) compile(t testing.TB, kind string) (*Template, error) {
	t.Helper()
	file := readGolden[map[string]json.RawMessage](t, kind)
	if !g.AddBOS {
		delete(file, "post_processor")
	}
	var added []map[string]any
	if err := json.Unmarshal(file["added_tokens"], &added); err != nil {
		t.Fatal(err)
	}
	for _, marker := range g.markers {
		if !slices.ContainsFunc(added, func(token map[string]any) bool { return token["content"] == marker }) {
			id := added[len(added)-1]["id"].(float64) + 1
			added = append(added, map[string]any{"id": id, "content": marker, "special": true})
		}
	}
	file["added_tokens"], _ = json.Marshal(added)
	data, _ := json.Marshal(file)
	loaded, err := tokenizer.FromFolder(fstest.MapFS{
		"tokenizer.json":        {Data: data},
		"tokenizer_config.json": {Data: fmt.Appendf(nil, `{"bos_token": "<s>", "eos_token": %q}`, g.EOS)},
		"chat_template.jinja":   {Data: []byte(g.Source)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return New(loaded)
}

func (g goldenTemplate) mustCompile(t testing.TB, kind string) *Template {
	t.Helper()
	template, err := g.compile(t, kind)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

// show puts the assistant's tokens in brackets.
func show(c *Template, ids []int32, assistant func(i int) bool) string {
	var text strings.Builder
	for i, id := range ids {
		piece := string(c.tokenizer.Piece(id))
		if assistant(i) {
			piece = "⟦" + piece + "⟧"
		}
		text.WriteString(piece)
	}
	return strings.ReplaceAll(text.String(), "⟧⟦", "")
}

func TestRenderMatchesTransformers(t *testing.T) {
	all := conversations(t)
	for _, golden := range readGolden[[]goldenTemplate](t, "templates") {
		t.Run(golden.Name, func(t *testing.T) {
			template := golden.mustCompile(t, "bytes")
			for _, want := range golden.Renderings {
				text, err := template.Render(
					all[want.Conversation], Options{AddGenerationPrompt: want.Prompt, Thinking: want.Thinking})
				if want.Text == nil {
					if err == nil || !strings.Contains(err.Error(), "Turns must alternate") {
						t.Errorf("conversation %d: got %q, %v; want the template's refusal",
							want.Conversation, text, err)
					}
				} else if err != nil || text != *want.Text {
					t.Errorf("conversation %d: %v\n got %q\nwant %q", want.Conversation, err, text, *want.Text)
				}
			}
		})
	}
}

func TestEncodeMarksWhatTheAssistantWrote(t *testing.T) {
	all := conversations(t)
	for _, golden := range readGolden[[]goldenTemplate](t, "templates") {
		if len(golden.Encodings) == 0 {
			continue
		}
		t.Run(golden.Name, func(t *testing.T) {
			templates := map[string]*Template{
				"bytes": golden.mustCompile(t, "bytes"), "pieces": golden.mustCompile(t, "pieces"),
			}
			for _, want := range golden.Encodings {
				template := templates[want.Tokenizer]
				ids, assistant, err := template.Encode(all[want.Conversation])
				if err != nil || !slices.Equal(ids, want.IDs) || len(assistant) != len(ids) {
					t.Fatalf("conversation %d, %s: %v\n got %v\nwant %v",
						want.Conversation, want.Tokenizer, err, ids, want.IDs)
				}
				got := show(template, ids, func(i int) bool { return assistant[i] })
				expected := show(template, ids, func(i int) bool { return want.Assistant[i] == '#' })
				if got != expected {
					t.Errorf("conversation %d, %s:\n got %q\nwant %q", want.Conversation, want.Tokenizer, got, expected)
				}
			}
		})
	}
}

var exchange = []Message{{Role: "user", Content: "Hello"}, {Role: "assistant", Content: "Yes."}}

func TestEncodeEdges(t *testing.T) {
	const loop = "{% for m in messages %}"
	for _, c := range []struct {
		source string
		addBOS bool
		want   string
	}{
		{"<s><s>" + loop + "{{ m.content }}</s>{% endfor %}", true, "<s>Hello</s>⟦Yes.</s>⟧"},
		{" <s>" + loop + "{{ m.content }}</s>{% endfor %}", true, " <s>Hello</s>⟦Yes.</s>⟧"},
		{loop + "{{ m.content }}</s>{% endfor %}", true, "<s>Hello</s>⟦Yes.</s>⟧"},
		{loop + "<|head|>{{ m.content }}<|end|>turn<|im_end|>\n{% endfor %}", false,
			"<|head|>Hello<|end|>turn<|im_end|>\n<|head|>⟦Yes.<|end|>turn<|im_end|>⟧\n"},
		{loop + "<|head|>{{ m.content }}{{ '<|im_end|>' if loop.last else '<|end|>' }}{% endfor %}", false,
			"<|head|>Hello<|end|><|head|>⟦Yes.<|im_end|>⟧"},
		{loop + "<|head|>{{ m.content }} OVER\n{% endfor %}", false, "<|head|>Hello OVER\n<|head|>⟦Yes. OVER⟧\n"},
		{loop + "<|head|>{{ m.role }}<|body|>{{ m.content }}{% endfor %}<|head|>assistant<|body|>", false,
			"<|head|>user<|body|>Hello<|head|>assistant<|body|>⟦Yes.⟧<|head|>assistant<|body|>"},
	} {
		template := goldenTemplate{Source: c.source, EOS: "</s>", AddBOS: c.addBOS}.mustCompile(t, "bytes")
		ids, assistant, err := template.Encode(exchange)
		if got := show(template, ids, func(i int) bool { return assistant[i] }); err != nil || got != c.want {
			t.Errorf("%s: %v\n got %q\nwant %q", c.source, err, got, c.want)
		}
	}
}

func TestEmptyReplyIsItsEndOfTurn(t *testing.T) {
	source := "{% for m in messages %}<|head|>{{ ' ' + m.content if m.content }}</s>{% endfor %}"
	template := goldenTemplate{Source: source, EOS: "</s>"}.mustCompile(t, "bytes")
	ids, assistant, err := template.Encode([]Message{exchange[0], {Role: "assistant"}})
	if got := show(template, ids, func(i int) bool { return assistant[i] }); got != "<|head|> Hello</s><|head|>⟦</s>⟧" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFaultsAreErrors(t *testing.T) {
	const loop = "{% for m in messages %}"
	for source, want := range map[string]string{
		"":                           "no chat template",
		"a\n\n{% if true %}":         "unclosed if",
		"a\n{#\n#}\n{% include 1 %}": `line 4: unknown statement "include"`,
		"\n{{ 'open }}":              "line 2: a tag is not closed",
		"{# open":                    "comment is not closed",
		"{% %}":                      "tag is empty",
		"{{ " + strings.Repeat("(", 5000) + " }}":         "nested too deeply",
		"{{ 'a' | indent(-1) }}":                          "cannot be run",
		"{{ 1 | nonesuch }}":                              "nonesuch",
		"{{ [1] | map('round') }}":                        `map("round")`,
		"{{ strftime_now('%Q') }}":                        "%Q",
		"{{ 3 > 2 > 1 }}":                                 "chain of comparisons",
		"{{ 'a %s' % 'b' }}":                              "% is not supported for",
		"{{ 'abc'[:none] }}":                              "only between integers",
		"{{ '{:>3}'.format('b') }}":                       "{:>3}",
		"{% set a, b = [1, 2] %}":                         "set a , b is not supported",
		"{% set a | upper %}b{% endset %}":                "set a | upper is not supported",
		"{{ dict(a=1, **b) }}":                            "** before an argument",
		"{{ range(1000000000) }}":                         "range has more",
		"{{ nothing.strip() }}":                           "not a string",
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "calls itself",
		"{{ messages[0].content }}": "message 2 the assistant wrote: the chat " +
			"template writes its content 0 times",
		loop + "{{ m.content }}{{ m.content }}{% endfor %}":          "2 times",
		loop + "{{ m.content | length }}{{ m.content }}{% endfor %}": "before it depends",
		loop + "{{ m.content }}{{ m.content | length }}{% endfor %}": "after it depends",
	} {
		template, err := goldenTemplate{Source: source, EOS: "</s>"}.compile(t, "bytes")
		if err == nil {
			_, _, err = template.Encode(exchange)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want an error with %q", source, err, want)
		}
	}
	if _, _, err := (goldenTemplate{Source: "x"}).mustCompile(t, "bytes").Encode(nil); err == nil {
		t.Error("an empty conversation was encoded")
	}
}

func TestEndOfTurn(t *testing.T) {
	const each = `{% for m in messages %}<|im_start|>{{ m.content }}`
	for source, want := range map[string]string{
		each + `<|im_end|>{{ "\n" }}{% endfor %}`:                        "<|im_end|>",
		each + `{{ "</s>" if loop.last else "<|im_end|>" }}{% endfor %}`: "</s>",
		each + `{% endfor %}`:                                            "",
		each + ` END{% endfor %}`:                                        "",
	} {
		template := goldenTemplate{Source: source, EOS: "</s>"}.mustCompile(t, "bytes")
		id, found := template.EndOfTurn()
		if found != (want != "") || found && string(template.tokenizer.Piece(id)) != want {
			t.Errorf("%s: got %d, %v", source, id, found)
		}
	}
}
