//go:build real

package longbench

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	data "github.com/moeval/moeval/datasets/longbench"
	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/testenv"
)

func needJieba(t *testing.T) {
	_, err := data.Jieba(t.Context(), hub.New(nil), "")
	testenv.Need(t, "a download of jieba's package from PyPI", err, hub.ErrUnreachable)
}

func readJSON(t *testing.T, name string, into any) {
	content, err := os.ReadFile(testenv.Shared(t, "data/longbench/"+name))
	if err == nil && strings.HasSuffix(name, ".jsonl") {
		content = []byte("[" + strings.ReplaceAll(strings.TrimSpace(string(content)), "\n", ",") + "]")
	}
	if err == nil {
		err = json.Unmarshal(content, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestRealPublishedScores(t *testing.T) {
	var published map[string]float64
	readJSON(t, "pred/rwkv_6_v2_7b/result.json", &published)
	if len(published) != 20 {
		t.Fatalf("%d published scores", len(published))
	}
	needJieba(t)
	for name, want := range published {
		file := opened(t, testenv.Shared(t, "data/longbench/pred/rwkv_6_v2_7b/"+name+".jsonl"))
		graded, _, err := GradePredictionFiles(t.Context(), []*rows.File{file}, "", Options{})
		if err != nil {
			t.Fatal(err)
		}
		sum := 0.0
		for _, own := range graded {
			sum += own.Verdict.Score
		}
		if got := 100 * sum / float64(len(graded)); fmt.Sprintf("%.2f", got) != fmt.Sprintf("%.2f", want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestRealRowScores(t *testing.T) {
	const name = "pred/minilongbench-example.jsonl"
	var published []struct{ Score *float64 }
	readJSON(t, name, &published)
	needJieba(t)
	predictions, err := data.ReadPredictions(opened(t, testenv.Shared(t, "data/longbench/"+name)), "", 0)
	if err != nil {
		t.Fatal(err)
	}
	var rows []*data.Row
	for _, prediction := range predictions {
		rows = append(rows, prediction.Row)
	}
	g, err := newGrader(t.Context(), Options{}, rows)
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	for i, prediction := range predictions {
		if published[i].Score == nil {
			continue
		}
		compared++
		answer, got := prediction.Text, 0.0
		if !prediction.Task.FirstLineOnly() { // these scores were taken without that cut
			answer = extract(prediction.Task, answer)
		}
		for _, gold := range prediction.Answers {
			score, _ := g.score(prediction.Row, answer, gold)
			got = max(got, score)
		}
		if !(math.Abs(got-*published[i].Score) < 1e-12) {
			t.Errorf("%s: got %v, want %v", prediction.ID, got, *published[i].Score)
		}
	}
	if compared != 181 {
		t.Errorf("compared %d rows", compared)
	}
}

func TestRealRowsLoad(t *testing.T) {
	var budgets map[string]int
	readJSON(t, "config/dataset2maxlen.json", &budgets)
	budgets["v2"] = 128
	needJieba(t)
	folder := testenv.Shared(t, "data/longbench")
	paths := []string{filepath.Join(folder, "official"), filepath.Join(folder, "rebuilt"), filepath.Join(folder, "v2")}
	for _, prompts := range []string{folder, filepath.Join(folder, "config")} {
		set, err := Load(t.Context(), Options{Paths: paths, Prompts: prompts})
		if err != nil {
			t.Fatal(err)
		}
		tasks := map[string]bool{}
		for i, item := range set.Items() {
			tasks[item.Group] = true
			prompt, err := set.prompts[i].Load()
			if err != nil || item.MaxTokens != budgets[item.Group] || len(prompt) < 1000 ||
				strings.Contains(prompt, "$DOC$") {
				t.Errorf("%s has %d new tokens and %d bytes", item.ID, item.MaxTokens, len(prompt))
			}
		}
		if want := 3*10 + 13 + 17*4 + 13; len(set.Items()) != want || len(tasks) != 22 {
			t.Errorf("%d rows of %d tasks, want %d of 22", len(set.Items()), len(tasks), want)
		}
	}
}
