package evals_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

// Templates in the manner of several families. A turn is its role's initial, a colon, its text and <|im_end|>.
const (
	// lastShown shows only the last turn's reasoning, from its field or its tags, as Qwen3's does.
	lastShown = `{% for m in messages %}{{ m.role[0] }}:{% set said = m.content.split('</think>')[-1].lstrip() %}` +
		`{% if m.role == 'assistant' and loop.last %}<think>` +
		`{{ m.reasoning_content if m.reasoning_content is defined else ` +
		`(m.content.split('</think>')[0].split('<think>')[-1].strip() if '</think>' in m.content else '') }}` +
		`</think>{% endif %}` +
		`{{ said }}<|im_end|>{% endfor %}{% if add_generation_prompt %}a:{% endif %}`
	// neverShown drops all reasoning, and ends its prompt as it is told to, as DeepSeek's do.
	neverShown = `{%% for m in messages %%}{{ m.role[0] }}:{{ m.content.split('</think>')[-1].lstrip() }}` +
		`<|im_end|>{%% endfor %%}` +
		`{%% if add_generation_prompt %%}a:{{ %s }}{%% endif %%}`
	// unaware passes content through and ignores the field, as ChatML does.
	unaware = `{% for m in messages %}{{ m.role[0] }}:{{ m.content }}<|im_end|>{% endfor %}` +
		`{% if add_generation_prompt %}a:{% endif %}`
	// inChannels knows no tags, and shows the last turn's field under a header of its own, as gpt-oss's does.
	inChannels = `{% for m in messages %}{% if m.thinking is defined and loop.last and not add_generation_prompt %}` +
		`a/analysis:{{ m.thinking }}<|im_end|>{% endif %}` +
		`{{ m.role[0] }}{{ '/final' if m.role == 'assistant' }}:{{ m.content }}` +
		`<|im_end|>{% endfor %}{% if add_generation_prompt %}a{% endif %}`
	// allShown keeps every turn's field, and onRequest shows the last one's only if thinking is switched on.
	allShown = `{% for m in messages %}{{ m.role[0] }}:` +
		`{% if m.reasoning is defined %}<think>{{ m.reasoning }}</think>{% endif %}` +
		`{{ m.content }}<|im_end|>{% endfor %}{% if add_generation_prompt %}a:{% endif %}`
	onRequest = `{{ 'on ' if thinking }}{% for m in messages %}{{ m.role[0] }}:` +
		`{% if thinking and loop.last and m.reasoning is defined %}({{ m.reasoning }}){% endif %}` +
		`{{ m.content }}<|im_end|>{% endfor %}` +
		`{% if add_generation_prompt %}a:{% endif %}`
)

// renderings spells each sequence of a chat, with its scored tokens in brackets and $ for a turn's end.
func renderings(t *testing.T, template string, messages ...llm.Message) (spelt []string, err error) {
	models, err := engine.Open(t.Context(), model(t, false, "tokenizer.chat_template", template), nil, llm.Options{})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, models.Close()) }()
	for chat, err := range models.Tokenizer.EncodeReplies(messages) {
		if err != nil {
			return nil, err
		}
		text := ""
		for index, id := range chat.IDs {
			piece := string(models.Tokenizer.Piece(id))
			if chat.Scored[index] {
				piece = "[" + piece + "]"
			}
			text += piece
		}
		spelt = append(spelt, strings.NewReplacer("][", "", "<|im_end|>", "$").Replace(text))
	}
	return spelt, nil
}

func TestEachReplyIsScoredOnceWithItsReasoning(t *testing.T) {
	// Reasoning that repeats its answer must not pass for shown.
	inField := []llm.Message{{Content: "2", Reasoning: "2"}, {Content: "5", Reasoning: "4"}}
	inline := []llm.Message{{Content: "<think>\n2\n</think>\n\n2"}, {Content: "<think>\n4\n</think>\n\n5"}}
	plain := []llm.Message{{Content: "2"}, {Content: "5"}}
	opened, unopened := fmt.Sprintf(neverShown, `'<think>\n'`), fmt.Sprintf(neverShown, `''`)
	tight := fmt.Sprintf(neverShown, `'<think>' if thinking else '</think>'`)
	for _, c := range []struct {
		template string
		replies  [][]llm.Message
		want     string
	}{
		{lastShown, [][]llm.Message{inField, inline},
			"u:1$a:[<think>2</think>2$] u:1$a:2$u:3$a:[<think>4</think>5$]"},
		{lastShown, [][]llm.Message{{plain[0], inField[1]}}, "u:1$a:[2$]u:3$a:[<think>4</think>5$]"},
		{lastShown, [][]llm.Message{{inline[0], plain[1]}},
			"u:1$a:[<think>2</think>2$] u:1$a:2$u:3$a:<think></think>[5$]"},
		{lastShown, [][]llm.Message{plain}, "u:1$a:[2$]u:3$a:<think></think>[5$]"},
		{opened, [][]llm.Message{inField, inline, {{Content: "2\n</think>\n\n2"}, inline[1]}},
			"u:1$a:<think>\n[2\n</think>\n\n2$] u:1$a:2$u:3$a:<think>\n[4\n</think>\n\n5$]"},
		{unopened, [][]llm.Message{inField, inline},
			"u:1$a:[<think>\n2\n</think>\n\n2$] u:1$a:2$u:3$a:[<think>\n4\n</think>\n\n5$]"},
		{tight, [][]llm.Message{inField}, "u:1$a:<think>[2</think>2$] u:1$a:2$u:3$a:<think>[4</think>5$]"},
		{opened, [][]llm.Message{plain}, "u:1$a:[2$]u:3$a:[5$]"},
		{inChannels, [][]llm.Message{inField, inline},
			"u:1$a[/analysis:2$a/final:2$] u:1$a/final:2$u:3$a[/analysis:4$a/final:5$]"},
		{allShown, [][]llm.Message{inField}, "u:1$a:[<think>2</think>2$]u:3$a:[<think>4</think>5$]"},
		{allShown, [][]llm.Message{inline}, "u:1$a:[<think>\n2\n</think>\n\n2$]u:3$a:[<think>\n4\n</think>\n\n5$]"},
		{unaware, [][]llm.Message{inField},
			"u:1$a:[<think>\n2\n</think>\n\n2$] u:1$a:2$u:3$a:[<think>\n4\n</think>\n\n5$]"},
		{"Use <thought></thought>." + unaware, [][]llm.Message{{plain[0], inField[1]}},
			"Use <thought></thought>.u:1$a:[2$] Use <thought></thought>.u:1$a:2$u:3$a:[<thought>\n4\n</thought>5$]"},
		{unaware, [][]llm.Message{{plain[0], {Content: "5</think>6", Reasoning: "4"}}},
			"u:1$a:[2$] u:1$a:2$u:3$a:[<think>\n4\n</think>\n\n5</think>6$]"},
		{lastShown, [][]llm.Message{{plain[0], {Content: "<think>\n4"}}},
			"u:1$a:<think></think>[2$] u:1$a:2$u:3$a:[<think>\n4$]"},
		{opened, [][]llm.Message{{plain[0], {Content: "<think>\n4"}}}, "u:1$a:[2$] u:1$a:2$u:3$a:<think>\n[4$]"},
		{onRequest, [][]llm.Message{inField}, "on u:1$a:[(2)2$] on u:1$a:2$u:3$a:[(4)5$]"},
	} {
		for _, replies := range c.replies {
			replies = slices.Clone(replies)
			replies[0].Role, replies[1].Role = "assistant", "assistant"
			got, err := renderings(t, c.template, llm.Message{Role: "user", Content: "1"}, replies[0],
				llm.Message{Role: "user", Content: "3"}, replies[1])
			if err != nil || strings.Join(got, " ") != c.want {
				t.Errorf("%q: error %v\n got %q\nwant %q", replies, err, strings.Join(got, " "), c.want)
			}
		}
	}
}

func reasoned(question, reasoning, answer string) map[string]any {
	return map[string]any{"messages": []map[string]string{
		{"role": "user", "content": question}, {"role": "assistant", "content": answer, "reasoning_content": reasoning},
		{"role": "user", "content": "9"},
	}}
}

func TestReasoningIsScoredOrRefused(t *testing.T) {
	settings := evalstest.Settings(t, model(t, false, "tokenizer.chat_template", lastShown), "quant:Q8_0")
	settings.Data = evalstest.Rows(t, reasoned("1", "234", "56"))
	if got := strings.ReplaceAll(scored(evalstest.KLD(t, settings)), "?", ""); got != "23456$" {
		t.Errorf("scored %q", got)
	}
	settings.Ref = model(t, false, "tokenizer.chat_template", fmt.Sprintf(neverShown, `'</think>'`))
	evalstest.Refused(t, settings, "rows.jsonl", "row 1", "message 2 has reasoning")
}

func TestNoReplyIsScoredWithoutItsPrompt(t *testing.T) {
	// Here a turn is a token for each digit, and its end.
	const bare = `{% for m in messages %}{{ m.content }}<|im_end|>{% endfor %}`
	settings := evalstest.Settings(t, model(t, false, "tokenizer.chat_template", bare), "quant:Q8_0")
	settings.Context = 8
	settings.Data = evalstest.Rows(t, chat("11", "0123456789", "1", "23"), chat("111111111", "45"),
		chat("1", "67", "1"))
	folder := evalstest.KLD(t, settings)
	if got := scored(folder); got != "01234 67$" {
		t.Errorf("scored %q", got)
	}
	evalstest.Warned(t, folder, "cuts 2 chats short, so 12 of the replies' 20 tokens are left out: --ctx 19 ")

	settings.Context = 19
	if got := scored(evalstest.KLD(t, settings)); got != "0123456789$23$ 45$ 67$" {
		t.Errorf("in the window that was named, scored %q", got)
	}
	settings.Context, settings.Data = 8, evalstest.Rows(t, chat("111111111", "45"))
	evalstest.Refused(t, settings, "no reply in its chats begins within a window of 8 tokens", "--ctx 13")
}

func TestATemplatesOwnTextIsNoOverlap(t *testing.T) {
	ref := modeltest.GGUF(t, "qwen3_moe")
	ref.Metadata["tokenizer.chat_template"] = `You are a careful assistant, ` +
		`and answer in few words and in plain English. ` +
		`{% for m in messages %}<|im_start|>This is the turn of the {{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}`
	settings := evalstest.Settings(t, ref.Write(), "prune:75%")
	chats := func(first int, answered bool) []task.Source {
		var rows []map[string]any
		for number := first; number < first+4; number++ {
			question, answer := fmt.Sprint(number*7919), "yes"
			if answered {
				question, answer = strings.Repeat(question, 5), fmt.Sprint(number)
			}
			rows = append(rows, chat(question, answer))
		}
		return evalstest.Rows(t, rows...)
	}
	overlap := func(calibration, data []task.Source) string {
		settings.Calibration.Data, settings.Data = calibration, data
		comparison, err := evals.KLD(t.Context(), settings)
		evalstest.Must(t, err)
		evalstest.Must(t, comparison.Close())
		for _, warning := range comparison.Record.Warnings {
			if share, _, found := strings.Cut(warning, " of the data is the same"); found {
				return share
			}
		}
		return "none"
	}
	for _, long := range []bool{false, true} {
		for first, want := range map[int]string{100: "100 %", 102: "50 %", 104: "none"} {
			if got := overlap(chats(100, long), chats(first, long)); got != want {
				t.Errorf("chats from %d, long %v: the overlap is %s, want %s", first, long, got, want)
			}
		}
	}
}
