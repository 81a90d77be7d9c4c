package card

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results/page"
)

func lines(t page.Table) (all []string) {
	for _, row := range t.Rows {
		var cells []string
		for _, cell := range row {
			cells = append(cells, page.If(cell.Tone == page.Strong, "*")+cell.Text)
		}
		all = append(all, strings.Join(cells, "|"))
	}
	return all
}

func TestSizesAreAsTheHubShowsThem(t *testing.T) {
	for want, size := range map[string]Size{
		"4.92 GB": {File: 4_920_734_368, Weights: 4_912_898_304}, "105 MB": {File: 105_454_432},
		"100 MB": {File: 99_960_000}, "1.00 GB": {File: 999_700_000}, "≈ 16.1 GB": {Weights: 16_060_522_496}, "": {},
	} {
		if got := size.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhatARefLacksIsADash(t *testing.T) {
	result := Result{Ref: Ref("/a/base.kld", Size{}, 0, ""), Rows: []Row{{
		Name: "Q4_0", Size: Size{File: 2e9}, Bits: new(4.5), Perplexity: new(6.5), RefPerplexity: new(6.25),
		MeanKLD: new(0.125), Tail: map[float64]float64{99.9: 2}, SameTop: new(90.0), RMSDeltaP: new(3.0),
	}}}
	want := []string{
		"base.kld (reference)|–|–|6.2500|0|0|100.00|0.00", "Q4_0|2.00 GB|4.50|6.5000|0.125|2.00|90.00|3.00",
	}
	if got := lines(result.Table(Options{})); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	want = []string{"0|base.kld (reference)|100.00", "0.125|Q4_0|–"}
	if got := lines(result.Table(Options{Columns: []string{"kld", "name", "top-5"}})); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheChoiceHonoursThePairedTests(t *testing.T) {
	// By rank. header is larger than plain only by a few bytes, and so has its size.
	sizes := []int64{800e6, 500e6, 400e6 + 300, 600e6, 400e6, 450e6, 300e6, 350e6, 0}
	names := strings.Fields("large middle header close plain far small twin served")
	outcomes := map[string]Outcome{
		"middle header": WithinNoise, "middle close": WithinNoise, "header close": WithinNoise,
		"header far": WithinNoise, "small twin": Identical, // so only plain beats far
	}
	result := Result{Compare: func(better, worse int) Outcome {
		if outcome, listed := outcomes[names[better]+" "+names[worse]]; listed {
			return outcome
		}
		return Beaten
	}}
	for index, name := range names {
		result.Rows = append(result.Rows, Row{Name: name, Rank: index + 1, Size: Size{File: sizes[index]}})
	}
	var s page.Section
	result.ShowChoice(&s, page.Card)
	var got []string
	for _, part := range s.Parts {
		for _, fact := range part.Facts {
			got = append(got, page.Join("; ", fact.Label, fact.Value, fact.Remark))
		}
	}
	want := []string{
		"300 MB; small", "400 MB; header", "500 MB; middle; the smaller header is within noise of it", "800 MB; large",
		"By header; plain", "By plain; far", "As small; twin", "Behind middle; close",
	}
	if !slices.Equal(got, want) || !slices.Equal(result.BeatenNames(), []string{"plain", "far"}) || result.HasChoice() {
		t.Errorf("got %q", got)
	}
	rows := lines(result.Table(Options{Columns: []string{"name"}}))[1:]
	if want := "*large close *middle far *header plain twin *small served"; strings.Join(rows, " ") != want {
		t.Errorf("got the rows %q", rows)
	}
}

func TestPlainWordsLeaveNamesAlone(t *testing.T) {
	plain := PlainWords(map[string]string{"a/my ref.gguf": "my ref", "b/x.gguf": "Qwen3-Coder probe"})
	for text, want := range map[string]string{
		"the ref's and the coder's, by 0.5 nats.": "the reference's and the tested model's, by 0.5.",
		"a/my ref.gguf: not the ref (ref).":       "my ref: not the reference (reference).",
		"b/x.gguf beats Qwen3-Coder probe":        "Qwen3-Coder probe beats Qwen3-Coder probe",
		"not the ref's. Its tiers: none":          "not the reference's. Its expert usage groups: none",
		`--ref-cache, ref.gguf, "coder", refuse`:  `--ref-cache, ref.gguf, "coder", refuse`,
	} {
		if got := plain(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCommandsHavePublicNamesOnly(t *testing.T) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	settings := map[string]any{
		"data": []any{
			"wiki=/secret/a/it's.txt", "secret/it's.txt",
			"/secret/datasets--org--set/snapshots/" + commit + "/x/y.jsonl",
		},
		"ctx": 1048576.0, "seed": uint64(1<<63 + 1), "tiers": []any{json.Number("15.0"), json.Number("30.0")},
		"limit": nil, "precision": "auto", "weights-only": true, "thinking": new(false), "stop": []string{"\n"},
		"out": "/secret/run", "ref-cache": "/secret/cache", "no-sandbox": true, "unknown": "/secret",
	}
	var runs []Run
	for _, coder := range []Run{
		{Coder: "/secret/one/m.gguf", Publisher: "one"},
		{Coder: "/secret/two/m.gguf", Publisher: "two", Name: "my own"},
		{Coder: "org/name:Q4/m-Q4.gguf"}, {Coder: "http://secret:1/v1#m"}, {Coder: "prune:50%"},
		{Coder: "/secret/other/m.gguf"},
	} {
		coder.Command, coder.Settings, coder.Ref = "kld", settings, "/secret/m.gguf"
		runs = append(runs, coder)
	}
	settings = map[string]any{"layers": []int{0, 2}}
	runs = append(runs, Run{Command: "layers", Ref: "demo", Coder: "demo", Settings: settings})
	want := []string{
		`moeval kld --ref m.gguf --data 'wiki=it'\''s.txt' --data '2/it'\''s.txt' ` +
			"--data hf://datasets/org/set@" + commit + "/x/y.jsonl --ctx 1048576 --weights-only " +
			`--seed 9223372036854775809 --stop $'\012' --thinking off --coder one/m.gguf --coder 'my own=two/m.gguf' ` +
			"--coder org/name:Q4/m-Q4.gguf --coder 'SERVER_URL#m' --coder prune:50% --coder 2/m.gguf",
		"moeval layers --ref demo --layers 0,2 --coder demo",
	}
	got := Commands(runs)
	for index := range got {
		got[index] = strings.ReplaceAll(got[index], " \\\n  ", " ")
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
