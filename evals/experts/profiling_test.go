package experts_test

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/experts"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/metrics/moe"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

func profileExperts(
	t *testing.T, settings task.Settings, options expertsdoc.Options,
) (expertsdoc.Document, expertsdoc.Profile) {
	t.Helper()
	profiling, err := experts.Prepare(t.Context(), settings, options)
	evalstest.Must(t, err)
	result, err := profiling.Run(t.Context(), task.Storage{})
	evalstest.Must(t, err)
	evalstest.Must(t, profiling.Close())
	result.Document.WallSeconds = 0
	return result.Document, result.Profile
}

func TestProfileEqualsPyTorch(t *testing.T) {
	var families map[string]struct {
		Counts map[int][]int64
		Sums   map[int][]float64 `json:"saliency_sums"`
	}
	evalstest.Must(t, json.Unmarshal(evalstest.Read(t, "../../engine/testdata/experts.json"), &families))
	if len(families) < 2 {
		t.Fatalf("only %d families are recorded", len(families))
	}
	for family, want := range families {
		document, saved := profileExperts(t, evalstest.Settings(t, modeltest.Oracle(t, family, "ref")),
			expertsdoc.Options{})
		if len(saved.Layers) != len(want.Counts) {
			t.Fatalf("%s: %d layers, want %d", family, len(saved.Layers), len(want.Counts))
		}
		for index, layer := range saved.Layers {
			for expert, count := range want.Counts[layer.Layer] {
				sum := want.Sums[layer.Layer][expert]
				for criterion, score := range map[string]float64{"frequency": float64(count), "reap_l2_sum": sum,
					"reap": sum / float64(max(count, 1))} {
					if got := layer.Saliency[criterion][expert]; math.Abs(got-score) > 1e-4*score ||
						layer.Counts[expert] != count {
						t.Errorf("%s, layer %d, expert %d: %s is %v, want %v",
							family, layer.Layer, expert, criterion, got, score)
					}
				}
				if slices.Contains(document.Layers[index].DeadIDs, expert) != (count == 0) {
					t.Errorf("%s, layer %d: %v are dead, and expert %d has %d tokens",
						family, layer.Layer, document.Layers[index].DeadIDs, expert, count)
				}
			}
		}
	}
}

// Each of two sequences is a domain, so the profile has each half's counts. The LRU is checked against the engine's
// own.
func TestHitRatesAreOutOfSample(t *testing.T) {
	const size = 3
	ref, texts := modeltest.Oracle(t, "mixtral", "ref"), evalstest.Texts(t)[:2]
	settings := evalstest.Settings(t, ref)
	settings.Data = []task.Source{
		{Domain: "even", Path: evalstest.Rows(t, texts[0])[0].Path},
		{Domain: "odd", Path: evalstest.Rows(t, texts[1])[0].Path},
	}
	document, saved := profileExperts(t, settings, expertsdoc.Options{CacheExperts: size})
	models, err := engine.Open(t.Context(), ref, nil, llm.Options{})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, models.Close()) }()
	for half, domain := range document.Domains {
		caching := stream.Caching{Capacity: size, Misses: make([]int64, 1)}
		var hits, all int64
		for index, layer := range saved.Domains[half].Layers {
			ranking := moe.Ranking(saved.Domains[1-half].Layers[index].Counts)
			caching.Warm = append(caching.Warm, ranking)
			for place, expert := range ranking {
				all += layer.Counts[expert]
				if place < size {
					hits += layer.Counts[expert]
				}
			}
		}
		tokens, err := models.Tokenizer.Encode(texts[half])
		evalstest.Must(t, err)
		job := stream.Job{
			Models: []stream.Model{models.Models[0].Model}, Sequences: []stream.Sequence{{Tokens: tokens}},
			Options: stream.Options{
				Threads: 1, Exact: true, Memory: 1 << 30,
			},
		}
		job.Models[0].Caching = &caching
		pass, err := job.PlanProfile(false, stream.Size{})
		evalstest.Must(t, err)
		_, err = pass.Run(t.Context())
		evalstest.Must(t, err)
		static, lru := 100*float64(hits)/float64(all), 100*float64(all-caching.Misses[0])/float64(all)
		if *domain.Static != static || *domain.LRU != lru || *domain.ChanceHit != 100*size/8. {
			t.Errorf("%s: static %v, LRU %v and chance %v, want %v and %v",
				domain.Name, *domain.Static, *domain.LRU, *domain.ChanceHit, static, lru)
		}
	}
	if len(document.Domains) != 2 || len(document.Curve) != 8 || *document.Curve[7].LRU != 100 {
		t.Errorf("%d domains, and the curve %+v", len(document.Domains), document.Curve)
	}
}

func TestTierSharesEqualThoseOfKLD(t *testing.T) {
	ref := modeltest.Oracle(t, "glm4_moe", "ref")
	got, _ := profileExperts(t, evalstest.Settings(t, ref), expertsdoc.Options{})
	text, err := json.Marshal(evalstest.KLD(t, evalstest.Settings(t, ref, ref)).Document.KLD)
	evalstest.Must(t, err)
	var want map[string]any
	evalstest.Must(t, json.Unmarshal(text, &want))
	for key, value := range map[string]*float64{
		"strata_tier1_hot_vram_pct": got.Hot, "strata_tier2_warm_ram_pct": got.Warm,
		"strata_tier3_cold_disk_pct": got.Cold,
		"strata_hot_warm_static_pct": got.Static, "strata_chance_hot_pct": got.ChanceHot,
		"strata_chance_hot_warm_pct":                got.ChanceHotWarm,
		"strata_router_lookahead_effective_hit_pct": got.Effective,
	} {
		if math.Abs(*value-want[key].(float64)) > 1e-9 {
			t.Errorf("%s is %v, and here %v", key, want[key], *value)
		}
	}
}

func TestProfileIsTheSameWhateverTheThreadsMemoryAndDomains(t *testing.T) {
	settings, options := evalstest.Settings(t, "demo"), expertsdoc.Options{Global: true}
	settings.Precision, settings.Context, settings.Threads = task.Fast, 96, 3
	path := settings.Data[0].Path
	settings.Limit = 3
	settings.Data = []task.Source{
		{Domain: "a", Path: path}, {Domain: "b", Path: "sample"}, {Path: path}, {Domain: "a", Path: path},
	}
	want, wantProfile := profileExperts(t, settings, options)
	if len(want.Domains) != 2 || want.Domains[0].Sequences != 6 || len(want.Overlaps) != 1 {
		t.Errorf("domains %+v", want.Domains)
	}

	settings.Threads, settings.Memory = 1, 1
	_, err := experts.Prepare(t.Context(), settings, options)
	evalstest.Contains(t, err.Error(), "too little", "--limit")
	mebibytes, err := strconv.ParseInt(regexp.MustCompile(`--memory (\d+)M`).FindStringSubmatch(err.Error())[1], 10, 64)
	evalstest.Must(t, err)
	settings.Memory = mebibytes << 20
	if got, saved := profileExperts(t, settings, options); !reflect.DeepEqual(got, want) ||
		!reflect.DeepEqual(saved, wantProfile) {
		t.Error("one thread and the least memory give another result")
	}

	for index := range settings.Data {
		settings.Data[index].Domain = ""
	}
	settings.Data[1].Domain, settings.Memory = "b", 1<<30
	if _, saved := profileExperts(t, settings, options); !reflect.DeepEqual(saved.Layers, wantProfile.Layers) {
		t.Error("the domains' names change the sums")
	}
}
