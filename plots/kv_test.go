package plots

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/kv"
)

func (d drawing) count(wanted string) (count int) {
	for _, text := range d.Texts {
		if text.Text == wanted {
			count++
		}
	}
	return count
}

func wantPhrases(t *testing.T, drawings map[string]drawing, phrases map[string][]string) {
	t.Helper()
	for name, wanted := range phrases {
		for _, phrase := range wanted {
			if !drawings[name].has(phrase) {
				t.Errorf("%s does not say %q", name, phrase)
			}
		}
	}
}

// exampleKV is a made-up run at 1,024 and 2,048 tokens. shortlist_base reads every page of the shorter context and
// loses two passkeys of the longer, systems saves nothing, and no profile can do arithmetic.
func exampleKV(t *testing.T, model string) (d kv.Document) {
	text := strings.ReplaceAll(string(evalstest.Read(t, "testdata/kv.json")), `"m"`, strconv.Quote(model))
	evalstest.Must(t, json.Unmarshal([]byte(text), &d))
	return d
}

func TestKVFigures(t *testing.T) {
	drawings := read(t, OfKV(exampleKV(t, "/home/me/<b>"+strings.Repeat("long-name-", 20))), nil)
	wantPhrases(t, drawings, map[string][]string{
		"kv-kld-bytes-1024": {"shortlist_base (not exercised)", "no saving", "dense fp16: 1.02 MB", "<b>"},
		"kv-latency":        {"a made-up CPU", "attention in the paged layers"},
		"kv-longbench":      {"own tokens", "mean F1 over 4 rows"},
	})
	// Arithmetic is withheld for five profiles at two contexts, and the shortlist's other two tasks at one.
	if tasks := drawings["kv-tasks"]; tasks.count("uninformative") != 10 || tasks.count("not exercised") != 2 ||
		drawings["kv-longbench"].count("not exercised") != 1 {
		t.Errorf("the tasks' texts are %v", tasks.Texts)
	}
	scatter := drawings["kv-kld-bytes-2048"]
	exactX, exactY := scatter.middle(t, "exact")
	eightX, eightY := scatter.middle(t, "q8_0")
	if systemsX, systemsY := scatter.middle(t, "systems"); exactX >= eightX || eightX >= systemsX || exactY >= eightY ||
		eightY >= systemsY || scatter.has("not exercised") {
		t.Errorf("larger and closer profiles do not lie to the right and below: %v", scatter.Texts)
	}
}

func TestKVIntervalThatReachesZeroSaysSo(t *testing.T) {
	d := exampleKV(t, "m")
	d.At(d.BackendTruth, 2048).Profiles["q8_0"].MeanKLDCI[0] = 0
	drawings := read(t, OfKV(d), nil)
	if drawings["kv-kld-bytes-2048"].count("0") != drawings["kv-kld-bytes-1024"].count("0")+1 {
		t.Error("the log scale has no tick for 0")
	}
}

func TestKVScoresThatSayNothingAreNotDrawn(t *testing.T) {
	d := exampleKV(t, "m")
	for _, context := range []int{1024, 2048} {
		d.CompactTask.Put("m", context, d.Tasks(d.At(d.CompactTask, context).Tasks[1:2]))
		rows := d.At(d.LongBenchMini, context).Rows
		d.LongBenchMini.Put("m", context, d.LongBench(rows[3:]))
	}
	names := slices.Sorted(maps.Keys(read(t, OfKV(d), nil)))
	if !slices.Equal(names, []string{"kv-kld-bytes-1024", "kv-kld-bytes-2048", "kv-latency"}) {
		t.Errorf("got %q", names)
	}
}

func TestKVRunIsDrawnBesideAPublishedDocument(t *testing.T) {
	rows, err := exampleKV(t, "small").Rows()
	if err != nil {
		t.Fatal(err)
	}
	row := func(name string, latency float64, bytes int64) kv.Row {
		profile := kv.Profile{LatencyMilliseconds: &latency, ResidentBytes: &bytes, Success: new(true)}
		return kv.Row{Section: kv.CompactTask, Model: "big", Context: 1024, Name: name, Profile: profile}
	}
	drawn, err := OfComparison(compare.Comparison{KV: compare.Listed{Listing: &kv.Listing{
		{Name: "ours", Own: true, Hardware: "a made-up CPU", Rows: rows},
		{Name: "theirs", Rows: []kv.Row{row("exact", 400, 4e7), row("systems", 100, 1e8)}},
	}}})
	drawings := read(t, drawn, err)
	wantPhrases(t, drawings, map[string][]string{
		"kv-ratios": {"ours (small)", "theirs (big; no KLD)", "own models, prompts and hardware",
			"uncompressed model's tokens", "exact: 4-bit", "dense (bytes as fp16)"},
		"kv-compact-task":      {"a made-up CPU", "every instance", "not exercised"},
		"set2-kv-compact-task": {"uncompressed model's tokens"},
		"set2-kv-speed":        {"uncompressed model's tokens"},
	})
	if drawings["kv-compact-task"].has("uncompressed") {
		t.Error("the run's own scores are doubted")
	}
}
