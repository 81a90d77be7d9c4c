package label

import (
	"slices"
	"strings"
	"testing"
)

func TestLabelsTellFilesApart(t *testing.T) {
	// Each line is a source, with NAME= before it or not, and then its label.
	for _, lines := range []string{
		`q/Qwen3.5-35B-A3B-Q4_K_M.gguf > Q4_K_M
		q/Qwen3.5-35B-A3B-IQ2_XXS.gguf > IQ2_XXS
		q/Qwen3.5-35B-A3B-UD-Q4_K_XL.gguf > UD-Q4_K_XL
		q/Q8_0/Qwen3.5-35B-A3B-Q8_0-00001-of-00002.gguf > Q8_0
		q/Qwen3.5-35B-A3B-REAP50-Q6_K.gguf.part1of2 > REAP50-Q6_K
		q/Qwen3.5-35B-A3B-Q4_K_M-imat.gguf > Q4_K_M-imat
		mix:14GB > mix 14GB
		mix:2GiB-experts-3.5bpw > mix 2GiB + experts 3.5bpw
		quant:Q4_0,experts > quant:Q4_0,experts`,

		`/data/bartowski/Qwen_Qwen3-8B-GGUF/Qwen_Qwen3-8B-Q4_K_M.gguf > bartowski Q4_K_M
		/data/unsloth/Qwen3-8B-Q4_K_M.gguf > unsloth Q4_K_M
		C:\models\mradermacher_Qwen3-8B-i1-GGUF\Qwen3-8B.i1-Q4_K_M.gguf > mradermacher i1-Q4_K_M
		/c/hub/models--ggml-org--Qwen3-8B-GGUF/snapshots/0123abc/Qwen3-8B-f16.gguf > ggml-org f16
		/c/hub/models--Qwen--Qwen3-8B-FP8/snapshots/0123abc > Qwen FP8
		lmstudio-community/Qwen3-8B-GGUF:Q6_K > lmstudio-community Q6_K
		unsloth/Qwen3-8B-GGUF@main:Q8_0/Qwen3-8B-Q8_0-00001-of-00002.gguf > unsloth Q8_0
		hf://unsloth/Qwen3-8B-GGUF/Qwen3-8B-Q2_K.gguf > unsloth Q2_K
		mlx-community/Qwen3-8B-4bit > mlx-community 4bit
		/home/ann/Qwen3-8B-Q5_0.gguf > Q5_0
		mine=out/Qwen3-8B-Q4_K_M.gguf > mine`,

		`a/ggml-model-q4_0.gguf > a q4_0
		b/Llama-3-Q4_0.gguf > b Q4_0`,

		`q/Q4_K_M/model-00001-of-00002.gguf > Q4_K_M
		q/Q6_K/model-00001-of-00002.gguf > Q6_K`,

		`old.gguf > old
		new.gguf > new
		smol/ > smol
		http://10.0.0.1:8000/v1#/srv/big > big
		http://10.0.0.1:8000/v1 > server`,

		`pruned-model-Q4_0.gguf > pruned-Q4_0
		model-Q8_0.gguf > Q8_0`,

		`x/q/model-Q4_0.gguf > model-Q4_0
		y/q/model-Q4_0.gguf > model-Q4_0 (2)`,

		`models/Qwen3-8B-Q4_K_M.gguf > Q4_K_M`,
		`demo > demo`,
	} {
		var models []Model
		var want, got []string
		for line := range strings.Lines(lines) {
			source, text, _ := strings.Cut(strings.TrimSpace(line), " > ")
			model := Model{Source: source}
			if given, rest, named := strings.Cut(source, "="); named {
				model = Model{rest, given}
			}
			models, want = append(models, model), append(want, text)
		}
		for _, own := range All(models) {
			got = append(got, own.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	}
}

func TestOnePublisherIsNotNamed(t *testing.T) {
	got := All([]Model{{Source: "secret/m-Q4_0.gguf"}, {Source: "secret/m-Q8_0.gguf"}})[0]
	if want := (Label{"Q4_0", "Q4_0", ""}); got != want {
		t.Errorf("got %+v", got)
	}
	got = All([]Model{{Source: "a/m-Q4_0.gguf"}, {Source: "b/m-Q8_0.gguf"}})[1]
	if want := (Label{"b Q8_0", "Q8_0", "b"}); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestTitle(t *testing.T) {
	for source, want := range map[string]string{
		"/m/Qwen3-8B-BF16.gguf": "Qwen3-8B", "Qwen/Qwen3-8B": "Qwen3-8B", "unsloth/Qwen3-8B-GGUF:BF16": "Qwen3-8B",
		"bf16.gguf": "bf16", "demo": "demo",
	} {
		if got := Title(source); got != want {
			t.Errorf("%s: got %q", source, got)
		}
	}
}
