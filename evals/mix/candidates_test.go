package mix

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

func (r request) withPins(t *testing.T, texts ...string) request {
	for _, text := range texts {
		pin, err := ParsePin(text)
		evalstest.Must(t, err)
		r.Pins = append(r.Pins, pin)
	}
	return r
}

// checkChoices takes the types that some tensors may get, by their names without "blk." and ".weight".
func (r request) checkChoices(t *testing.T, want map[string]string) {
	t.Helper()
	search, err := r.prepare(t)
	evalstest.Must(t, err)
	got := map[string]string{}
	for _, own := range search.parts[0].units {
		var names []string
		for _, choice := range own.choices {
			names = append(names, choice.Format.Name)
		}
		for _, tensor := range own.tensors {
			got[strings.TrimSuffix(strings.TrimPrefix(tensor.Name, "blk."), ".weight")] = strings.Join(names, " ")
		}
	}
	for name, types := range want {
		if got[name] != types {
			t.Errorf("%s may be %q, want %q", name, got[name], types)
		}
	}
}

func TestTypesFallBackAsInLlamaQuantize(t *testing.T) {
	r := newRequest(t, modeltest.WideLlama(t).Write(), "16bpw")
	r.Types = []string{"q6_k", "Q2_K", "IQ4_XS"}
	r.checkChoices(t, map[string]string{"0.ffn_down": "Q2_K IQ4_XS Q6_K", "0.ffn_up": "Q4_0 IQ4_NL Q8_0"})

	// The rows of this family's attn_k_b are no multiple of 32.
	r = newRequest(t, modeltest.Oracle(t, "kimi_k3", "ref.gguf"), "32bpw")
	r.Types = []string{"Q4_0", "Q4_K"}
	r.checkChoices(t, map[string]string{"3.attn_k_b": "BF16"})
	r.withPins(t, "attn_k_b=q4_0").refused(t, "attn_k_b.weight cannot be Q4_0")
}

func TestAQuantisedRefIsNeverMadeLarger(t *testing.T) {
	model := modeltest.WideLlama(t)
	model.EncodeMatrices("Q8_0")
	model.Encode("blk.0.ffn_down.weight", "MXFP4")
	r := newRequest(t, model.Write(), "16bpw")
	r.Types = []string{"Q3_K", "Q6_K", "F16"}
	r.checkChoices(t, map[string]string{
		"0.ffn_down": "Q3_K MXFP4", "1.ffn_down": "Q3_K Q6_K Q8_0", "1.attn_q": "Q4_0 Q8_0",
	})

	r.Types = nil
	result, _ := r.run(t)
	evalstest.Zero(t, result.Folders[0])
	if !result.RefIsQuantised {
		t.Error("the ref is not said to be quantised")
	}
}

func TestPins(t *testing.T) {
	r := newRequest(t, modeltest.WideLlama(t).Write(), "16bpw")
	r.Types = []string{"Q4_0", "Q5_0"}
	pinned := r.withPins(t, `0\.ffn_down=q6_k`, "DOWN=q2_k", `0\.ffn_gate=q6_k`, `1\.ffn_up=q4_1`)
	pinned.checkChoices(t, map[string]string{
		"0.ffn_down": "Q6_K", "1.ffn_down": "Q2_K", "0.ffn_gate": "Q8_0", "0.ffn_up": "Q8_0",
		"1.ffn_gate": "Q4_1", "1.ffn_up": "Q4_1", "0.attn_q": "Q4_0 Q5_0",
	})
	r.withPins(t, "gate=q8_0", "up=q4_1").checkChoices(t, map[string]string{"0.ffn_gate": "Q8_0", "0.ffn_up": "Q4_1"})
	r.withPins(t, "norm=q8_0").refused(t, "--pin norm=q8_0 matches none")
}

func TestADraftLayerFollowsTheLastOne(t *testing.T) {
	model := modeltest.GGUF(t, "qwen3_5_text")
	model.Metadata["qwen35.block_count"], model.Metadata["qwen35.nextn_predict_layers"] = uint32(5), uint32(1)
	for _, name := range model.Names() {
		if rest, isLast := strings.CutPrefix(name, "blk.3."); isLast {
			model.Add("blk.4."+rest, model.Tensor(name).Shape, model.Values(name))
		}
	}
	model.Add("blk.4.nextn.eh_proj.weight", []int{64, 128}, nil)
	r := newRequest(t, model.Write(), "6bpw")
	r.Types = []string{"Q4_0", "Q8_0"}
	r.withPins(t, `4\.ffn_up=q5_0`, `3\.attn_v=q4_1`).checkChoices(t, map[string]string{
		"4.ffn_gate": "Q5_0", "4.ffn_up": "Q5_0", "3.ffn_gate": "Q4_0 Q8_0", "3.ffn_up": "Q4_0 Q8_0",
		"4.attn_v": "Q4_1", "4.nextn.eh_proj": "Q8_0",
	})

	result, _ := r.run(t)
	types := map[string]string{}
	for _, choice := range result.Mixes[0].Tensors {
		types[choice.Name] = choice.Type
	}
	for name, own := range types {
		for _, pair := range [][2]string{{"blk.3.", "blk.4."}, {"ffn_gate", "ffn_up"}} {
			if other := strings.Replace(name, pair[0], pair[1], 1); types[other] != own {
				t.Errorf("%s is %s, but %s is %s", name, own, other, types[other])
			}
		}
	}
}

func TestTheLeastSizeIsJustEnough(t *testing.T) {
	r := newRequest(t, modeltest.WideLlama(t).Write(), "1kB")
	_, err := r.prepare(t)
	least := regexp.MustCompile(`the least is (\d+) bytes, or (\d+)\.(\d\d)bpw`).FindStringSubmatch(fmt.Sprint(err))
	if least == nil {
		t.Fatalf("got %v", err)
	}
	bytes, _ := strconv.Atoi(least[1])
	hundredths, _ := strconv.Atoi(least[2] + least[3])
	sizes := func(less int) []Size {
		bits := float64(hundredths-less) / 100
		return []Size{sizeOf(t, strconv.Itoa(bytes-less)), sizeOf(t, fmt.Sprintf("%.2fbpw", bits))}
	}
	for r.Sizes = range slices.Chunk(sizes(1), 1) {
		r.refused(t, "is too small", least[0])
	}
	r.Sizes = sizes(0)
	result, _ := r.run(t)
	if got := result.Mixes[0].Bytes; got != int64(bytes-spareHeaderBytes) {
		t.Errorf("the least mix has %d bytes, and the refusal names %d", got, bytes)
	}
}

func TestExpertsHaveTheirOwnBudget(t *testing.T) {
	model := modeltest.GGUF(t, "gpt_oss") // whose experts have biases
	r := newRequest(t, model.Write(), "140kB")
	r.ExpertsSize, r.Types, r.Write = new(sizeOf(t, "1kB")), []string{"Q4_0", "Q5_0", "Q8_0"}, t.TempDir()
	r.refused(t, "--experts-size 1KB is too small")
	r.ExpertsSize = new(sizeOf(t, "150kB"))
	_, paths := r.run(t)
	experts, whole := 0, len(evalstest.Read(t, paths[0]))
	for _, tensor := range modeltest.LoadGGUF(t, paths[0]).Tensors {
		if strings.Contains(tensor.Name, "_exps.") {
			experts += len(tensor.Data)
		}
	}
	if experts > 150e3 || experts < 145e3 || whole-experts > 140e3 || whole-experts < 135e3 {
		t.Errorf("the experts take %d bytes, and the rest %d", experts, whole-experts)
	}
}
