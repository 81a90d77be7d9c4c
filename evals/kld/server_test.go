package kld

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/engine/stream"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mentions(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}

func openPair(t *testing.T, ref string, coders ...string) *llm.Group {
	t.Helper()
	l, err := engine.Open(t.Context(), ref, coders, llm.Options{Retries: 1})
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

// pair is a tiny oracle, both local and served.
type pair struct {
	ref, coder, refURL, coderURL string
	local                        *llm.Group
	job                          stream.Job
}

func newPair(t *testing.T) (p pair) {
	p.ref, p.coder = modeltest.Oracle(t, "qwen3_moe", "ref"), modeltest.Oracle(t, "qwen3_moe", "coder")
	p.local = openPair(t, p.ref, p.coder)
	p.refURL = servertest.Start(t, servertest.Serving("vllm", p.local, 0)).URL
	p.coderURL = servertest.Start(t, servertest.Serving("sglang", p.local, 1)).URL
	p.job = stream.Job{Options: stream.Options{Threads: 2, Exact: true, Memory: 1 << 32}}
	data, err := os.ReadFile(filepath.Join(p.ref, "..", "data.jsonl"))
	must(t, err)
	for line := range strings.Lines(string(data)) {
		var row struct{ Text string }
		must(t, json.Unmarshal([]byte(line), &row))
		tokens, err := p.local.Tokenizer.EncodePrompt(llm.Prompt{Text: row.Text})
		must(t, err)
		sequence := stream.Sequence{Tokens: tokens}
		for position := 1; position < len(tokens); position++ {
			sequence.Scored = append(sequence.Scored, int32(position))
		}
		p.job.Sequences = append(p.job.Sequences, sequence)
	}
	return p
}

func (p pair) measure(t *testing.T, topK int, ref string, coders ...string) []stream.Measurement {
	t.Helper()
	l := openPair(t, ref, coders...)
	must(t, CheckServers(t.Context(), l))
	measurements, err := MeasureOnServers(t.Context(), l, p.job, topK)
	must(t, err)
	return measurements
}

func TestBoundAgainstTheFullKLD(t *testing.T) {
	p := newPair(t)
	job := p.job
	job.Models = []stream.Model{p.local.Models[0].Model, p.local.Models[1].Model}
	plan, err := job.Plan()
	must(t, err)
	full, err := plan.Run(t.Context())
	must(t, err)
	var pyTorch struct {
		KLD float64 `json:"mean_kld"`
	}
	expected, err := os.ReadFile(filepath.Join(p.ref, "..", "expected.json"))
	must(t, errors.Join(err, json.Unmarshal(expected, &pyTorch)))

	for name, models := range map[string][]string{"server ref": {p.refURL, p.coderURL, p.coder},
		"local ref": {p.ref, p.coderURL, p.coder}} {
		earlier := make([]float64, 2)
		for _, topK := range []int{1, 20, 512} {
			for coder, got := range p.measure(t, topK, models[0], models[1:]...) {
				what, mean := fmt.Sprintf("%s, coder %d, top %d", name, coder, topK), 0.0
				if len(got.Tokens) != len(full[0].Tokens) || got.Layers != nil {
					t.Fatalf("%s: %d tokens and %d layers", what, len(got.Tokens), len(got.Layers))
				}
				for index, token := range got.Tokens {
					want := full[0].Tokens[index]
					mean += token.KLD / float64(len(got.Tokens))
					if int(want.Rank) > topK {
						want.Rank = 0
					}
					const float32s = 2e-6 // what a server's rounding does to a log-probability
					if token.KLD < 0 || token.KLD > want.KLD+float32s || topK == 512 && token.KLD < want.KLD-float32s ||
						math.Abs(token.RefLogProbability-want.RefLogProbability)+
							math.Abs(token.CoderLogProbability-want.CoderLogProbability) > 2*float32s ||
						math.Abs(float64(token.RefTopProbability/want.RefTopProbability)-1) > float32s ||
						token.Sequence != want.Sequence || token.Position != want.Position ||
						token.RefTop != want.RefTop || token.CoderTop != want.CoderTop || token.Rank != want.Rank {
						t.Fatalf("%s: got %+v, want %+v", what, token, want)
					}
				}
				whole := topK == 512
				refRest, coderRest := got.Excluded()
				if mean <= earlier[coder] || (math.Abs(mean/pyTorch.KLD-1) < 1e-4) != whole ||
					(refRest+coderRest < 1e-6) != whole {
					t.Errorf("%s: mean %v after %v, of PyTorch's %v; rests %v and %v",
						what, mean, earlier[coder], pyTorch.KLD, refRest, coderRest)
				}
				earlier[coder] = mean
			}
		}
	}
}

func TestZeroAgainstItself(t *testing.T) {
	p := newPair(t)
	for _, token := range p.measure(t, 5, p.refURL, p.refURL)[0].Tokens {
		if token.KLD != 0 || token.Rank != 1 {
			t.Fatalf("got %+v", token)
		}
	}
}

func TestIgnoresOtherCodersThreadsAndWaves(t *testing.T) {
	p := newPair(t)
	p.job.Sequences = slices.Repeat(p.job.Sequences, 2)
	p.job.Sequences[1].Scored = []int32{3, 9}
	want := []stream.Measurement{p.measure(t, 5, p.ref, p.coderURL)[0], p.measure(t, 5, p.ref, p.coder, p.refURL)[0]}

	l := openPair(t, p.ref, p.coderURL, p.coder)
	p.job.Threads, p.job.Memory = 3, 1
	_, err := MeasureOnServers(t.Context(), l, p.job, 5)
	mentions(t, err, "--memory")
	var got []stream.Measurement
	waves, last := false, 0.0
	p.job.Progress = func(done float64, stage string) {
		waves = waves || strings.Contains(stage, "wave 2/")
		if done < last || done > 1 {
			t.Errorf("progress went from %v to %v", last, done)
		}
		last = done
	}
	for p.job.Memory = 1 << 20; got == nil && p.job.Memory < 1<<30; p.job.Memory += 1 << 16 {
		got, err = MeasureOnServers(t.Context(), l, p.job, 5)
	}
	must(t, err)
	if !waves || !reflect.DeepEqual(got, want) {
		t.Errorf("the measurements differ, or there was only one wave (%v)", !waves)
	}
}

func knowing(probabilities []float64, ids ...int) knowledge {
	var known []stream.Choice
	for _, id := range ids {
		known = append(known, stream.Choice{
			ID: int32(id), LogProbability: float64(float32(math.Log(probabilities[id]))),
		})
	}
	return newKnowledge(nil, known)
}

func TestBoundByHand(t *testing.T) {
	kld, refRest, coderRest := bound(knowing([]float64{0.5, 0.3, 0.1, 0.1}, 0, 1),
		knowing([]float64{0.25, 0.05, 0.6, 0.1}, 2, 0))
	// Only token 0 is known to both: 0.5 ln(0.5/0.25) + 0.5 ln(0.5/0.75).
	if math.Abs(kld-0.143841) > 1e-5 || math.Abs(refRest-0.5) > 1e-7 || math.Abs(coderRest-0.75) > 1e-7 {
		t.Errorf("got %v, %v, %v", kld, refRest, coderRest)
	}
}

// Sharp distributions leave a rest that float32 cannot tell from 0.
func TestBoundSurvivesRounding(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var sides [2][]float64
		for side := range sides {
			sum, spread := 0.0, 15*random.Float64()
			for range 8 {
				sides[side] = append(sides[side], math.Exp(spread*random.NormFloat64()))
				sum += sides[side][len(sides[side])-1]
			}
			for id := range sides[side] {
				sides[side][id] /= sum
			}
		}
		full := 0.0
		for id, p := range sides[0] {
			full += p * math.Log(p/sides[1][id])
		}
		ids := random.Perm(8)[:1+random.IntN(8)]
		if got, _, _ := bound(knowing(sides[0], ids...), knowing(sides[1], ids...)); !(got >= 0 &&
			got <= full*(1+1e-6)+1e-9) {
			t.Fatalf("%v over %v: got %v, and the full KLD is %v", sides, ids, got, full)
		}
	}
}

func TestCheck(t *testing.T) {
	p := newPair(t)
	for _, dialect := range servertest.Dialects {
		url := servertest.Start(t, servertest.Config{Dialect: dialect}).URL
		for _, l := range []*llm.Group{openPair(t, p.ref, url), openPair(t, url, url)} {
			err := CheckServers(t.Context(), l)
			mentions(t, err, url+" gives no log-probabilities")
			if !errors.Is(err, llm.ErrNoPromptLogProbabilities) {
				t.Errorf("%s: got %v", dialect, err)
			}
		}
	}

	foreign := servertest.Serving("vllm", p.local, 1)
	foreign.Tokenizer = servertest.Bytes{}
	url := servertest.Start(t, foreign).URL
	mentions(t, CheckServers(t.Context(), openPair(t, p.ref, url)), "tokenizers differ")
	mentions(t, CheckServers(t.Context(), openPair(t, p.refURL, url)), "tokenizers differ")

	foreign.Intercept = func(w http.ResponseWriter, call servertest.Call) bool {
		return call.Path == "/tokenize" && servertest.Fail(w, 404, "")
	}
	url = servertest.Start(t, foreign).URL
	l := openPair(t, p.ref, url)
	must(t, CheckServers(t.Context(), l))
	mentions(t, errors.New(strings.Join(l.Warnings, "\n")), "nothing shows")
	mentions(t, CheckServers(t.Context(), openPair(t, url, url)), "cannot be turned into ids")
}

func TestFailuresEndTheRun(t *testing.T) {
	p := newPair(t)
	failing := servertest.Serving("sglang", p.local, 1)
	fails := func(call servertest.Call) bool { return slices.Equal(call.InputIDs, p.job.Sequences[1].Tokens) }
	failing.Intercept = func(w http.ResponseWriter, call servertest.Call) bool {
		return fails(call) && servertest.Fail(w, 500, "engine failed")
	}
	mock := servertest.Start(t, failing)
	_, err := MeasureOnServers(t.Context(), openPair(t, p.ref, mock.URL), p.job, 5)
	// If another window was in flight during the retry, there is one more try alone.
	tries := len(mock.Calls(fails))
	if tries != 2 && tries != 3 {
		t.Errorf("it was tried %d times", tries)
	}
	mentions(t, err, fmt.Sprintf("sequence 1: HTTP 500: engine failed (tried %d times)", tries))

	failing.Context = 16
	_, err = MeasureOnServers(t.Context(), openPair(t, p.ref, servertest.Start(t, failing).URL), p.job, 5)
	mentions(t, err, "--ctx 9 or less")

	damaged := modeltest.Folder(t, "qwen3_moe")
	copy(damaged.Tensor("model.norm.weight").Data, []byte{0xc0, 0x7f})
	_, err = MeasureOnServers(t.Context(), openPair(t, p.refURL, damaged.Write()), p.job, 5)
	mentions(t, err, "NaN")
}

func TestScoringThroughAServerResumes(t *testing.T) {
	p := newPair(t)
	want, dir := p.measure(t, 5, p.ref, p.coderURL), t.TempDir()
	var told string
	for _, stopAt := range []string{"sequence 2/", "layer 2/", "never"} {
		ctx, cancel := context.WithCancel(t.Context())
		job := p.job
		job.Store = &saving.Store{Share: 1, Tell: func(text string) { told += text + "\n" }}
		job.Store.Open(dir)
		job.Progress = func(_ float64, stage string) {
			if strings.Contains(stage, stopAt) {
				cancel()
			}
		}
		got, err := MeasureOnServers(ctx, openPair(t, p.ref, p.coderURL), job, 5)
		cancel()
		if (err == nil) != (stopAt == "never") || err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("stopped at %s: %v, or the measurements differ", stopAt, err)
		}
	}
	if !strings.Contains(told, "the scoring by "+p.coderURL) || !strings.Contains(told, "resumes after layer 1 ") {
		t.Error(told)
	}
}
