package results_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/resultstest"
)

// These were written in format version 1, from made-up measurements. They must open for ever: never rewrite them.
const (
	stored         = "testdata/version-1"
	storedGenerate = "testdata/version-1-generate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRoundTrip(t *testing.T) {
	inputs := []assemble.Input{
		resultstest.Suite(resultstest.Shape{Layers: 2, Experts: 8, Sequences: 4, Length: 6,
			Domains: []string{"math", "code"}, Problems: 3, Damage: 0.1}),
		resultstest.Generated(resultstest.Run{Benchmark: results.AIME2025, Problems: 9, Samples: 2, Damage: 0.1,
			Failures: 0.6, Server: true}),
		resultstest.Generated(resultstest.Run{Benchmark: results.LiveCodeBench, Problems: 9, Samples: 1, Damage: 0.1,
			Failures: 0.3}),
		resultstest.Generated(resultstest.Run{Benchmark: results.LongBench, Tasks: 5, Problems: 15, Samples: 1,
			Damage: 0.1, Server: true, TopK: 5}),
	}
	for _, shape := range []resultstest.Shape{
		{Layers: 2, Experts: 8, Sequences: 4, Length: 6, Domains: []string{"math", "code"}, Problems: 3, Damage: 0.1},
		{Layers: 1, Sequences: 3, Length: 3000, Domains: []string{"overall_x", "<数学>", "overall_x_delta"}, Damage: 0.1},
		{Layers: 1, Experts: 2, Sequences: 1, Length: 2, Damage: 0.1},
	} {
		in := resultstest.Input(shape)
		in.Protocol = assemble.ProtocolLlamaCpp
		inputs = append(inputs, in)
	}
	for index, in := range inputs {
		want, dir := resultstest.Folder(t, in), t.TempDir()
		claimed, err := folder.Claim(dir, want.Run, nil, false)
		must(t, err)
		must(t, claimed.Write(0, want, nil))
		got, err := results.Read(dir)
		must(t, err)
		if !reflect.DeepEqual(got.Document, want.Document) || !reflect.DeepEqual(got.Tokens, want.Tokens) ||
			!reflect.DeepEqual(got.Samples, want.Samples) {
			t.Errorf("input %d: got %+v, want %+v", index, got.Document.Blocks()[0], want.Document.Blocks()[0])
		}
		for name, value := range map[string]any{"result.json": got.Document, "run.json": got.Run} {
			text, err := folder.JSON(value)
			must(t, err)
			if saved, _ := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(text, saved) ||
				bytes.Contains(text, []byte(`\u003c`)) {
				t.Errorf("%s changed, or is escaped: %s", name, text)
			}
		}
	}
}

func TestStoredRunOpensAndLosesNoKey(t *testing.T) {
	got, err := results.Read(stored)
	must(t, err)
	if len(got.Tokens) != 20 || got.Tokens[19].Domain != "code" || got.Tokens[19].Sequence != 3 {
		t.Errorf("got tokens %+v", got.Tokens)
	}
	if slices.ContainsFunc(got.Tokens, func(token results.Token) bool { return token.RefTop1Prob != 0 }) {
		t.Errorf("confidences that the file lacks were read: %+v", got.Tokens)
	}
	losesNoKey(t, stored, got)
}

func TestStoredGenerateRunOpensAndLosesNoKey(t *testing.T) {
	got, err := results.Read(storedGenerate)
	must(t, err)
	losesNoKey(t, storedGenerate, got)
	block, failed := got.Document.LCB, 0
	for _, sample := range got.Samples {
		if sample.Error != nil && sample.Response == nil && sample.Score == nil {
			failed++
		}
	}
	if len(got.Samples) != 12 || failed == 0 || failed != block.Generation.FailedCoder+block.Generation.FailedRef ||
		!block.LowerBound {
		t.Errorf("got %d samples, of which %d failed, and %+v", len(got.Samples), failed, block.Generation)
	}

	for text, want := range map[string]string{
		`{"format_version": 1}`: "different runs", "\n" + `{"format_version": 2}`: "line 2, has format version 2",
		`{"id`: "damaged",
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(storedGenerate)))
		must(t, os.WriteFile(filepath.Join(dir, "samples.jsonl"), []byte(text), 0o666))
		if _, err := results.Read(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func losesNoKey(t *testing.T, dir string, got results.Folder) {
	t.Helper()
	for name, value := range map[string]any{"result.json": got.Document, "run.json": got.Run} {
		text, err := folder.JSON(value)
		must(t, err)
		saved, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		for line := range strings.Lines(string(saved)) {
			if !bytes.Contains(text, []byte(strings.Trim(line, " ,\r\n"))) {
				t.Errorf("%s lost %s", name, line)
			}
		}
	}
}

func TestReadRefuses(t *testing.T) {
	table := func(version string, rows any) string {
		var out bytes.Buffer
		writer := parquet.NewWriter(&out, parquet.KeyValueMetadata("format_version", version))
		must(t, writer.Write(rows))
		must(t, writer.Close())
		return out.String()
	}
	for _, c := range []struct{ file, text, want string }{
		{"result.json", `{"format_version": 2, "model": {}}`, "result.json has format version 2"},
		{"run.json", `{"format_version": 2}`, "update moeval"},
		{"tokens.parquet", table("2", results.Token{}), "tokens.parquet: has format version 2"},
		{"tokens.parquet", table("1", results.Token{}), "different runs"},
		{"tokens.parquet", table("1", struct{ Other int32 }{}), "lacks the column"},
		{"tokens.parquet", "PAR1 cut off", "damaged"},
		{"tokens.parquet", "", "tokens.parquet"},
		{"result.json", `{"format_version": 1, "mod`, "damaged"},
		{"result.json", `{}`, "no format version"},
		{"result.json", "", "not finished"},
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(stored)))
		must(t, os.Remove(filepath.Join(dir, c.file)))
		if c.text != "" {
			must(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.text), 0o666))
		}
		if _, err := results.Read(dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
