package engine

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/moeval/moeval/engine/llm"
)

// showAdvice lists the temperature, top-p, top-k, min-p and penalty, and then what is unused.
func showAdvice(t *testing.T, a llm.Advice) string {
	text, err := json.Marshal([]any{a.Temperature, a.TopP, a.TopK, a.MinP, a.RepetitionPenalty})
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(string(text), a.Unused)
}

func TestAdviceOfAFolder(t *testing.T) {
	for config, want := range map[string]string{
		`{"eos_token_id": [1, 2], "transformers_version": "5"}`:               "[null,null,null,null,null][]",
		`{"do_sample": true, "temperature": 0.6, "top_p": 0.95, "top_k": 20}`: "[0.6,0.95,20,null,null][]",
		`{"do_sample": true}`:                                      "[1,1,null,null,null][]",
		`{"temperature": 0.9, "top_k": -1, "top_p": null}`:         "[0.9,1,0,null,null][]",
		`{"do_sample": false, "temperature": 0.6, "top_p": 0.9}`:   "[0,0.9,null,null,null][]",
		`{"repetition_penalty": 1.05}`:                             "[null,null,null,null,1.05][]",
		`{"min_p": 0.05, "presence_penalty": 1.5, "typical_p": 1}`: "[1,1,null,0.05,null][presence_penalty]",

		`{"temperature": "hot", "top_p": 7, "top_k": 2.5}`: "[null,null,null,null,null][temperature top_k top_p]",
	} {
		var members map[string]json.RawMessage
		if err := json.Unmarshal([]byte(config), &members); err != nil {
			t.Fatal(err)
		}
		if got := showAdvice(t, adviceOfFolder(members)); got != want {
			t.Errorf("%s: got %s, want %s", config, got, want)
		}
	}
}

func TestAdviceOfAGGUFFile(t *testing.T) {
	got := showAdvice(t, adviceOfGGUF(map[string]any{
		"general.sampling.temp": float64(float32(0.6)), "general.sampling.top_k": int64(20), "general.name": "a",
		"general.sampling.penalty_repeat": float64(float32(1.1)), "general.sampling.mirostat": int64(2),
	}))
	if want := "[0.6,1,20,null,1.1][mirostat]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
