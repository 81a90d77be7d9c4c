package engine_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/kernels"
)

// variant is a recipe of tools/oracle_variants.py, which describes it.
type variant struct {
	Base, View string
	Config     map[string]any
	Unset      []string
	Copy       []struct {
		To, From string
		Shape    []int
		Offset   int
	}
	Drop      []string
	Repeat    int
	CoderOnly bool `json:"coder_only"`

	Expected json.RawMessage
	Ranks    []int32
}

func readVariants(t *testing.T) (variants map[string]variant) {
	evalstest.Must(t, json.Unmarshal(evalstest.Read(t, "testdata/variants.json"), &variants))
	return variants
}

func (v variant) model(t *testing.T, role string) *modeltest.Model {
	model := modeltest.LoadFolder(t, modeltest.Oracle(t, v.Base, role))
	if role == "ref" && v.CoderOnly {
		return model
	}
	for _, key := range v.Unset {
		delete(model.Config, key)
	}
	maps.Copy(model.Config, v.Config)
	for _, part := range v.Copy {
		size := 1
		for _, extent := range part.Shape {
			size *= extent
		}
		values := model.Values(part.From)[part.Offset:][:size]
		model.DeleteUnder(part.To)
		model.Add(part.To, part.Shape, values)
	}
	for _, prefix := range v.Drop {
		model.DeleteUnder(prefix)
	}
	return model
}

func TestVariantsMatchPyTorch(t *testing.T) {
	for name, v := range readVariants(t) {
		t.Run(name, func(t *testing.T) {
			settings := evalstest.Settings(t, v.model(t, "ref").Write(), v.View)
			if v.View == "" {
				settings.Coders[0] = v.model(t, "coder").Write()
			}
			if v.Repeat > 0 {
				settings.Data = evalstest.Rows(t, strings.Repeat(strings.Join(evalstest.Texts(t), ""), v.Repeat))
			}
			folder := evalstest.KLD(t, settings)
			evalstest.Matches(t, folder.Document.KLD, v.Expected, evalstest.Tiny)
			for index, rank := range v.Ranks {
				// Among 512 logits, two neighbours can be closer than float32 tells apart.
				if got := folder.Tokens[index].Rank; got < rank-1 || got > rank+1 {
					t.Errorf("token %d has rank %d, want %d", index, got, rank)
				}
			}
			if v.Repeat > 0 {
				settings.Threads = 5
				evalstest.Identical(t, "5 threads", evalstest.KLD(t, settings), folder)
			}
		})
	}
}

// Rounding activations to 8 bits adds an error of about a sixteenth of that of 4-bit weights, so it must move
// the divergence, but only a little.
func TestFastIsNearPyTorch(t *testing.T) {
	v := readVariants(t)["quant_dense"]
	var want struct {
		KLD float64 `json:"mean_kld"`
	}
	evalstest.Must(t, json.Unmarshal(v.Expected, &want))
	settings := evalstest.Settings(t, modeltest.Oracle(t, v.Base, "ref"), v.View)
	settings.Precision = task.Fast
	kernels.Each(func(tier kernels.Tier) {
		gap := evalstest.KLD(t, settings).Document.KLD.MeanKLD/want.KLD - 1
		if max(gap, -gap) > 0.03 || max(gap, -gap) < 1e-5 {
			t.Errorf("%s: the mean KLD is %+.4f %% from PyTorch's", tier, 100*gap)
		}
	})
}

// interleave reorders the rows of heads of 16 as llama.cpp's converter does.
func interleave(model *modeltest.Model, name string) {
	var rows []int
	for head := 0; head < model.Tensor(name).Shape[0]; head += 16 {
		for pair := range 8 {
			rows = append(rows, head+pair, head+8+pair)
		}
	}
	model.Pick(name, rows)
}

func addBiases(t *testing.T, twin, folder *modeltest.Model) {
	const query = "model.layers.0.self_attn.q_proj.weight"
	original := modeltest.Folder(t, "llama")
	interleave(original, query)
	if !bytes.Equal(original.Tensor(query).Data, twin.Tensor("blk.0.attn_q.weight").Data) {
		t.Fatal("the test reorders rows unlike the converter")
	}
	for layer := range 4 {
		for from, to := range map[string]string{
			"self_attn.q": "attn_q", "self_attn.k": "attn_k", "self_attn.v": "attn_v", "self_attn.o": "attn_output",
			"mlp.gate": "ffn_gate", "mlp.up": "ffn_up", "mlp.down": "ffn_down",
		} {
			values := folder.Values(fmt.Sprintf("model.layers.%d.%s_proj.bias", layer, from))
			bias := twin.Add(fmt.Sprintf("blk.%d.%s.bias", layer, to), []int{len(values)}, values)
			if to == "attn_q" || to == "attn_k" {
				interleave(twin, bias.Name)
			}
		}
	}
}

func TestVariantsAsGGUF(t *testing.T) {
	variants := readVariants(t)
	for name, metadata := range map[string]map[string]any{
		"llama_biases": {},
		"linear_rope": {"qwen2.rope.freq_base": float32(5e3), "qwen2.rope.scaling.type": "linear",
			"qwen2.rope.scaling.factor": float32(3)},
		"linear_rope_old_keys": {"qwen2.rope.freq_base": float32(5e3), "qwen2.rope.scale_linear": float32(3)},
		"yarn": {
			"qwen2.rope.freq_base": float32(5e3), "qwen2.rope.scaling.type": "yarn",
			"qwen2.rope.scaling.factor":                  float32(4),
			"qwen2.rope.scaling.original_context_length": uint32(1024),
		},
		// llama.cpp multiplies YaRN's own magnitude by attn_factor, and the variant replaces it by 0.9.
		"yarn_tuned": {
			"qwen2.rope.freq_base": float32(5000), "qwen2.rope.scaling.type": "yarn",
			"qwen2.rope.scaling.factor": float32(4), "qwen2.rope.scaling.original_context_length": uint32(1024),
			"qwen2.rope.scaling.yarn_beta_fast": float32(8), "qwen2.rope.scaling.yarn_beta_slow": float32(2),
			"qwen2.rope.scaling.yarn_truncate": false,
			"qwen2.rope.scaling.attn_factor":   float32(0.9 / (1 + 0.1*math.Log(4))),
		},
		"olmoe_clip_qkv": {"olmoe.attention.clamp_kqv": float32(0.8)},
		"smollm3":        {"general.architecture": "smollm3", "smollm3.rope.freq_base": float32(2e6)},
	} {
		t.Run(name, func(t *testing.T) {
			folder, twin := variants[name].model(t, "ref"), modeltest.GGUF(t, variants[name].Base)
			switch name {
			case "llama_biases":
				addBiases(t, twin, folder)
			case "smollm3":
				twin.Delete("rope_freqs.weight")
				for key, value := range maps.Clone(twin.Metadata) {
					if own, ok := strings.CutPrefix(key, "llama."); ok {
						delete(twin.Metadata, key)
						twin.Metadata["smollm3."+own] = value
					}
				}
			}
			maps.Copy(twin.Metadata, metadata)
			evalstest.Close(t, evalstest.KLD(t, evalstest.Settings(t, folder.Write(), twin.Write())), evalstest.TwinKLD)
		})
	}
}

func TestForgottenPermutationShowsInTheFirstLayer(t *testing.T) {
	folder, twin := modeltest.Folder(t, "llama"), modeltest.GGUF(t, "llama")
	for layer := range 4 {
		for _, name := range []string{"q", "k"} {
			twin.Tensor(fmt.Sprintf("blk.%d.attn_%s.weight", layer, name)).Data =
				folder.Tensor(fmt.Sprintf("model.layers.%d.self_attn.%s_proj.weight", layer, name)).Data
		}
	}
	first := evalstest.KLD(t, evalstest.Settings(t, folder.Write(), twin.Write())).Document.KLD.Layers[0]
	if first.StateCos > 0.95 {
		t.Errorf("layer 0 has a state cosine of %v", first.StateCos)
	}
}
