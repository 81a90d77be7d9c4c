package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
)

type object = map[string]any

// tabled is a document's comparison as CSV: its rows by their keys.
type tabled struct {
	*testing.T
	rows []map[string]string
}

// tabulate compares one document, and checks that it gives the named plots.
func tabulate(t *testing.T, file string, plots ...string) tabled {
	out := t.TempDir()
	printed := moeval(t, 0, "compare", file, "--format", "csv", "--out", out)
	if strings.Contains(printed.stderr, "warning") {
		t.Error(printed.stderr)
	}
	for _, plot := range plots {
		evalstest.Contains(t, string(evalstest.Read(t, filepath.Join(out, "plots", plot+".png"))), "\x89PNG")
		evalstest.Contains(t, string(evalstest.Read(t, filepath.Join(out, "plots", plot+".svg"))), "<svg")
	}
	records, err := csv.NewReader(strings.NewReader(printed.stdout)).ReadAll()
	evalstest.Must(t, err)
	result := tabled{T: t}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, key := range records[0] {
			row[key] = record[i]
		}
		result.rows = append(result.rows, row)
	}
	return result
}

// cell returns the one value of a key among the rows that have the given keys and values.
func (d tabled) cell(key string, where ...string) string {
	d.Helper()
	var found []string
	for _, row := range d.rows {
		matches := row[key] != ""
		for pair := range slices.Chunk(where, 2) {
			matches = matches && row[pair[0]] == pair[1]
		}
		if matches {
			found = append(found, row[key])
		}
	}
	if len(found) != 1 {
		d.Fatalf("%s where %q is %q", key, where, found)
	}
	return found[0]
}

// equals checks a cell against a value of the document, unless the document has none.
func (d tabled) equals(want any, key string, where ...string) {
	d.Helper()
	switch value := want.(type) {
	case nil:
		return
	case float64:
		want = strconv.FormatFloat(value, 'f', -1, 64)
	case bool:
		want = "no"
		if value {
			want = "yes"
		}
	}
	if got := d.cell(key, where...); got != fmt.Sprint(want) {
		d.Errorf("%s where %q is %s, want %v", key, where, got, want)
	}
}

// checkDocuments reads the four documents of a folder by itself, and finds their figures in compare's tables.
func checkDocuments(t *testing.T, dir string) {
	for name, check := range map[string]func(*testing.T, string, string){
		"coder-vs-ref.json": checkRunDocument, "prune-sweep.json": checkSweep, "kv-profiles.txt": checkProfiles,
		"campaign-manifest.json": checkManifest,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, filepath.Join(dir, name), string(evalstest.Read(t, filepath.Join(dir, name))))
		})
	}
}

func checkRunDocument(t *testing.T, file, text string) {
	d := tabulate(t, file, "aime2025-layer-cosines", "aime2025-tier-shares", "livecodebench-task-scores")
	document := decode[object](t, text)
	perplexity := regexp.MustCompile(`^(?:lcb_ppl_(\w+)|(\w+)_ppl)_(coder|ref)$`)
	score := regexp.MustCompile(`^(?:aime2025_accuracy|lcb_pass1_(\w+))_(coder|ref)$`)
	for suffix, name := range map[string]string{"": "aime2025_benchmark", "-2": "livecodebench_rolling_window"} {
		block := document[name].(object)
		for _, key := range []string{"mean_kld", "top1_agreement_pct", "top5_agreement_pct"} {
			d.equals(block[key], key, "table", "ranking"+suffix)
		}
		for key, value := range block {
			if parts := perplexity.FindStringSubmatch(key); parts != nil {
				d.equals(value, "ppl_"+parts[3], "table", "domains"+suffix, "domain", parts[1]+parts[2])
			} else if parts := score.FindStringSubmatch(key); parts != nil {
				got, _ := strconv.ParseFloat(d.cell("score_"+parts[2], "table", "scores"+suffix, "part",
					cmp.Or(parts[1], "overall")), 64)
				want, _ := strconv.ParseFloat(strings.Trim(strings.Fields(value.(string))[1], "(%)"), 64)
				if want == 0 || math.Abs(got-want) > 0.005 {
					t.Errorf("%s is %v, want %v", key, got, value)
				}
			} else if strings.HasPrefix(key, "strata_") {
				d.equals(value, regexp.MustCompile(`_\d+_\d+`).ReplaceAllString(key, ""), "table", "tiers"+suffix)
			}
		}
		layers, _ := block["checkpoint_layers"].([]any)
		for _, layer := range layers {
			for _, key := range []string{"kind", "state_cos", "moe_cos"} {
				d.equals(layer.(object)[key], key, "table", "layers"+suffix, "layer",
					fmt.Sprint(layer.(object)["layer"]))
			}
		}
	}
	invents := func(row map[string]string) bool {
		return row["median_kld"]+row["strata_chance_hot_warm_pct"]+row["rank"] != ""
	}
	if slices.ContainsFunc(d.rows, invents) {
		t.Error("a figure that the document lacks is in a table")
	}
}

func checkSweep(t *testing.T, file, text string) {
	d := tabulate(t, file, "pruning-speed", "pruning-size")
	for _, variant := range decode[[]object](t, text) {
		for key, value := range variant {
			for built, plain := range map[string]string{
				`expert_gb_.*`: "expert_gb", `lru_moce\d+`: "moce", `.*_decode_tok_s_1th_moce`: "decode_tok_s_1th",
				`.*_decode_tok_s_4th_moce`: "decode_tok_s",
			} {
				key = regexp.MustCompile(built).ReplaceAllString(key, plain)
			}
			if _, figure := value.(float64); figure && key != "oos_lambda_moce" && key != "oos_protect_top_j" ||
				key == "tier2_pass_str" {
				d.equals(value, key, "variant", variant["variant"].(string))
			}
		}
	}
}

func checkProfiles(t *testing.T, file, text string) {
	d, rows := tabulate(t, file, "kv-speed", "kv-backend-truth"), 0
	_, text, _ = strings.Cut(text, "{")
	text = strings.NewReplacer(" | |\n| ", "\n", " | |", "").Replace("{" + text)
	for section, models := range decode[map[string]map[string]map[string]object](t, text) {
		for model, contexts := range models {
			for context, item := range contexts {
				for name, profile := range item["profiles"].(object) {
					rows++
					where := []string{
						"table", "kv-" + strings.ReplaceAll(section, "_", "-"), "model", model, "context", context,
						"profile", name,
					}
					for _, key := range []string{"latency_ms", "resident_bytes", "m3_fraction", "selector_us",
						"success", "qa_f1"} {
						d.equals(profile.(object)[key], key, where...)
					}
					matches, _ := item["output_match"].(object)
					d.equals(matches[name], "output_match", where...)
				}
			}
		}
	}
	if rows != len(d.rows) {
		t.Errorf("%d rows, want %d", len(d.rows), rows)
	}
}

func checkManifest(t *testing.T, file, text string) {
	d, counts := tabulate(t, file, "campaign-coverage", "campaign-checks"), map[[2]string]int{}
	for i, cell := range decode[struct{ Cells []object }](t, text).Cells {
		configuration := cell["configuration"].(object)
		counts[[2]string{path.Base(configuration["model"].(string)), cell["backends"].(string)}]++
		d.equals(configuration["id"], "id", "cell", strconv.Itoa(i+1))
		if endToEnd, planned := configuration["e2e"].(object); planned {
			d.equals(endToEnd["context_length"], "context_length", "cell", strconv.Itoa(i+1))
		}
	}
	for place, count := range counts {
		d.equals(count, place[1], "table", "coverage", "model", place[0])
	}
}

func TestDocumentsGiveTablesAndPlots(t *testing.T) {
	checkDocuments(t, filepath.Join("testdata", "documents"))
}

func TestMixedDocumentsKeepNamesAsText(t *testing.T) {
	out := t.TempDir()
	twin := evalstest.File(t, "twin.json", string(evalstest.Read(t, "testdata/documents/coder-vs-ref.json")))
	printed := moeval(t, 3, "compare", "testdata/documents", twin, "--format", "markdown", "--out", out, "--fail-if",
		"tier1_mean_kld>0.4")
	evalstest.Contains(t, printed.stderr, "cannot be shown to have the same tokens",
		"pruning.prune-sweep.json.variants.K8_reap.tier1_mean_kld is 0.4567")
	evalstest.Contains(t, printed.stdout, "| =1+1 &lt;script&gt;\\|\\`x\\` (twin.json) | 0.04321 |", "| 11.654321 |",
		"| 1,234,567 |", "covers 2 of the 4")
	evalstest.Contains(t, string(evalstest.Read(t, filepath.Join(out, "tables", "ranking.csv"))),
		"\n'=1+1 <script>|`x`")
	for _, name := range []string{"report.html", "report.md", "tables/ranking.md"} {
		if page, err := os.ReadFile(filepath.Join(out, name)); err != nil ||
			strings.Contains(string(page), "<script>") {
			t.Errorf("%s has the name as markup, or %v", name, err)
		}
	}
}
