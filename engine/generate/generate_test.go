package generate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/internal/budget"
)

func open(t testing.TB, ref string, coders ...string) *llm.Group {
	t.Helper()
	models, err := engine.Open(t.Context(), ref, coders, llm.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = models.Close() })
	return models
}

func request(t testing.TB, models *llm.Group, prompt llm.Prompt, maxTokens int) llm.Request {
	t.Helper()
	tokens, err := models.Tokenizer.EncodePrompt(prompt)
	if err != nil {
		t.Fatal(err)
	}
	return llm.Request{Prompt: prompt, Tokens: tokens, MaxTokens: maxTokens}
}

var ample = Options{Threads: 2, Memory: 8 << 30}

// write generates with the last of the models.
func write(t testing.TB, models *llm.Group, options Options, requests ...llm.Request) []llm.Response {
	t.Helper()
	responses := make([]llm.Response, len(requests))
	err := New(models.Models[len(models.Models)-1], models.Tokenizer, options).Generate(t.Context(), requests, nil,
		func(index int, response llm.Response) error {
			responses[index] = response
			return nil
		})
	if err != nil {
		t.Fatal(err)
	}
	return responses
}

// recorded is a file from tools/greedy_expected.py.
type recorded struct {
	Prompts   []string
	MaxTokens int `json:"max_tokens"`
	Models    map[string][]struct {
		PromptTokens int `json:"prompt_tokens"`
		Tokens       []int32
	}
}

func readRecorded(t *testing.T, name string) (r recorded) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err = errors.Join(err, json.Unmarshal(text, &r)); err != nil || len(r.Models) == 0 {
		t.Fatalf("%s has no models: %v", name, err)
	}
	return r
}

func (r recorded) check(t *testing.T, name string, models *llm.Group, prompt func(string) llm.Prompt) {
	var requests []llm.Request
	for _, text := range r.Prompts {
		requests = append(requests, request(t, models, prompt(text), r.MaxTokens))
	}
	options := ample
	options.Exact = true
	for index, got := range write(t, models, options, requests...) {
		want := r.Models[name][index]
		if got.PromptTokens != want.PromptTokens ||
			!slices.Equal(got.Tokens, want.Tokens) {
			t.Errorf("prompt %d of %d tokens gave\n%v; transformers, from %d tokens, gave\n%v", index, got.PromptTokens,
				got.Tokens, want.PromptTokens, want.Tokens)
		}
	}
}

func TestGreedyEqualsTransformers(t *testing.T) {
	expected := readRecorded(t, "oracle.json")
	for name := range expected.Models {
		t.Run(name, func(t *testing.T) {
			expected.check(t, name, open(t, modeltest.Oracle(t, name, "ref")), func(text string) llm.Prompt {
				return llm.Prompt{Text: text}
			})
		})
	}
}

// One of each kind of state: windows, recurrences, latents, both indexers and n-grams.
var stateful = []string{"gpt_oss", "qwen4_exp_text", "deepseek_v3", "kimi_k31"}

func sampled(t *testing.T, models *llm.Group) (requests []llm.Request) {
	for index := range 5 {
		// The prompts end a little before a page does.
		r := request(t, models, llm.Prompt{Text: strings.Repeat(fmt.Sprint("x", index, " "), 250)}, 40+5*index)
		r.Tokens, r.Seed, r.Sampling = r.Tokens[:245-3*index], uint64(index), llm.Sampling{Temperature: 1, TopP: 0.95}
		requests = append(requests, r)
	}
	return requests
}

func TestResponsesDependOnlyOnTheirRequest(t *testing.T) {
	for _, name := range stateful {
		t.Run(name, func(t *testing.T) {
			models := open(t, modeltest.Oracle(t, name, "ref"), "quant:Q4_0")
			requests := sampled(t, models)
			together := write(t, models, ample, requests...)
			alone := write(t, models, Options{Threads: 3, Memory: 1 << 30},
				requests[3])
			if !reflect.DeepEqual(alone[0], together[3]) {
				t.Errorf("alone it wrote %v, and together %v", alone[0].Tokens, together[3].Tokens)
			}
			other := requests[3]
			other.Seed = 99
			if slices.Equal(write(t, models, ample, other)[0].Tokens, together[3].Tokens) {
				t.Error("another seed gave the same response")
			}

			// All are set aside in mid-response, as when memory runs short, and must carry on as before.
			e := New(models.Models[1], models.Tokenizer, ample)
			p, err := e.planStage(requests, 0)
			if err != nil {
				t.Fatal(err)
			}
			roomy, interrupted, carriedOn := p.cacheBytes, false, make([]llm.Response, len(requests))
			progress := func(tokens int) {
				p.cacheBytes = roomy
				if tokens >= 100 && !interrupted {
					p.cacheBytes, interrupted = 1, true
				}
			}
			err = newScheduler(e, requests).follow(t.Context(), p, progress,
				func(index int, response llm.Response) error {
					carriedOn[index] = response
					return nil
				})
			if err != nil || !interrupted || !reflect.DeepEqual(carriedOn, together) {
				t.Errorf("set aside (%v), the responses changed: %v", interrupted, err)
			}
		})
	}
}

func TestKeepingWeightsPackedChangesNoResponse(t *testing.T) {
	for _, name := range stateful {
		t.Run(name, func(t *testing.T) {
			models := open(t, modeltest.Oracle(t, name, "ref"), "quant:Q4_0")
			e, requests := New(models.Models[1], models.Tokenizer, ample), sampled(t, models)[:2]
			p, err := e.planStage(requests, 0)
			if err != nil {
				t.Fatal(err)
			}
			all := p.packed
			var want []llm.Response
			// The last list ends between an expert's gate and its up projection.
			firstExpert := slices.IndexFunc(all, func(matrix *device.Matrix) bool {
				return matrix.Role == device.Expert
			})
			if firstExpert < 0 {
				t.Fatal("with ample memory, no expert is kept")
			}
			for _, p.packed = range [][]*device.Matrix{nil, all, all[:firstExpert+1]} {
				got := make([]llm.Response, len(requests))
				err := newScheduler(e, requests).follow(t.Context(), p, nil,
					func(index int, response llm.Response) error {
						got[index] = response
						return nil
					})
				if want == nil {
					want = got
				}
				if err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("with %d of %d matrices kept, the responses changed: %v", len(p.packed), len(all), err)
				}
			}
			if _, bytes := choosePacked(ample.Rehearsal(), e.model.Network, 10_000); bytes == 0 || bytes > 10_000 {
				t.Errorf("a budget of 10,000 bytes kept %d", bytes)
			}
		})
	}
}

func TestBudget(t *testing.T) {
	models := open(t, modeltest.Oracle(t, "qwen3_next", "ref"))
	requests := sampled(t, models)
	err := New(models.Models[0], models.Tokenizer, Options{Threads: 2, Memory: 1000}).Check(requests)
	refusal, ok := errors.AsType[*budget.Error](err)
	if !ok {
		t.Fatal("1,000 bytes were enough")
	}
	tight := write(t, models, Options{Threads: 2, Memory: refusal.Needed + 4096}, requests...)
	if !reflect.DeepEqual(tight, write(t, models, ample, requests...)) {
		t.Error("the responses depend on the budget")
	}
}

func TestEndings(t *testing.T) {
	models := open(t, "demo")
	r := request(t, models, llm.Prompt{Text: "def add(a, b):\n"}, 30)
	models.Models[0].StopTokens = nil
	whole := write(t, models, ample, r)[0]
	if !whole.Truncated || whole.CompletionTokens != 30 || whole.Text != models.Tokenizer.DecodePlain(whole.Tokens) {
		t.Fatalf("with nothing to stop it: %+v", whole)
	}

	// A text that straddles two tokens; and one within the first token, which does not count there.
	first, cut := len(models.Tokenizer.Piece(whole.Tokens[0])), len(models.Tokenizer.Decode(whole.Tokens[:6]))-1
	for _, stop := range []string{whole.Text[cut : cut+2], whole.Text[:1]} {
		r.Stop = []string{"never written", stop}
		want, _, found := strings.Cut(whole.Text[first:], stop)
		if got := write(t, models, ample, r)[0]; got.Text != whole.Text[:first]+want || got.Truncated == found {
			t.Errorf("stopping %q at %q gave %+v", whole.Text, stop, got)
		}
	}

	r.Stop, models.Models[0].StopTokens = nil, whole.Tokens[9:10]
	end := slices.Index(whole.Tokens, whole.Tokens[9])
	got := write(t, models, ample, r)[0]
	if got.Truncated || !slices.Equal(got.Tokens, whole.Tokens[:end+1]) ||
		got.Text != models.Tokenizer.DecodePlain(whole.Tokens[:end]) {
		t.Errorf("a token that ends the turn gave %+v", got)
	}
}

func TestFaultsStopIt(t *testing.T) {
	model := modeltest.Folder(t, "qwen2")
	const name = "model.layers.2.mlp.up_proj.weight"
	values := model.Values(name)
	values[5] = float32(math.NaN())
	model.SetValues(name, values)
	damaged, sound := open(t, model.Write()), open(t, "demo")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, c := range map[string]struct {
		ctx    context.Context
		models *llm.Group
	}{name: {t.Context(), damaged}, "disk full": {t.Context(), sound}, "canceled": {cancelled, sound}} {
		requests := []llm.Request{request(t, c.models, llm.Prompt{Text: "12"}, 3)}
		err := New(c.models.Models[0], c.models.Tokenizer, ample).Generate(c.ctx, requests, nil,
			func(int, llm.Response) error { return errors.New("disk full") })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
