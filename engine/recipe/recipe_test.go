package recipe

import (
	"fmt"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/kernels/formats"
)

func planOf(text string) (Plan, error) {
	tensors := map[string]*container.Tensor{}
	for name, shape := range map[string][]int{
		"token_embd.weight": {9, 256}, "blk.0.attn_norm.weight": {256}, "blk.0.ffn_gate_inp.weight": {4, 256},
		"blk.0.attn_output.weight": {256, 96}, "blk.0.ffn_up_exps.weight": {4, 8, 256}, "blk.0.odd.weight": {4, 48},
		"blk.0.ffn_up_exps.bias": {4, 256}, "blk.0.gate.weight": {1, 256},
	} {
		tensors[name] = &container.Tensor{Name: name, Shape: shape, Type: "BF16", Format: formats.BF16, Bytes: 1}
	}
	recipe, err := Parse(text)
	if err != nil {
		return Plan{}, err
	}
	return recipe.Plan(tensors)
}

func TestTheFirstMatchDecides(t *testing.T) {
	plan, err := planOf("_norm=bf16 odd=Q4_K\r\nFFN_=q3_k\toutput.weight=Q5_K blk=q8_0\n")
	const want = "{map[blk.0.attn_output.weight:Q5_1 blk.0.ffn_up_exps.weight:Q3_K blk.0.odd.weight:F16] " +
		"[token_embd.weight] [blk.0.attn_output.weight blk.0.odd.weight]}"
	if got := fmt.Sprint(plan); err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestWrongRecipesAreRefused(t *testing.T) {
	for text, phrase := range map[string]string{
		" ": "is empty", "# note": "no comments", "ffn=q4_k_m": "no type", "ffn(=q4_0": "cannot be used",
		"ffn=q4_0 attn_q=q4_0": "`attn_q` matches no tensor", "^output=q8_0": "head is its embedding",
		"gate_inp=q8_0": "never quantised", "ffn=iq2_xs": "cannot round", "odd=q8_0": "rows of 48",
	} {
		if _, err := planOf(text); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q: got %v, want an error with %q", text, err, phrase)
		}
	}
}
