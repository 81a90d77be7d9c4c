//go:build real

package livecodebench

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"strings"
	"testing"

	data "github.com/moeval/moeval/datasets/livecodebench"
	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/testenv"
)

// differences are the solutions whose verdict is not the official checker's, each with the rule of
// docs/reference/livecodebench.md that explains it.
var differences = map[string]string{
	"o1-preview/abc374_c": "prints from a thread that it does not join",
	"o1-preview/arc185_c": "prints from a thread that it does not join",
	"o1-mini/abc384_g":    doubledFences,
}

const doubledFences = "doubled fences, between the last two of which there is nothing"

func realSet(t *testing.T) *Set {
	t.Helper()
	return load(t, Options{Paths: []string{
		testenv.Shared(t, "data/livecodebench/full-tests.jsonl"),
		testenv.Shared(t, "data/livecodebench/partial-tests.jsonl"),
	}})
}

func readShared(t *testing.T, name string) (path string, content []byte) {
	t.Helper()
	path = testenv.Shared(t, "data/livecodebench/"+name)
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, content
}

var realModels = []string{"o1-mini", "o1-preview", "qwen2.5-7b", "qwen3-8b"}

func TestRealVerdicts(t *testing.T) {
	testenv.Python(t, "numpy")
	set := prepare(t, realSet(t), Execution{})
	index := map[string]int{}
	for i, item := range set.Items() {
		index[item.ID] = i
	}
	replies := map[string]string{}
	for _, model := range realModels {
		path, _ := readShared(t, "solutions/"+model+"_eval_all.json")
		file, err := rows.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		ids, responses, ok, err := data.ReadResponses(file)
		if !ok || err != nil {
			t.Fatal(ok, err)
		}
		for i, id := range ids {
			replies[model+"/"+id] = responses[i]
		}
	}
	_, content := readShared(t, "verdicts.csv")
	rows, err := csv.NewReader(strings.NewReader(string(content))).ReadAll()
	if err != nil || len(rows) != 305 || len(replies) != 304 {
		t.Fatal(len(rows), len(replies), err)
	}
	for _, row := range rows[1:] {
		name, official := row[0]+"/"+row[1], row[3] == "true"
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			verdict, err := set.Grade(t.Context(), index[row[1]], task.Reply{Text: replies[name]})
			if err != nil {
				t.Fatal(err)
			}
			rule, differs := differences[name]
			if passed := verdict.Score == 1; (passed != official) != differs {
				t.Errorf("got %q; officially it passes: %v; known difference: %q", verdict.Reason, official, rule)
			}
			t.Log(verdict.Reason)
		})
	}
}

func TestRealExtractionGivesThePublishedCode(t *testing.T) {
	for _, model := range realModels {
		_, content := readShared(t, "solutions/"+model+"_eval_all.json")
		var rows []struct {
			ID      string   `json:"question_id"`
			Outputs []string `json:"output_list"`
			Code    []string `json:"code_list"`
		}
		if err := json.Unmarshal(content, &rows); err != nil || len(rows) < 60 {
			t.Fatal(len(rows), err)
		}
		for _, row := range rows {
			differs := differences[model+"/"+row.ID] == doubledFences
			if got := extract(row.Outputs[0], false); (trim(got) != trim(row.Code[0])) != differs {
				t.Errorf("%s/%s: got %.80q, published %.80q", model, row.ID, got, row.Code[0])
			}
		}
	}
}

// None of these statements allows an error, though many have powers of ten.
func TestRealStatementsGetNoTolerance(t *testing.T) {
	for _, problem := range realSet(t).problems {
		if found := statedTolerance(problem.Statement).bound; found != nil {
			t.Errorf("%s: tolerance %v", problem.ID, found)
		}
	}
}
