package generate

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/internal/budget"
)

// budgetFor is the least memory with which a request is sure to finish.
func budgetFor(t *testing.T, models *llm.Group, r llm.Request) Options {
	t.Helper()
	err := New(models.Models[0], models.Tokenizer, Options{Threads: 2, Memory: 1000}).Check([]llm.Request{r})
	refusal, tooLittle := errors.AsType[*budget.Error](err)
	if !tooLittle {
		t.Fatalf("with 1,000 bytes: %v", err)
	}
	return Options{Threads: 2, Memory: refusal.Needed + 4096}
}

func TestElasticRequests(t *testing.T) {
	models := open(t, modeltest.Oracle(t, "qwen3_moe", "ref"))
	models.Models[0].StopTokens = nil
	long := request(t, models, llm.Prompt{Text: "one two"}, 900)
	long.Sampling = llm.Sampling{Temperature: 1, RepetitionPenalty: 1.1}
	short := long
	short.MaxTokens = 20
	want, tight := write(t, models, ample, long, short), budgetFor(t, models, long)
	engine := New(models.Models[0], models.Tokenizer, tight)

	// The longer response outgrows the first plan, and is no other for that.
	long.Elastic = true
	if p, err := engine.planStage([]llm.Request{long, short}, 0); err != nil || p.longest >= 900 {
		t.Fatalf("the first plan is %+v: %v", p, err)
	}
	if !reflect.DeepEqual(write(t, models, tight, long, short), want) {
		t.Error("the responses depend on the budget")
	}

	// One that outgrows the memory is an error, never a shorter response, and the others are finished first.
	long.MaxTokens = 131072
	var finished []int
	err := engine.Generate(t.Context(), []llm.Request{long, short}, nil, func(index int, _ llm.Response) error {
		finished = append(finished, index)
		return nil
	})
	if !errors.As(err, new(*budget.Error)) || !strings.Contains(err.Error(), "has not ended 1 of") ||
		!reflect.DeepEqual(finished, []int{1}) {
		t.Errorf("finished %v: %v", finished, err)
	}
	if err := engine.Check([]llm.Request{long}); err != nil {
		t.Errorf("an elastic request is refused in advance: %v", err)
	}
	long.Elastic = false
	if err := engine.Check([]llm.Request{long}); err == nil {
		t.Error("a limit that was asked for is not checked in advance")
	}
}

func TestStopTextsWaitForTheThinking(t *testing.T) {
	models := open(t, "demo")
	e := New(models.Models[0], models.Tokenizer, ample)
	for _, c := range []struct {
		written, want string
		opened        bool
	}{
		{"<think>Q: a</think>\nb Q: c", "<think>Q: a</think>\nb ", false},
		{"a Q: b</think>c Q: d", "a Q: b</think>c ", true},
		{"a Q: b Q: c", "a Q: b Q: c", true},
		{"a Q: b", "a ", false},
	} {
		tokens, err := models.Tokenizer.Encode(c.written)
		if err != nil {
			t.Fatal(err)
		}
		r := newWriter(0, &llm.Request{MaxTokens: len(tokens), Stop: []string{"Q:"}, OpensThinking: c.opened})
		for _, token := range tokens {
			if r.accept(token, e) {
				break
			}
		}
		if got := r.response(models.Tokenizer); got.Text != c.want || got.Truncated != (c.want == c.written) {
			t.Errorf("%q: got %+v", c.written, got)
		}
	}
}
