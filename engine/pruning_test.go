package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/metrics/moe"
)

// recordedExperts is what tools/expect_experts.py writes of one family.
type recordedExperts struct {
	Counts       map[int][]int64
	SaliencySums map[int][]float64 `json:"saliency_sums"`
	KLDs         map[string]float64
	Priors       []struct {
		Capacity, Protect int
		Lambda, KLD       float64
		Misses            int64
	}
}

func readRecordedExperts(t *testing.T) (families map[string]recordedExperts) {
	evalstest.Must(t, json.Unmarshal(evalstest.Read(t, "testdata/experts.json"), &families))
	return families
}

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-4*want+1e-10 }

// oracleJob has a family's ref alone, on its pair's data.
func oracleJob(t *testing.T, family string) stream.Job {
	models, err := engine.Open(t.Context(), modeltest.Oracle(t, family, "ref"), nil, llm.Options{})
	evalstest.Must(t, err)
	t.Cleanup(func() { _ = models.Close() })
	job := stream.Job{
		Models: []stream.Model{models.Models[0].Model}, Options: stream.Options{
			Threads: 2, Exact: true, Memory: 1 << 30,
		},
	}
	job.Models[0].Shared = job.Models[0].Network.Head.Rows
	for _, text := range evalstest.Texts(t) {
		var sequence stream.Sequence
		sequence.Tokens, err = models.Tokenizer.Encode(text)
		evalstest.Must(t, err)
		for position := 1; position < len(sequence.Tokens); position++ {
			sequence.Scored = append(sequence.Scored, int32(position))
		}
		job.Sequences = append(job.Sequences, sequence)
	}
	return job
}

func survey(t *testing.T, job stream.Job) []stream.Routes {
	planned, err := job.PlanProfile(true, stream.Size{})
	evalstest.Must(t, err)
	routes, err := planned.Run(t.Context())
	evalstest.Must(t, err)
	return routes
}

// cached compares the ref with itself under a cache, and returns the mean KLD and the misses.
func cached(t *testing.T, job stream.Job, caching stream.Caching) (kld float64, misses int64) {
	for _, layer := range survey(t, job) {
		caching.Warm = append(caching.Warm, moe.Ranking(layer.Whole.Counts))
	}
	coder := job.Models[0]
	coder.Caching, caching.Misses = &caching, make([]int64, len(job.Sequences))
	job.Models = []stream.Model{job.Models[0], coder}
	plan, err := job.Plan()
	evalstest.Must(t, err)
	measured, err := plan.Run(t.Context())
	evalstest.Must(t, err)
	for _, token := range measured[0].Tokens {
		kld += token.KLD / float64(len(measured[0].Tokens))
	}
	for _, count := range caching.Misses {
		misses += count
	}
	return kld, misses
}

func TestSalienciesAndPrunedModelsEqualPyTorch(t *testing.T) {
	for family, want := range readRecordedExperts(t) {
		for index, layer := range survey(t, oracleJob(t, family)) {
			got := layer.Whole
			if !slices.Equal(got.Counts, want.Counts[index]) ||
				!slices.EqualFunc(got.SaliencySums, want.SaliencySums[index], near) {
				t.Errorf("%s, layer %d: got %v, want %v and %v",
					family, index, got, want.Counts[index], want.SaliencySums[index])
			}
		}
		settings := evalstest.PairSettings(t, filepath.Dir(modeltest.Oracle(t, family, "ref")))
		settings.Coders, settings.Calibration.Data = nil, settings.Data
		for coder := range want.KLDs {
			settings.Coders = append(settings.Coders, coder)
		}
		for _, folder := range evalstest.All(t, settings) {
			if got, coder := folder.Document.KLD.MeanKLD, folder.Document.Model; !near(got, want.KLDs[coder]) {
				t.Errorf("%s, %s: mean KLD %v, want %v", family, coder, got, want.KLDs[coder])
			}
			evalstest.Warned(t, folder, "100 % of the data is the same as the calibration")
		}
	}
}

func TestCachePriorEqualsPyTorch(t *testing.T) {
	checked := 0
	for family, recorded := range readRecordedExperts(t) {
		for _, want := range recorded.Priors {
			caching := stream.Caching{Capacity: want.Capacity, Lambda: want.Lambda, Protect: want.Protect}
			kld, misses := cached(t, oracleJob(t, family), caching)
			checked++
			if !near(kld, want.KLD) || misses != want.Misses {
				t.Errorf("%s: mean KLD %v and %d misses, want %+v", family, kld, misses, want)
			}
		}
	}
	if checked < 4 {
		t.Errorf("only %d priors are recorded", checked)
	}
}

func TestCachePriorThatIsOffChangesNothing(t *testing.T) {
	for _, family := range []string{"olmoe", "gpt_oss", "glm4_moe", "kimi_k3"} {
		job := oracleJob(t, family)
		job.Exact, job.Sequences = false, job.Sequences[:2]
		off, plain := cached(t, job, stream.Caching{Capacity: 4})
		protected, misses := cached(t, job, stream.Caching{Capacity: 4, Lambda: 5, Protect: 8})
		on, fewer := cached(t, job, stream.Caching{Capacity: 4, Lambda: 5})
		if off != 0 || protected != 0 || misses != plain || on == 0 || fewer >= plain {
			t.Errorf("%s: KLD and misses are %v, %d at λ = 0; %v, %d with all protected; %v, %d with none",
				family, off, plain, protected, misses, on, fewer)
		}
	}
}

func TestSurveyDoesNotDependOnThreads(t *testing.T) {
	job := oracleJob(t, "kimi_k3")
	want := survey(t, job)
	job.Threads = 5
	if !reflect.DeepEqual(survey(t, job), want) {
		t.Error("the routes differ")
	}
}

func TestViewsThatChangeNothing(t *testing.T) {
	for _, family := range []string{"gpt_oss", "deepseek_v3", "kimi_k31"} {
		for _, folder := range briefAll(t, modeltest.Oracle(t, family, "ref"), "prune:100%", "prune:100%,random") {
			evalstest.Zero(t, folder)
		}
	}
}

func TestChainedViews(t *testing.T) {
	settings := evalstest.Brief(t, modeltest.Oracle(t, "gpt_oss", "ref"),
		"prune:5", "prune:7+prune:5", "prune:4,random", "prune:6,random+prune:4,random", "prune:75%+quant:Q4_0,experts",
		"tiered:Q4_0,Q4_0,Q4_0+prune:6")
	folders := evalstest.All(t, settings)
	for index := 0; index < len(folders); index += 2 {
		a, b := folders[index], folders[index+1]
		if !slices.Equal(a.Tokens, b.Tokens) || a.Document.ModelBytes != b.Document.ModelBytes {
			t.Errorf("%s and %s differ", a.Document.Model, b.Document.Model)
		}
	}
	settings.Seed, settings.Coders = 1, []string{"prune:4,random"}
	other := evalstest.KLD(t, settings)
	if slices.Equal(other.Tokens, folders[2].Tokens) ||
		other.Run.Fingerprints.Coder == folders[2].Run.Fingerprints.Coder {
		t.Error("another seed gave the same model, or the same fingerprint")
	}
}

// The file has each expert in the format that PyTorch's counts give it: of 8, the most chosen is hot, and 2 are warm.
func TestTieredEqualsTheFileThatItStandsFor(t *testing.T) {
	model := modeltest.Folder(t, "olmoe")
	for layer, counts := range readRecordedExperts(t)["olmoe"].Counts {
		for rank, expert := range moe.Ranking(counts) {
			for _, part := range []string{"gate", "up", "down"} {
				name := fmt.Sprintf("model.layers.%d.mlp.experts.%d.%s_proj.weight", layer, expert, part)
				model.Encode(name, []string{"Q8_0", "Q5_0", "Q5_0", "Q4_0"}[min(rank, 3)])
				model.Encode(name, "F32")
			}
		}
	}
	settings := evalstest.Settings(t, modeltest.Oracle(t, "olmoe", "ref"), "tiered:Q8_0,Q5_0,Q4_0", model.Write())
	settings.Calibration.Data = settings.Data
	folders := evalstest.All(t, settings)
	if !slices.Equal(folders[0].Tokens, folders[1].Tokens) || folders[0].Document.KLD.Tiers.Source != "expert_tiers" {
		t.Errorf("the view's KLD is %v, and the file's %v",
			folders[0].Document.KLD.MeanKLD, folders[1].Document.KLD.MeanKLD)
	}
}

func TestImpossiblePlans(t *testing.T) {
	for _, c := range [][3]string{
		{"mixtral", "prune:2", "each token needs 3"},
		{"mixtral", "prune:9", "no layer has more than 8"},
		{"mixtral", "prune:0", `cannot keep "0"`},
		{"mixtral", "prune:120%", `cannot keep "120%"`},
		{"mixtral", "prune:NaN%", `cannot keep "NaN%"`},
		{"mixtral", "prune:4,best", "no criterion"},
		{"mixtral", "tiered:Q8_0,Q4_0", "2 formats are named"},
		{"deepseek_v3", "prune:7", "a multiple of 2"},
		{"deepseek_v3", "prune:4", "at least 6"},
		{"llama", "tiered:Q8_0,Q4_0,Q4_0", "no routed experts"},
	} {
		evalstest.Refused(t, evalstest.Brief(t, modeltest.Oracle(t, c[0], "ref"), c[1]), c[1], c[2])
	}
}

func TestProfileRanksAsItsTextDoes(t *testing.T) {
	var layers []map[string]any
	recorded := readRecordedExperts(t)["mixtral"]
	for layer := range 4 {
		layers = append(layers, map[string]any{
			"layer": layer, "top_k": 3, "counts": recorded.Counts[layer], "saliency_sums": recorded.SaliencySums[layer],
			"tiers": []int{1, 1, 1, 1, 2, 2, 3, 3},
		})
	}
	save := func(version int, layers any) string {
		text, err := json.Marshal(map[string]any{
			"format_version": version, "kind": "expert_profile", "model": "other", "layers": layers,
		})
		evalstest.Must(t, err)
		return evalstest.File(t, "profile.json", "\uFEFF"+string(text))
	}
	settings := evalstest.Settings(t, modeltest.Oracle(t, "mixtral", "ref"), "prune:6",
		modeltest.Oracle(t, "mixtral", "coder"))
	settings.Calibration = task.Calibration{Profile: save(1, layers)}
	folders := evalstest.All(t, settings)
	if got := folders[0].Document.KLD.MeanKLD; !near(got, recorded.KLDs["prune:6,reap"]) {
		t.Errorf("mean KLD %v, want %v", got, recorded.KLDs["prune:6,reap"])
	}
	tiers := folders[1].Document.KLD.Tiers
	if tiers.Source != "profile" || tiers.ChanceHot != 50 || tiers.ChanceHotWarm != 75 {
		t.Errorf("the tiers are %+v", tiers)
	}
	evalstest.Warned(t, folders[0], "made from other files")

	// Which matrices are rounded changes once the experts are ranked.
	settings = evalstest.Settings(t, modeltest.Oracle(t, "mixtral", "ref"), "prune:6+tiered:Q8_0,Q8_0,Q2_0")
	settings.Calibration, settings.TierPercents = task.Calibration{Profile: save(1, layers)}, [2]float64{50, 10}
	chained := evalstest.All(t, settings)[0]
	evalstest.Warned(t, chained, "--tiers is not used")
	if said := strings.Join(chained.Run.Warnings, "\n"); strings.Count(said, "are left as they are") != 1 {
		t.Errorf("the warnings are:\n%s", said)
	}

	otherTopK := maps.Clone(layers[0])
	otherTopK["top_k"] = 2
	for want, path := range map[string]string{
		"0 experts in layer 3": save(1, layers[:3]), "update moeval": save(2, layers),
		"out of order":      save(1, []any{layers[1], layers[0]}),
		"chooses 2 experts": save(1, append([]map[string]any{otherTopK}, layers[1:]...)),
		"is no profile":     evalstest.File(t, "result.json", "[]"),
		"is damaged":        evalstest.File(t, "profile.json", `{"format_version": 1,`),
	} {
		settings.Calibration.Profile = path
		evalstest.Refused(t, settings, want)
	}
}
