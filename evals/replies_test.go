package evals_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
)

const threePrompts = `{"prompt": "What is 6 times 7?", "text": "Not this."}
{"prompt": [{"role": "user", "content": "Name a bird."}]}
{"messages": [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "Not this."}]}
`

// replying has the demo model reply to three prompts.
func replying(t *testing.T, coders ...string) task.Settings {
	settings := evalstest.Settings(t, "demo", coders...)
	settings.Data = []task.Source{{Path: evalstest.File(t, "prompts.jsonl", threePrompts)}}
	settings.Mode, settings.MaxTokens, settings.Threads = task.Generate, 6, 1
	return settings
}

func openDemo(t *testing.T) *llm.Group {
	models, err := engine.Open(t.Context(), "demo", nil, llm.Options{})
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, models.Close()) })
	return models
}

func TestExactlyTheRefsRepliesAreScored(t *testing.T) {
	folder, tokenizer := evalstest.KLD(t, replying(t, "quant:Q4_0")), openDemo(t).Tokenizer
	evalstest.Warned(t, folder, "the ref's own replies to 3 prompts", "up to 6 tokens")
	evalstest.Warned(t, folder, "last reply of 1 chat anew")
	if block := folder.Document.KLD; block.Mode != "generate" || block.Replies.Prompts != 3 || block.MeanKLD == 0 {
		t.Errorf("got %+v", block)
	}
	for index, prompt := range []string{"What is 6 times 7?", "Name a bird.", "Why?"} {
		before, err := tokenizer.Encode("<|im_start|>user\n" + prompt + "<|im_end|>\n<|im_start|>assistant\n")
		evalstest.Must(t, err)
		ids, sample := sequences(folder)[index], folder.Samples[index]
		if sample.Prompt != prompt || *sample.PromptTokens != len(before) ||
			*sample.Response != tokenizer.DecodePlain(ids) || *sample.CompletionTokens != len(ids) {
			t.Errorf("after %q, %q is scored of %+v", prompt, tokenizer.Decode(ids), sample)
		}
	}
}

func TestTheRefsRepliesDependOnNoCoderShardOrCache(t *testing.T) {
	settings := replying(t, "quant:Q4_0")
	alone := evalstest.KLD(t, settings)

	// A coder's server with a short context would have the prompts of a benchmark cut.
	short := servertest.Serving("vllm", openDemo(t), 0)
	short.Context = 40
	served := settings
	served.Coders = []string{servertest.Start(t, short).URL}
	if got := evalstest.KLD(t, served).Samples; asText(got) != asText(alone.Samples) {
		t.Errorf("beside a server the ref wrote %s, and alone %s", asText(got), asText(alone.Samples))
	}

	settings.RefCache = &stream.RefCache{Dir: filepath.Join(t.TempDir(), "cache"), Layers: true}
	var parts task.Parts
	for index := range 2 {
		cut := settings
		cut.Shard = task.Shard{Index: index, Count: 2}
		comparison, err := evals.KLD(t.Context(), cut)
		evalstest.Must(t, err)
		part, err := comparison.RunShard(t.Context(), task.Storage{})
		evalstest.Must(t, errors.Join(err, comparison.Close()))
		parts = append(parts, *part)
	}
	merged, err := evals.Merge(parts)
	evalstest.Must(t, err)
	evalstest.Identical(t, "merged", merged[0], alone)

	settings.Coders = []string{"quant:Q8_0", "quant:Q4_0"}
	two, told := attempt(t, evals.KLD, settings, "", nil)
	evalstest.Contains(t, told, "the ref's responses are read from")
	evalstest.Identical(t, "from the cache, beside another coder", two[1], alone)

	settings.Coders, settings.RefCache, settings.Seed = []string{"quant:Q5_0"}, nil, 1
	var inputs compare.Inputs
	for index, folder := range []results.Folder{alone, two[0], evalstest.KLD(t, settings)} {
		evalstest.Must(t, inputs.Add(folder, fmt.Sprint(index)))
	}
	groups := inputs.Compare().Groups
	if len(groups) != 2 || groups[0].RankedBy != compare.MeanKLD || groups[0].Entries[0].Model != "quant:Q8_0" {
		t.Fatalf("got %+v", groups)
	}
	evalstest.Contains(t, groups[1].Apart[0], "other replies of the ref", "seed 1")
}

func asText(samples []results.Sample) (text string) {
	for _, sample := range samples {
		text += fmt.Sprintf("%d %q ", *sample.PromptTokens, *sample.Response)
	}
	return text
}
