package engine_test

import (
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/mixing"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
)

// twoSteps is a search that takes two tokens, and keeps what it is told.
type twoSteps struct{ told [][]float64 }

func (s *twoSteps) Extend(logProbabilities [][]float64) []stream.Branch {
	s.told = append(s.told, logProbabilities...)
	if len(s.told) > 2 {
		return nil
	}
	return []stream.Branch{{Token: 5}}
}

func (*twoSteps) Bounds() (width, depth int) { return 1, 2 }

func (*twoSteps) Result() []byte { return nil }

func (*twoSteps) Restore([]byte) error { return nil }

// runEverything gives each kind of job to a backend, and returns the results by name.
func runEverything(t *testing.T, models *llm.Group, backend device.Backend) map[string]any {
	options := stream.Options{Backend: backend, Threads: 2, Memory: 1 << 30}
	ref, coder, found := models.Models[0], models.Models[1], map[string]any{}
	sequence := stream.Sequence{Tokens: randomTokens(1, 40), Scored: []int32{1, 20, 39}}
	compare := func(job stream.Job) []stream.Measurement {
		plan, err := job.Plan()
		evalstest.Must(t, err)
		measurements, err := plan.Run(t.Context())
		evalstest.Must(t, err)
		for index := range measurements[0].Layers {
			layer := &measurements[0].Layers[index]
			layer.Time, layer.FeedForwardTime = 0, 0
		}
		return measurements
	}
	job := stream.Job{Models: []stream.Model{ref.Model, coder.Model}, Options: options}
	job.Sequences = []stream.Sequence{sequence}

	analysed := job
	analysed.Analysis = &stream.Analysis{Layers: []int{1}, Attribute: true}
	found["analysis"] = compare(analysed)

	searched, asking := job, sequence
	asking.Searches, asking.Best = []stream.Search{new(twoSteps), new(twoSteps)}, make([]int32, 2)
	searched.Sequences, searched.Watched = []stream.Sequence{asking}, []int32{3, 5}
	found["scores"], found["searches"] = compare(searched), asking

	cached := job
	cached.RefCache = &stream.RefCache{Dir: t.TempDir(), Layers: true}
	found["writing the cache"], found["reading the cache"] = compare(cached), compare(cached)

	job.Models = job.Models[:1]
	profiler, err := job.PlanProfile(true, stream.Size{})
	evalstest.Must(t, err)
	found["routes"], err = profiler.Run(t.Context())
	evalstest.Must(t, err)

	found["imatrix"], found["probes"] = runMixing(t, models, job)

	request := llm.Request{Tokens: sequence.Tokens, MaxTokens: 4}
	keep := func(_ int, response llm.Response) error {
		found["response"] = response
		return nil
	}
	generator := generate.New(coder, models.Tokenizer, options)
	evalstest.Must(t, generator.Generate(t.Context(), []llm.Request{request}, nil, keep))

	if ref.Network.Layers[1].Pageable(64) != nil {
		found["paged cache"] = runTrial(t, ref, options, sequence.Tokens)
	}
	return found
}

func runMixing(t *testing.T, models *llm.Group, job stream.Job) (*imatrix.Imatrix, map[string]float64) {
	ref, err := mixing.New(models)
	evalstest.Must(t, err)
	collected, err := ref.NewCollector().Run(t.Context(), &job)
	evalstest.Must(t, err)
	probes, err := ref.ProbeModels()
	evalstest.Must(t, err)
	prober, err := job.PlanProbes(probes)
	evalstest.Must(t, err)
	klds, err := prober.Run(t.Context())
	evalstest.Must(t, err)
	return collected, klds
}

func runTrial(t *testing.T, model llm.Model, options stream.Options, tokens []int32) []generate.Score {
	plan, err := generate.NewTrialPlan(model, 512, options, 64, 1)
	evalstest.Must(t, err)
	runner, err := plan.Open(t.Context())
	evalstest.Must(t, err)
	defer runner.Close()
	settings := paging.Plain()
	evalstest.Must(t, settings.Apply("codec=q4_0"))
	trial := generate.Trial{Context: tokens, Question: tokens[:2], Forced: tokens[:3]}
	outcomes, err := runner.Run(trial, []paging.Settings{settings})
	evalstest.Must(t, err)
	return outcomes[1].Scores
}

func TestEveryJobGoesThroughTheDeviceAlone(t *testing.T) {
	backend := foreignBackend{}
	for _, family := range []string{"qwen3_moe", "qwen4_exp_text", "kimi_k31", "deepseek_v4", "granitemoehybrid"} {
		ref := modeltest.Oracle(t, family, "ref")
		models, err := engine.Open(t.Context(), ref, []string{"quant:Q2_0"}, llm.Options{})
		evalstest.Must(t, err)
		t.Cleanup(func() { evalstest.Must(t, models.Close()) })
		got := runEverything(t, models, backend)
		for name, want := range runEverything(t, models, nil) {
			if !reflect.DeepEqual(got[name], want) {
				t.Errorf("%s, %s: got %v, and on the CPU %v", family, name, got[name], want)
			}
		}
	}
	if !slices.Equal(compareRecordsOn(t, backend), compareRecordsOn(t, nil)) {
		t.Error("the scores against a logits file are not those on the CPU")
	}
	for method := range reflect.TypeFor[device.Operations]().Methods() {
		if !backend[method.Name] {
			t.Errorf("no job called %s", method.Name)
		}
	}
	if !backend["Upload"] {
		t.Error("the ref's cache was not read")
	}
}

func TestStoredBytesAreTheWeights(t *testing.T) {
	network := openNetwork(t, filepath.Join(modeltest.Oracles(t), "mixtral", "ref.gguf"))
	dev := openDevice(t, true)
	// This family's GGUF permutes the rows of its queries and keys.
	for _, matrix := range network.Layers[0].Weights {
		encoding := device.EncodingOf(matrix.Source)
		if encoding.Format == nil {
			if matrix.Role != device.Vector {
				t.Errorf("%s is not given as stored", matrix.Name)
			}
			continue
		}
		data := make([]byte, (matrix.Rows-1)*encoding.RowBytes)
		evalstest.Must(t, matrix.Source.(device.StoredSource).ReadRows(new(device.Stage), data, 1, matrix.Rows-1))
		want := dev.Download(matrix.Decode(dev))[matrix.Columns:]
		got := make([]float32, len(want))
		encoding.Format.Decode(got, data)
		if !slices.Equal(got, want) {
			t.Errorf("the stored bytes of %s are not its rows", matrix.Name)
		}
	}
}
