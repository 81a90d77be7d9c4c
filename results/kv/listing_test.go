package kv_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/ordered"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/resultstest"
)

// foreignKV has the published shape: no dense and no KLD, and one profile that only the tasks have.
const foreignKV = `{"hardware": ["not ours to read"],
	"backend_truth": {"big": {"1024": {"profiles": {"exact": {"latency_ms": 400, "resident_bytes": 100},
		"shortlist_base": {"latency_ms": 300, "resident_bytes": 100}}}}},
	"compact_task": {"big": {"1024": {"profiles": {"exact": {"latency_ms": 200, "resident_bytes": 80, "success": true},
		"systems": {"latency_ms": 50, "resident_bytes": 200, "success": true}}}}}}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func comparedKV(t *testing.T, documents ...any) compare.Comparison {
	var paths []string
	for _, document := range documents {
		paths = append(paths, evalstest.File(t, "any.name", string(must(json.Marshal(document)))))
	}
	c := must(compare.Read(compare.Listings{KV: new(kv.Listing)}, paths...)).Compare()
	resultstest.CheckSchema(t, compare.Schema[[]any, kv.Listing](), must(ordered.Marshal(c)))
	return c
}

func wantRatios(t *testing.T, c compare.Comparison, document int, name string, latencies, bytes []float64) {
	t.Helper()
	ratios := listing(c).Ratios()
	at := slices.IndexFunc(ratios, func(r kv.Ratio) bool { return r.Document == document && r.Name == name })
	if at < 0 || !slices.EqualFunc(slices.Concat(ratios[at].Latency, ratios[at].Bytes), slices.Concat(latencies, bytes),
		func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
		t.Errorf("%s of document %d should have the latencies %v and the bytes %v among %+v",
			name, document, latencies, bytes, ratios)
	}
}

func TestKVRunStandsBesideAPublishedDocument(t *testing.T) {
	c := comparedKV(t, example("m"), json.RawMessage(foreignKV))
	wantRatios(t, c, 0, "q8_0", []float64{11.8 / 11.6, 13.6 / 13.2}, []float64{54.0 / 32, 54.0 / 32})
	wantRatios(t, c, 0, "dense", []float64{12 / 11.6, 14 / 13.2}, []float64{100.0 / 32, 100.0 / 32})
	wantRatios(t, c, 1, "shortlist_base", []float64{0.75}, []float64{1})
	wantRatios(t, c, 1, "systems", []float64{0.25}, []float64{2.5})
	evalstest.Contains(t, c.Verdict[0], "the smallest profile is exact")
	evalstest.Contains(t, c.Verdict[1], "It has no KLD", "uncompressed model's tokens")
	evalstest.Contains(t, strings.Join(c.Warnings, " "), "not ranked together", "model, prompts and hardware")
	evalstest.Contains(t, tableText(c), "against each document's own exact", "not exercised in 1 case", "no saving",
		"a made-up CPU", "From each profile's own tokens")
}

func TestKVRunsAreSetAgainstDense(t *testing.T) {
	wantRatios(t, comparedKV(t, example("a"), example("b")), 1, "exact", []float64{11.6 / 12, 13.2 / 14},
		[]float64{0.32, 0.32})
	if ratios := listing(comparedKV(t, example("a"))).Ratios(); ratios != nil {
		t.Errorf("a run stands beside itself: %+v", ratios)
	}
}

func TestKVRunWithoutExactIsWarnedOf(t *testing.T) {
	d := example("m")
	for _, section := range []kv.Section{d.BackendTruth, d.CompactTask, d.LongBenchMini} {
		for _, item := range section["m"] {
			delete(item.Profiles, kv.Exact)
		}
	}
	c := comparedKV(t, d, json.RawMessage(foreignKV))
	evalstest.Contains(t, strings.Join(c.Warnings, " "), "any.name is not set beside the others",
		"needs the profile exact")
	if listing(c).Ratios() != nil {
		t.Error("there are ratios")
	}
}

func TestOnlyEqualScoresOfOthersAreDoubted(t *testing.T) {
	equal := example("m")
	equal.LongBenchMini = nil
	delete(equal.CompactTask["m"], "2048") // at 1,024 tokens every profile finds every passkey
	c := comparedKV(t, equal, json.RawMessage(strings.Replace(foreignKV, "true", "false", 1)))
	if text := tableText(c); strings.Contains(text, "uncompressed") {
		t.Error(text)
	}
}

func TestKVOfVersion1(t *testing.T) {
	in := must(compare.Read(compare.Listings{KV: new(kv.Listing)}, "testdata/version1.json"))
	document := (*listing(in.Compare()))[0]
	if !document.Own || len(document.Rows) != 3*4 || document.Rows[1].MeanKLD == nil {
		t.Errorf("got %+v", document)
	}
}

func listing(c compare.Comparison) *kv.Listing { return c.KV.Listing.(*kv.Listing) }

func tableText(c compare.Comparison) string {
	text := strings.Join(c.Verdict, "\n")
	for _, table := range c.Tables() {
		text += table.Title + table.Note + string(page.CSV(table))
	}
	return text
}
