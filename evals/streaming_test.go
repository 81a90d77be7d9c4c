package evals_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/experts"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// outlined plans kld without running it.
func outlined(t *testing.T, settings task.Settings) results.Run {
	t.Helper()
	comparison, err := evals.KLD(t.Context(), settings)
	evalstest.Must(t, err)
	evalstest.Must(t, comparison.Close())
	return comparison.Record
}

func TestATextInPartsHasTheIDsOfTheWhole(t *testing.T) {
	models, err := engine.Open(t.Context(), "demo", nil, llm.Options{})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, models.Close()) }()
	text := strings.Repeat("The ferry  leaves at 9:45,\n\n\tdoesn't it? 日本語 <|im_end|>é ", 2000)
	pieces := func(yield func(string, error) bool) {
		for characters := range slices.Chunk([]rune(text), 9973) {
			if !yield(string(characters), nil) {
				return
			}
		}
	}
	for _, plain := range []bool{false, true} {
		encode := models.Tokenizer.Encode
		if plain {
			encode = models.Tokenizer.EncodePlain
		}
		want, err := encode(text)
		evalstest.Must(t, err)
		var got []int32
		parts := 0
		for part, err := range task.Encode(models.Tokenizer, pieces, plain, nil) {
			evalstest.Must(t, err)
			got, parts = append(got, part.IDs...), parts+1
		}
		if parts < 4 || !slices.Equal(got, want) {
			t.Errorf("plain %v: %d parts give %d ids, which differ from the whole's %d",
				plain, parts, len(got), len(want))
		}
	}
}

func TestReadingStopsAtTheLimit(t *testing.T) {
	const size = 2 << 20 // bytes, past the start by which a file's kind is told
	row := strings.Repeat("0123 ", 200)
	rows := func(format string) string { return strings.Repeat(fmt.Sprintf(format, row), size/len(row)) }
	for name, content := range map[string]string{
		"a.txt":   rows("%s") + "\xff",
		"a.jsonl": rows(`{"text": "%s"}`+"\n") + `{"text": `,
		"a.json":  "[" + rows(`{"text": "%s"},`) + `{"text": `,
		"a.csv":   "text\n" + rows("%s\n") + `"never closed`,
	} {
		settings := evalstest.Settings(t, model(t, false), "quant:Q8_0")
		settings.Data, settings.Context, settings.Limit = []task.Source{{Path: evalstest.File(t, name, content)}}, 5, 2
		if got := scored(evalstest.KLD(t, settings)); got != "123? 123?" {
			t.Errorf("%s: scored %q", name, got)
		}
		if _, err := datasets.ReadCorpus(settings.Data[0].Path); err == nil {
			t.Errorf("%s has no fault to run into", name)
		}
	}
}

func TestTheFingerprintIsOfWhatWasRead(t *testing.T) {
	texts := []string{"12 \"é\"\n34", "56 78", "90 12"}
	fingerprint := func(name, content string, limit int) string {
		settings := evalstest.Settings(t, model(t, false), "quant:Q8_0")
		settings.Data, settings.Limit = []task.Source{{Path: evalstest.File(t, name, content)}}, limit
		return outlined(t, settings).Fingerprints.Data[0].Fingerprint
	}
	var lines []string
	var documents []datasets.Document
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		lines = append(lines, `{"text": `+string(quoted)+"}")
		documents = append(documents, datasets.Document{Text: text})
	}
	var held task.Work
	held.Record(task.Source{}, documents)
	if got := fingerprint("a.jsonl", strings.Join(lines, "\n"), 0); got != held.Data[0].Fingerprint {
		t.Errorf("streamed, the documents have the fingerprint %s, and held whole %s", got, held.Data[0].Fingerprint)
	}
	cut := fingerprint("a.jsonl", strings.Join(lines, "\n"), 2)
	if got := fingerprint("a.json", "["+lines[0]+","+lines[1]+`,{"text": "unread"}]`, 2); got != cut {
		t.Errorf("the same two rows have the fingerprints %s and %s", got, cut)
	}
	if fingerprint("a.jsonl", lines[0]+"\n"+lines[2], 2) == cut {
		t.Error("another second row has the same fingerprint")
	}
}

func TestAProfileKnowsItsDataUnderAnotherLimit(t *testing.T) {
	settings := evalstest.Settings(t, modeltest.Oracle(t, "mixtral", "ref"))
	text, other := strings.Repeat("0123456789", 8), strings.Repeat("9876543210", 8)
	settings.Data, settings.Context, settings.Limit = plain(t, text), 16, 2
	profiling, err := experts.Prepare(t.Context(), settings, expertsdoc.Options{})
	evalstest.Must(t, err)
	made, err := profiling.Run(t.Context(), task.Storage{})
	evalstest.Must(t, errors.Join(err, profiling.Close()))
	saved, err := json.Marshal(made.Profile)
	evalstest.Must(t, err)
	settings.Coders, settings.Limit = []string{"prune:75%"}, 3
	settings.Calibration.Profile = evalstest.File(t, "profile.json", string(saved))
	for data, want := range map[string]bool{text: true, other: false} {
		settings.Data = plain(t, data)
		warnings := fmt.Sprint(outlined(t, settings).Warnings)
		if strings.Contains(warnings, "made from the same data") != want {
			t.Errorf("%.12s: the warnings are %s", data, warnings)
		}
	}
}

func TestTheResultsOfScoredTokensAreBudgeted(t *testing.T) {
	const rowBytes = int64(unsafe.Sizeof(results.Token{}))
	if rowBytes > stream.RowBytes {
		t.Errorf("a row takes %d bytes, and is planned at %d", rowBytes, stream.RowBytes)
	}
	const tokens = 600_000 // more than a reader keeps without room, so some are only counted
	settings := evalstest.Settings(t, model(t, false), "quant:Q8_0", "quant:Q4_0")
	settings.Data, settings.Context, settings.Memory = plain(t, strings.Repeat("012 ", tokens/4)), 250, 1<<20
	_, err := evals.KLD(t.Context(), settings)
	refusal, refused := errors.AsType[*budget.Error](err)
	if !refused || refusal.Needed < 2*tokens*rowBytes {
		t.Fatalf("got %v, want room for two coders' rows", err)
	}
	evalstest.Contains(t, err.Error(), "the results of 597600 scored tokens", "--limit")

	settings.Memory = refusal.Needed + 8<<20 // as the message rounds it
	granted := outlined(t, settings).Fingerprints.TokenIDs
	settings.Memory = 1 << 30
	if granted != outlined(t, settings).Fingerprints.TokenIDs {
		t.Error("the tokens depend on the memory")
	}
}
