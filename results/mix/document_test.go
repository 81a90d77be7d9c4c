package mix

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/resultstest"
	"github.com/moeval/moeval/results/schema"
)

func readSample[T any](t *testing.T, path string, described schema.Document) (value T) {
	text := evalstest.Read(t, path)
	evalstest.Must(t, resultstest.Validate(t, described, false, text))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	evalstest.Must(t, decoder.Decode(&value))
	return value
}

// The samples are released files, so each of their keys must stay. Never rewrite them.
func TestVersion1KeepsItsKeys(t *testing.T) {
	const saved = "testdata/sensitivities-version1.json"
	document := readSample[Document](t, "testdata/version1.json", Schema)
	evalstest.Contains(t, document.Mixes[0].Recipe(), `^blk\.3\.ffn_up_exps\.weight$=`)
	readSample[Sensitivities](t, saved, SensitivitiesSchema)
	_, _, err := ReadSensitivities(saved)
	evalstest.Must(t, err)
}

func choiceOf(name, typeName string) Choice {
	return Choice{Name: name, Pattern: "^" + regexp.QuoteMeta(name) + "$", Type: typeName}
}

// The spellings are those of type_traits in ik_llama.cpp's ggml.c.
func TestCustomQGivesEveryTensorItsType(t *testing.T) {
	spellings := strings.Fields("q4_K iq4_k q4_k_r4 q8_KV_r8 q8_0 bf16 iq2_xxs")
	m := Mix{Tensors: []Choice{choiceOf("output.weight", "Q4_K")}}
	want := map[string]string{"output.weight": "q4_K", "blk.0.unlisted.weight": "q8_0"}
	for layer := range 93 {
		for number, role := range []string{"attn_output", "attn_q", "attn_qkv", "ffn_up", "ffn_up_exps"} {
			name := fmt.Sprintf("blk.%d.%s.weight", layer, role)
			want[name] = spellings[(layer*layer/7+number)%len(spellings)]
			m.Tensors = append(m.Tensors, choiceOf(name, strings.ToUpper(want[name])))
		}
	}
	rules := strings.Split(m.customQ(), ",")
	if most := 2 + 5*len(spellings); len(rules) > most {
		t.Errorf("there are %d rules, where %d do", len(rules), most)
	}
	for _, rule := range rules { // the first that matches decides
		pattern, got, _ := strings.Cut(rule, "=")
		matches := regexp.MustCompile(pattern).MatchString
		for name := range want {
			if !matches(name) {
				continue
			}
			if got != want[name] {
				t.Errorf("%s gets %s, not %s", name, got, want[name])
			}
			delete(want, name)
		}
	}
	if len(want) > 0 {
		t.Errorf("no rule matches %v", want)
	}
}

func TestOnlyAProgramThatHasTheTypesGetsACommand(t *testing.T) {
	sources := Sources{Ref: "-q8.gguf", Folder: "run", Requantise: true}
	commands := func(typeName string) Commands {
		return Result{RecipeFile: "recipes/1GB.txt", Mix: Mix{
			FileName: "m-mix-1GB.gguf", FileType: "BF16", FileTypeID: 32, Tensors: []Choice{choiceOf("a", typeName)},
		}}.commands(sources)
	}
	const llamaCpp = "llama-quantize --imatrix run/imatrix.gguf --allow-requantize --tensor-type-file " +
		"run/recipes/1GB.txt --override-kv general.file_type=int:32 ./-q8.gguf m-mix-1GB-llamacpp.gguf Q8_0"
	const ik = "llama-quantize --imatrix run/imatrix.dat --allow-requantize --custom-q '^a$=iq2_ks,.=q8_0' " +
		"./-q8.gguf m-mix-1GB-ik.gguf Q8_0"
	if got := commands("TQ1_0"); got.IK != nil || *got.LlamaCpp != llamaCpp {
		t.Errorf("got %s, and %v for ik_llama.cpp", *got.LlamaCpp, got.IK)
	}
	if got := commands("IQ2_KS"); got.LlamaCpp != nil || *got.IK != ik {
		t.Errorf("got %s, and %v for llama.cpp", *got.IK, got.LlamaCpp)
	}
}

func TestAMixIsHeldAgainstTheNearestCoderThatIsNoSmaller(t *testing.T) {
	type rival struct {
		name    string
		bytes   int64
		kld     float64
		verdict string
	}
	for want, rivals := range map[string][]rival{
		"That is 25 % less than the 0.0400 of A (1.00 GB). At no greater size, it beats B too.": {
			{"B", 2e9, 0.035, compare.Real}, {"A", 1e9 - 1000, 0.04, compare.Real}, {"C", 5e8, 0.2, compare.Real},
		},
		"That is 20 % more than the 0.0250 of A (1.10 GB), but within noise.": {
			{"A", 11e8, 0.025, compare.WithinNoise},
		},
		"That is 3.0 times the 0.0100 of A (2.00 GB). It is beaten by the smaller B.": {
			{"A", 2e9, 0.01, compare.Real}, {"B", 9e8, 0.02, compare.Real},
		},
		"The models that were given are all smaller.": {{"A", 9e8, 0.05, compare.Real}},
		"": {{"mix:2GB", 2e9, 0.01, compare.Real}},
	} {
		group := compare.Group{
			RankedBy: compare.MeanKLD,
			Entries:  []compare.Entry{{Name: "own", Model: "mix:1GB", FileBytes: 1e9, MeanKLD: new(0.03)}},
		}
		for _, r := range rivals {
			group.Entries = append(group.Entries, compare.Entry{
				Name: r.name, Model: r.name, FileBytes: r.bytes, MeanKLD: &r.kld,
			})
			group.Pairs = append(group.Pairs, compare.Pair{
				First: "own", Second: r.name, Figure: compare.MeanKLD, Difference: r.kld - 0.03, Verdict: r.verdict,
			})
		}
		if got := standing(group, 0); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRolesAreComparedByWeightAtOneType(t *testing.T) {
	tensor := func(role string, weights int64, kld float64) Tensor {
		return Tensor{Role: role, Weights: weights, Types: []Cost{{Type: "Q4_0", PredictedKLD: &kld}}}
	}
	s := Sensitivities{Tensors: []Tensor{tensor("up", 1e9, 0.02), tensor("up", 2e9, 0.04), tensor("v", 1e9, 0.04)}}
	s.Tensors[0].Types = append(s.Tensors[0].Types, Cost{Type: "Q4_K", PredictedKLD: new(0.01)})
	var got []string
	for _, row := range s.rolesTable().Rows {
		for _, cell := range row {
			got = append(got, cell.Text)
		}
	}
	if want := "v 0.0400 0.0400 40.0 25.00 up 0.0200 0.0600 60.0 75.00"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
