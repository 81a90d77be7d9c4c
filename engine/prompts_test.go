package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
)

func openGroup(t *testing.T, ref string, coders ...string) *llm.Group {
	t.Helper()
	l, err := engine.Open(t.Context(), ref, coders, llm.Options{})
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, l.Close()) })
	return l
}

// withFiles returns the Llama oracle, whose ids 1 and 2 are <|im_start|> and <|im_end|>, with some files
// replaced, or removed if empty.
func withFiles(t *testing.T, files map[string]string) string {
	folder := modeltest.Folder(t, "llama").Write()
	for name, content := range files {
		path := filepath.Join(folder, name)
		if content == "" {
			evalstest.Must(t, os.Remove(path))
		} else {
			evalstest.Must(t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	return folder
}

func TestStopTokens(t *testing.T) {
	type files = map[string]string
	const generation, tokenizer, template = "generation_config.json", "tokenizer_config.json", "chat_template.jinja"
	const endOfText, zero = `{"eos_token": "<|endoftext|>"}`, `{"eos_token_id": 0}`
	gguf := func(metadata map[string]any) string {
		model := modeltest.GGUF(t, "llama")
		for key, value := range metadata {
			model.Metadata["tokenizer.ggml."+key] = value
		}
		return model.Write()
	}
	for name, c := range map[string]struct {
		path string
		want []int32
	}{
		"a list":         {withFiles(t, files{generation: `{"eos_token_id": [9, 2, 7]}`}), []int32{2, 7, 9}},
		"a stale config": {withFiles(t, files{generation: zero, tokenizer: endOfText, template: ""}), []int32{0}},
		"config.json":    {withFiles(t, files{generation: "", tokenizer: endOfText, template: ""}), []int32{2}},

		"the template's end": {withFiles(t, files{generation: zero, tokenizer: endOfText}), []int32{0, 2}},
		"GGUF's keys": {gguf(map[string]any{"eot_token_id": uint32(7), "eom_token_id": uint32(9)}),
			[]int32{2, 7, 9}},
	} {
		if got := openGroup(t, c.path).Models[0].StopTokens; !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
	listing := withFiles(t, files{generation: `{"eos_token_id": [2, 0]}`})
	for _, model := range openGroup(t, listing, gguf(nil), "quant:Q8_0").Models {
		if !slices.Equal(model.StopTokens, []int32{0, 2}) {
			t.Errorf("beside its folder, %s stops at %v", model.Name, model.StopTokens)
		}
	}
	alone := openGroup(t, gguf(nil)).Models[0].StopTokens
	if got := openGroup(t, gguf(nil), listing).Models[0].StopTokens; !slices.Equal(got, alone) {
		t.Errorf("a coder changes the ref's stop tokens from %v to %v", alone, got)
	}
	_, err := engine.Open(t.Context(), withFiles(t, files{generation: `{"eos_token_id": "x"}`}), nil, llm.Options{})
	evalstest.Contains(t, fmt.Sprint(err), "generation_config.json", "eos_token_id")
}

func TestFolderAndGGUFStopAlike(t *testing.T) {
	for _, pair := range pairsWithGGUF(t) {
		gguf := filepath.Join(pair, "ref.gguf")
		got := openGroup(t, gguf).Models[0].StopTokens
		want := openGroup(t, filepath.Join(pair, "ref")).Models[0].StopTokens
		if len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s stops at %v, and its folder at %v", gguf, got, want)
		}
	}
}

func TestPrompts(t *testing.T) {
	const template = `{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}` +
		`{% if add_generation_prompt %}<|im_start|><think>{{ "\n" }}` +
		`{% if enable_thinking is false %}</think>{% endif %}{% endif %}`
	tokenizer := openGroup(t, withFiles(t, map[string]string{"chat_template.jinja": template})).Tokenizer
	messages := []llm.Message{{Role: "user", Content: "Is <think> a tag?"}}
	for _, c := range []struct {
		prompt      llm.Prompt
		text, plain string
		opens       bool
	}{
		{llm.Prompt{Messages: messages}, "<|im_start|>Is <think> a tag?<|im_end|><|im_start|><think>\n",
			"Is <think> a tag?<think>\n", true},
		{llm.Prompt{Messages: messages, Thinking: new(false)},
			"<|im_start|>Is <think> a tag?<|im_end|><|im_start|><think>\n</think>",
			"Is <think> a tag?<think>\n</think>", false},
		{llm.Prompt{Text: "Is <think> a tag?"}, "Is <think> a tag?", "Is <think> a tag?", false},
	} {
		ids, err := tokenizer.EncodePrompt(c.prompt)
		evalstest.Must(t, err)
		text, plain := tokenizer.Decode(ids), tokenizer.DecodePlain(ids)
		if text != c.text || plain != c.plain || tokenizer.OpensThinking(c.prompt) != c.opens {
			t.Errorf("%+v: got %q and %q", c.prompt, text, plain)
		}
	}
}

func TestPromptHasOneBOS(t *testing.T) {
	model := modeltest.GGUF(t, "llama")
	model.Metadata["tokenizer.ggml.add_bos_token"], model.Metadata["tokenizer.ggml.bos_token_id"] = true, uint32(0)
	for _, template := range []string{"{{ bos_token }}", ""} {
		model.Metadata["tokenizer.chat_template"] = template + "{{ messages[0].content }}"
		tokenizer := openGroup(t, model.Write()).Tokenizer
		for _, text := range []string{"Hi", "<|endoftext|>Hi"} {
			messages := []llm.Message{{Role: "user", Content: text}}
			for _, prompt := range []llm.Prompt{{Text: text}, {Messages: messages}} {
				ids, err := tokenizer.EncodePrompt(prompt)
				if err != nil || tokenizer.Decode(ids) != "<|endoftext|>Hi" {
					t.Errorf("%q, %+v: got %v, %v", template, prompt, ids, err)
				}
			}
		}
	}
}

func TestGroupsWithServers(t *testing.T) {
	folder := modeltest.Oracle(t, "llama", "ref")
	local := openGroup(t, folder)
	config := servertest.Serving("vllm", local, 0)
	config.Context = 100
	vllm, plain := servertest.Start(t, config).URL, servertest.Start(t, servertest.Config{}).URL

	l := openGroup(t, plain, vllm, folder, modeltest.Oracle(t, "llama", "coder"))
	for index, model := range l.Models {
		served := index < 2
		if (model.Server != nil) != served || (model.Network == nil) != served || index > 0 && model.Shared != 512 ||
			model.Fingerprint == "" {
			t.Errorf("got %+v", model)
		}
	}
	if l.Context != 100 || l.Tokenizer.Size() != 512 || openGroup(t, plain, vllm).Tokenizer != nil {
		t.Errorf("got a context of %d, or the wrong tokenizer", l.Context)
	}

	chat := []llm.Message{
		{Role: "user", Content: "Hi"}, {Role: "assistant", Content: "Hello."}, {Role: "user", Content: "Hello."},
		{Role: "assistant", Content: "Bye"},
	}
	wantIDs, wantMarks, err := local.Tokenizer.EncodeChat(chat)
	evalstest.Must(t, err)
	ids, marks, err := openGroup(t, vllm, plain).Tokenizer.EncodeChat(chat)
	if err != nil || !slices.Equal(ids, wantIDs) || !slices.Equal(marks, wantMarks) {
		t.Errorf("got %v and %v, want %v and %v; %v", ids, marks, wantIDs, wantMarks, err)
	}

	_, err = engine.Open(t.Context(), vllm, []string{"quant:Q4_0"}, llm.Options{})
	evalstest.Contains(t, fmt.Sprint(err), "quant:Q4_0 is a view", "server")
	_, err = engine.Inspect(t.Context(), vllm, engine.Intent{Threads: 1, Window: 64})
	evalstest.Contains(t, fmt.Sprint(err), "names a server")
}
