// Package evalstest runs small comparisons for tests, and checks their results against an oracle's.
package evalstest

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

// Settings compares models in float32 on the rows that the oracle pairs share.
func Settings(t testing.TB, ref string, coders ...string) task.Settings {
	t.Helper()
	settings := task.Defaults()
	settings.Ref, settings.Coders = ref, coders
	settings.Data = []task.Source{{Path: modeltest.Oracle(t, "llama", "data.jsonl")}}
	settings.Precision, settings.Threads, settings.Memory = task.Exact, 2, 1<<30
	return settings
}

// Brief is Settings on the first 48 tokens alone, and on one thread.
func Brief(t testing.TB, ref string, coders ...string) task.Settings {
	t.Helper()
	settings := Settings(t, ref, coders...)
	settings.Context, settings.Limit, settings.Threads = 48, 1, 1
	return settings
}

// Try runs kld under a protocol, which may be "".
func Try(t testing.TB, settings task.Settings, protocol string) ([]results.Folder, error) {
	settings.Protocol = cmp.Or(protocol, task.OwnProtocol)
	comparison, err := evals.KLD(t.Context(), settings)
	if err != nil {
		return nil, err
	}
	folders, err := comparison.Run(t.Context(), task.Storage{})
	return folders, errors.Join(err, comparison.Close())
}

// All runs kld, which must succeed, and returns each coder's results.
func All(t testing.TB, settings task.Settings) []results.Folder {
	t.Helper()
	folders, err := Try(t, settings, "")
	Must(t, err)
	return folders
}

// KLD is All for one coder.
func KLD(t testing.TB, settings task.Settings) results.Folder {
	t.Helper()
	return All(t, settings)[0]
}

// Refused checks that kld ends in an error of one or two lines that holds all the phrases.
func Refused(t testing.TB, settings task.Settings, phrases ...string) {
	t.Helper()
	folders, err := Try(t, settings, "")
	if err == nil {
		t.Errorf("got a mean KLD of %v, want an error with %q", folders[0].Document.KLD.MeanKLD, phrases)
		return
	}
	if strings.Count(err.Error(), "\n") > 1 {
		t.Errorf("the error has more than two lines: %v", err)
	}
	Contains(t, err.Error(), phrases...)
}

// Contains checks that a text holds all the phrases.
func Contains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in: %s", phrase, text)
		}
	}
}

// Warned checks that one warning holds all the phrases.
func Warned(t testing.TB, folder results.Folder, phrases ...string) {
	t.Helper()
	holdsAll := func(warning string) bool {
		return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(warning, phrase) })
	}
	if !slices.ContainsFunc(folder.Run.Warnings, holdsAll) {
		t.Errorf("want a warning with %q in %q", phrases, folder.Run.Warnings)
	}
}

// Zero checks that the coder computed exactly what the ref did.
func Zero(t testing.TB, folder results.Folder) {
	t.Helper()
	block, name := folder.Document.KLD, folder.Document.Model
	if block.MeanKLD != 0 || block.MaxKLD != 0 || block.Top1 != 100 || block.Overall.Delta != 0 ||
		block.RMSDeltaP != 0 {
		t.Errorf("%s: mean KLD %v, maximum %v, top-1 %v, perplexity %+v",
			name, block.MeanKLD, block.MaxKLD, block.Top1, block.Overall.Delta)
	}
	for _, layer := range block.Layers {
		outputCosine := *cmp.Or(layer.MoECos, new(1.0))
		if layer.StateCos != 1 || outputCosine != 1 {
			t.Errorf("%s: layer %d has the cosines %v and %v", name, layer.Layer, layer.StateCos, outputCosine)
		}
	}
}

// Close checks that the mean KLD is from 0 to a limit.
func Close(t testing.TB, folder results.Folder, limit float64) {
	t.Helper()
	if got := folder.Document.KLD.MeanKLD; !(got >= 0 && got <= limit) {
		t.Errorf("%s against %s: mean KLD %v, want at most %v",
			folder.Document.Model, folder.Document.BaseModel, got, limit)
	}
}

// Identical checks that two runs agree bit for bit in all but their timings.
func Identical(t testing.TB, what string, got, want results.Folder) {
	t.Helper()
	if !slices.Equal(got.Tokens, want.Tokens) {
		t.Errorf("%s: the tokens differ", what)
	}
	if !reflect.DeepEqual(got.Samples, want.Samples) {
		t.Errorf("%s: the samples differ", what)
	}
	untimed := func(document results.Document) []any {
		parts := []any{document.AIMEProblems, document.LCBProblems, document.LongBenchProblems}
		for _, timed := range document.Blocks() {
			block := *timed
			block.WallSeconds, block.MoESeconds, block.TokensPerSecond, block.MoELayerTokensPerSecond = 0, nil, nil, nil
			block.Layers = slices.Clone(block.Layers)
			for index := range block.Layers {
				block.Layers[index].Seconds, block.Layers[index].MoESeconds = 0, 0
			}
			parts = append(parts, block)
		}
		return parts
	}
	if !reflect.DeepEqual(untimed(got.Document), untimed(want.Document)) {
		t.Errorf("%s: the documents differ", what)
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Read returns a file's content.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	return content
}

// File writes a file in a new temporary folder, and returns its path.
func File(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Rows writes a JSON Lines file. A string becomes the row {"text": ...}.
func Rows[T any](t testing.TB, rows ...T) []task.Source {
	t.Helper()
	var lines strings.Builder
	for _, row := range rows {
		var value any = row
		if text, ok := value.(string); ok {
			value = map[string]string{"text": text}
		}
		Must(t, json.NewEncoder(&lines).Encode(value))
	}
	return []task.Source{{Path: File(t, "rows.jsonl", lines.String())}}
}

// Texts returns the rows that Settings compares on.
func Texts(t testing.TB) (texts []string) {
	t.Helper()
	for line := range strings.Lines(string(Read(t, modeltest.Oracle(t, "llama", "data.jsonl")))) {
		var row struct{ Text string }
		Must(t, json.Unmarshal([]byte(line), &row))
		texts = append(texts, row.Text)
	}
	return texts
}
