package plots

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/resultstest"
)

var ownWords = regexp.MustCompile(`(?i)(^|[^-\w])(coders?|refs?|probes?|tiers?|strata|nats|pareto|teacher)\b`)

// isPlain fails on a word that the readers of model cards do not know, unless it is a flag.
func (p parsed) isPlain(t *testing.T) {
	t.Helper()
	for line := range strings.Lines(p.text()) {
		if word := ownWords.FindString(line); word != "" {
			t.Errorf("found %q in %s", word, line)
		}
	}
}

// cardLadder returns runs of three publishers' files. They come in threes of about the same KLD, and each has the same
// caveat under its own name, and the same odd setting.
func cardLadder(t *testing.T, count int) (folders []results.Folder) {
	formats := strings.Fields("UD-Q8_K_XL Q8_0 Q6_K UD-Q5_K_XL Q5_K_M Q4_K_M IQ4_XS Q3_K_M IQ3_XXS UD-IQ2_XXS")
	for index := range count {
		in := resultstest.Input(resultstest.Shape{Layers: 1, Sequences: 9, Length: 8, Damage: 0.0002})
		in = resultstest.WithSettings(in, 0.01)
		for at := range in.Tokens {
			token := &in.Tokens[at]
			token.KLD = 1e-4*float64(int(1)<<(index/3)) + 1e-6*float64((int(token.Sequence)+index)%3)
		}
		publisher := []string{"bartowski", "mradermacher", "unsloth"}[index%3]
		in.Coder.Name = fmt.Sprintf("/secret/%s/Big-30B-A3B-Instruct-%s.gguf", publisher, formats[index/3])
		in.Coder.FileBytes, in.Ref.Name = int64(32-index)*1e9, "/secret/Big-30B-A3B-Instruct-BF16.gguf"
		in.DataSource = "/secret/wiki.txt"
		folder := resultstest.Folder(t, in)
		folder.Run.Settings["data"] = []string{in.DataSource}
		folder.Document.Caveats = []string{in.Coder.Name + ": the coder's tokenizer is not the ref's"}
		folders = append(folders, folder)
	}
	return folders
}

func TestThirtyFiles(t *testing.T) {
	folders := cardLadder(t, 30)
	whole := comparedRuns(t, folders...)
	p := whole.Page()
	_, card := reports(t, p)
	card.isPlain(t)
	card.omits(t, "secret")
	card.says(t, "The settings of all 30 tested models are not the reference's")
	want := []string{"each tested model: the tested model's tokenizer is not the reference's"}
	if got := card.caveats(); len(card.all("table")) != 1 || len(card.all("tr")) != 32 || !slices.Equal(got, want) {
		t.Errorf("got %d tables, %d rows and the caveats %q", len(card.all("table")), len(card.all("tr")), got)
	}
	if csv := string(page.CSV(p.Tables...)); strings.Contains(csv+fmt.Sprint(p.Tables), "secret") {
		t.Errorf("the tables name a folder:\n%.2000s", csv)
	}

	row := regexp.MustCompile(`(?m)^ +\d+  (bartowski|mradermacher|unsloth) \S+ .* [GM]B .*$`)
	for _, width := range []int{0, 100} {
		ranking := Text(whole.RankingPage(folders), Terminal{Width: width})
		compared := Text(whole.Selection(whole.Tables()), Terminal{Width: width})
		for _, text := range []string{ranking, compared} {
			rows := row.FindAllString(text, -1)
			tooWide := func(line string) bool { return widthOf(line) > 100 }
			if len(rows) != 30 || strings.Count(text, "  rank  run") != 1 || slices.ContainsFunc(rows, tooWide) ||
				strings.Count(text, "\n") > 60 {
				t.Errorf("at a width of %d:\n%s", width, text)
			}
		}
		evalstest.Contains(t, ranking, "Within noise of the row below: ranks ")
	}
}

func TestTheCardLinksFiguresThatAreDrawn(t *testing.T) {
	problems := resultstest.Shape{Layers: 1, Sequences: 2, Length: 3, Problems: 2, Damage: 0.1}
	suite := resultstest.Folder(t, resultstest.Suite(problems))
	generated := resultstest.Folder(t, resultstest.Generated(resultstest.Run{
		Benchmark: results.AIME2025, Problems: 2, Samples: 1, Damage: 0.1,
	}))
	link := regexp.MustCompile(`\]\(plots/(.*)\.png\)`)
	check := func(p page.Page, figures []Figure, want ...string) {
		t.Helper()
		var got []string
		for _, found := range link.FindAllStringSubmatch(Markdown(p, figures...), -1) {
			got = append(got, found[1])
		}
		if !slices.Equal(got, want) || link.MatchString(Markdown(p)) {
			t.Errorf("linked %q, want %q, and none that is not drawn", got, want)
		}
	}
	figures, err := OfRun(suite)
	evalstest.Must(t, err)
	check(suite.Page(), figures, "aime2025-kld-distribution", "livecodebench-kld-distribution")
	whole := comparedRuns(t, append(cardLadder(t, 2), suite, generated)...)
	figures, err = OfComparison(whole)
	evalstest.Must(t, err)
	check(whole.Page(), figures,
		"kld-kld-size", "aime2025-kld-size", "livecodebench-kld-size", "set2-aime2025-task-scores")
}
