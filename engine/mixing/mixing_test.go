package mixing_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/mixing"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
)

// subject is a ref, with the group that it was opened in.
type subject struct {
	*mixing.Ref
	models []llm.Model
}

func open(t *testing.T, path string, coders ...string) subject {
	t.Helper()
	group, err := engine.Open(t.Context(), path, coders, llm.Options{})
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, group.Close()) })
	ref, err := mixing.New(group)
	evalstest.Must(t, err)
	return subject{ref, group.Models}
}

// job takes the ref alone through some sequences, in float32.
func (s subject) job(sequences []stream.Sequence) *stream.Job {
	options := stream.Options{Threads: 1, Exact: true, Memory: 1 << 30}
	return &stream.Job{Models: []stream.Model{s.models[0].Model}, Sequences: sequences, Options: options}
}

// compare scores some coders in an ordinary comparison.
func (s subject) compare(t *testing.T, sequences []stream.Sequence, coders ...stream.Model) []stream.Measurement {
	t.Helper()
	job := s.job(sequences)
	job.Models = append(job.Models, coders...)
	plan, err := job.Plan()
	evalstest.Must(t, err)
	measurements, err := plan.Run(t.Context())
	evalstest.Must(t, err)
	return measurements
}

// down has rows of 256 weights in modeltest.WideLlama.
const down = "blk.1.ffn_down.weight"

func (s subject) down() *mixing.Tensor {
	return s.Tensors[slices.IndexFunc(s.Tensors, func(tensor *mixing.Tensor) bool { return tensor.Name == down })]
}

// randomSequences have all their tokens scored, but for the first.
func randomSequences(count, length int) []stream.Sequence {
	random, sequences := rand.New(rand.NewPCG(1, 2)), make([]stream.Sequence, count)
	for index := range sequences {
		own := &sequences[index]
		for position := range int32(length) {
			own.Tokens, own.Scored = append(own.Tokens, random.Int32N(500)), append(own.Scored, position)
		}
		own.Scored = own.Scored[1:]
	}
	return sequences
}

// families lists the oracles that have a part, such as "ref.gguf".
func families(t *testing.T, part string) (names []string) {
	for _, pair := range evalstest.Pairs(t, modeltest.Oracles(t)) {
		if _, err := os.Stat(filepath.Join(pair, part)); err == nil {
			names = append(names, filepath.Base(pair))
		}
	}
	return names
}

// The tensors to which llama.cpp's converter gives another name or shape, in any family and in single ones.
const otherwiseConverted = `attn_[kv]_b|indexer\.attn_|_ape\.`

var otherwiseConvertedIn = map[string]string{
	"gemma4_text_moe": `|(gate|up)_exps`, "mistral4_usual": `|(gate|up)_exps`,
	"qwen3_next": `|ssm_in|attn_qkv|attn_gate`,
}

func TestAFoldersTensorsAreThoseOfItsGGUFFile(t *testing.T) {
	for _, family := range families(t, "ref.gguf") {
		differs := regexp.MustCompile(otherwiseConverted + otherwiseConvertedIn[family])
		shapes := func(ref subject) (lines []string) {
			for _, tensor := range ref.Tensors {
				if tensor.IsRun() && !differs.MatchString(tensor.Name) {
					lines = append(lines, fmt.Sprint(tensor.Name, tensor.Shape))
				}
			}
			return lines
		}
		folder, file := open(t, modeltest.Oracle(t, family, "ref")), open(t, modeltest.Oracle(t, family, "ref.gguf"))
		evalstest.SameLines(t, family, shapes(folder), shapes(file))

		var patterns []string
		for _, tensor := range folder.Tensors {
			patterns = append(patterns, folder.Pattern(tensor))
		}
		recipe := regexp.MustCompile(strings.Join(patterns, "|") + "|" + otherwiseConverted)
		for _, tensor := range file.Tensors {
			if tensor.IsRun() && !recipe.MatchString(tensor.Name) {
				t.Errorf("%s: a recipe for the folder would leave out %s", family, tensor.Name)
			}
		}
	}
}
