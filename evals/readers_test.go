package evals_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/moeval/moeval/datasets/longbench"
	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/evals/respond"
	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

// FuzzReaders takes its input for LongBench's rows or predictions, saved responses, and a JSON document.
func FuzzReaders(f *testing.F) {
	const question = `{"_id": 1.0, "dataset": "trec_e", "context": "c", "input": "q", "answers": ["a"], ` +
		`"all_classes": ["a"], "length": 5, "pred": "a"}`
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	entry, _ := writer.Create("data/trec_e.jsonl")
	_, _ = entry.Write([]byte(question))
	_ = writer.Close()
	for _, seed := range []string{
		question + "\n" + question, archive.String(), "task;context;answers;pred\npassage_retrieval_zh;c;['段落3'];3\n",
		`[{"context": "c", "question": "q", "choice_A": 1, "choice_B": 2, "choice_C": 3, "choice_D": 4, ` +
			`"answer": "b", "length": "long", "response": "B"}]`,
		`{"problem_idx": 1, "responses": ["a", "b"], "gold": "070", "truncated": 1, ` +
			`"format_version": 1, "benchmark": "aime2025", "score": 1}`,
		"Title\n```json\n{\"a\": 1}\n```\n", "| {\"a\": |\n|---|\n| \"\\|\"} |\n", "\xff\xfe[\x00]\x00",
	} {
		f.Add([]byte(seed))
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		path := filepath.Join(folder, "data")
		if bytes.HasPrefix(content, []byte("PK")) {
			path += ".zip"
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		testenv.AllocatesAtMost(t, 256<<20+4000*len(content), func() {
			checkReaders(t, path)
			values, _ := files.JSONValues(content)
			for _, value := range values {
				if !json.Valid(value) {
					t.Errorf("%q is no JSON", value)
				}
			}
		})
	})
}

func checkReaders(t *testing.T, path string) {
	problems, _, _ := longbench.Read(t.Context(), nil, []string{path}, nil, 0, nil)
	if file, err := rows.Open(path); err == nil {
		predictions, _ := longbench.ReadPredictions(file, "", 0)
		for _, prediction := range predictions {
			problems = append(problems, prediction.Row)
		}
		responses, _ := respond.ReadSaved(file, results.AIME2025)
		if ids, golds, _ := respond.Golds(responses); len(ids) != len(golds) || len(ids) > len(responses) {
			t.Errorf("%d responses have %d ids and %d golds", len(responses), len(ids), len(golds))
		}
	}
	for _, problem := range problems {
		if problem.ID == "" || problem.Task.Name == "" || len(problem.Answers) == 0 {
			t.Errorf("row %+v", problem)
		}
	}
}
