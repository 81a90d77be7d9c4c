package longbench

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	data "github.com/moeval/moeval/datasets/longbench"
	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
)

type row = map[string]any

func write(t *testing.T, folder, name string, values ...any) string {
	t.Helper()
	var content []byte
	for _, value := range values {
		line, _ := json.Marshal(value)
		if text, isText := value.(string); isText {
			line = []byte(text)
		}
		content = append(append(content, line...), '\n')
	}
	path := filepath.Join(folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, content[:len(content)-1], 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// setOf loads rows offline, with one template for all of v1 and a dictionary of three words.
func setOf(t *testing.T, template string, rows ...any) *Set {
	t.Helper()
	t.Setenv("HF_HUB_OFFLINE", "1")
	folder, templates := t.TempDir(), row{}
	for _, each := range data.Tasks {
		templates[each.Base()] = template
	}
	write(t, folder, "dataset2prompt.json", templates)
	write(t, folder, "0shot.txt", "$DOC$$Q$$C_A$$C_B$$C_C$$C_D$")
	write(t, folder, "dict.txt", "山水 5", "画家 5", "河流 5")
	write(t, folder, "finalseg/prob_start.py", "P={'B': -1, 'S': -1}")
	for _, name := range []string{"trans", "emit"} {
		write(t, folder, "finalseg/prob_"+name+".py",
			"P={'B': {'E': -1}, 'E': {'S': -1}, 'M': {'E': -1}, 'S': {'S': -1}}")
	}
	set, err := Load(t.Context(), Options{
		Paths: []string{write(t, folder, "rows.jsonl", rows...)}, Prompts: folder, Jieba: folder,
	})
	if err == nil {
		err = set.LoadWhole()
	}
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func v1(name string, answers ...string) row {
	return row{
		"dataset": name, "context": "text", "input": "why?", "answers": answers,
		"all_classes": []string{"City", "Date"}, "length": 1,
	}
}

func v2(context, question string) row {
	return row{
		"context": context, "question": question, "choice_A": "", "choice_B": "", "choice_C": "", "choice_D": "",
		"answer": "B",
	}
}

func with(r row, name string, value any) row {
	r[name] = value
	return r
}

func TestGrade(t *testing.T) {
	for _, c := range []struct {
		name          string
		row           row
		reply, reason string
		want          float64
	}{
		{"code is scored by insertions and deletions, not by difflib", v1("lcc", "return count / total"),
			"return total / count", "partly correct: Levenshtein similarity 0.700", 0.7},
		{"unrelated summaries score nothing", v1("gov_report", "dogs fetch sticks"), "cats chase mice",
			"wrong answer", 0},
		{"ROUGE counts distinct words", v1("gov_report", "the cat ran"), "the cat saw the cat", "partly", 2.0 / 3},
		{"the longest sentence that ROUGE can trace", v1("qmsum", "cat"), "cat" + strings.Repeat(" and", rougeSteps-1),
			"partly", 2.0 / 3},
		{"a longer one", v1("qmsum", "cat"), "cat" + strings.Repeat(" and", rougeSteps),
			"wrong answer: a sentence is too long", 0},
		{"the best answer counts", v1("hotpotqa", "a lake", "Lake Merrin", "no"), "The lake Merrin.", "correct", 1},
		{"every line counts", v1("hotpotqa", "yes"), "yes\nQuestion: why", "partly", 0.5},
		{"only the first line counts", v1("triviaqa_e", "yes"), "\nyes\nQuestion: why", "correct", 1},
		{"two classes", v1("lsht", "City"), "City or Date", "partly", 0.5},
		{"fences and comments are passed over", v1("repobench-p", "  x = 1"), "```python\n# set x\n  x = 1\ny",
			"correct", 1},
		{"count", v1("passage_count", "7"), "7 of 17", "partly", 0.5},
		{"retrieval", v1("passage_retrieval_zh", "段落12"), "12", "correct", 1},
		{"Chinese F1 is over words", v1("multifieldqa_zh", "山水画家"), "山水，河流。", "partly", 0.5},
		{"Chinese ROUGE keeps marks", v1("vcsum", "山水画家"), "山水，河流", "partly", 0.4},
		{"thinking is passed over", v1("trec", "City"), "<think>\nDate?\n</think>\n\nCity", "correct", 1},
		{"unfinished thinking", v1("trec", "City"), "<think>City", "no answer: ", 0},
		{"nothing", v1("qasper", "yes"), " \n", "no answer", 0},
		{"brackets come first", v2("", "?"),
			"The correct answer is A? The correct answer is **(B)**. The correct answer is (C)", "correct", 1},
		{"no brackets", v2("", "?"), "The correct answer is C", "wrong answer", 0},
		{"no sentence", v2("", "?"), "the correct answer is (B)", "no answer", 0},
	} {
		got, err := setOf(t, "{context}", c.row).Grade(t.Context(), 0, task.Reply{Text: c.reply})
		if err != nil || !(math.Abs(got.Score-c.want) < 1e-8) || !strings.HasPrefix(got.Reason, c.reason) {
			t.Errorf("%s: got %v, %q, %v; want %v, %q", c.name, got.Score, got.Reason, err, c.want, c.reason)
		}
	}
}

func TestRequests(t *testing.T) {
	const want = "Text:\na {input} b\nQ: why?"
	items := setOf(t, "Text:\n{context}\nQ: {input}",
		with(v1("qasper", "x"), "context", "a {input} b"), with(v1("samsum_e", "x"), "context", "a {input} b"),
		v2("a ", " b")).Items()
	if got := items[0]; len(got.Prompt.Messages) != 1 ||
		!reflect.DeepEqual(got.Prompt.Messages[0], llm.Message{Role: "user", Content: want}) ||
		got.Sampling != (llm.Sampling{}) || got.MaxTokens != 128 || got.Stop != nil || got.Group != "qasper" {
		t.Errorf("a greedy chat: %+v", got)
	}
	if got := items[1]; got.Prompt.Text != want || got.Prompt.Messages != nil ||
		!slices.Equal(got.Stop, []string{"\n"}) {
		t.Errorf("plain text up to a line break: %+v", got)
	}
	if got := items[2]; got.Prompt.Messages[0].Content != "ab" || got.Sampling.Temperature != 0.1 ||
		got.MaxTokens != 128 || got.Gold != "B" {
		t.Errorf("v2: %+v", got)
	}
}

func TestFingerprintFollowsRowsAndTemplates(t *testing.T) {
	original := setOf(t, "{context}", v1("qasper", "x")).Fingerprint()
	if setOf(t, "{context}", v1("qasper", "x")).Fingerprint() != original {
		t.Error("it depends on the file's place")
	}
	for i, other := range []*Set{
		setOf(t, "{context}.", v1("qasper", "x")), setOf(t, "{context}", v1("qasper", "y")),
		setOf(t, "{context}", v1("musique", "x")), setOf(t, "{context}", with(v1("qasper", "x"), "context", "tent")),
	} {
		if other.Fingerprint() == original {
			t.Errorf("change %d went unnoticed", i)
		}
	}
}

// offline makes every download fail.
func offline(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
}

func TestSamplesNeedNoDownload(t *testing.T) {
	offline(t)
	set, err := Load(t.Context(), Options{Paths: []string{"sample"}, Tasks: []string{"v1", "v2"}})
	if err != nil {
		t.Fatal(err)
	}
	metrics := map[string]bool{}
	for i, item := range set.Items() {
		reply := set.rows[i].Answers[0]
		metrics[item.Labels["metric"]] = true
		if item.Group == "v2" {
			reply = "The correct answer is " + reply
		}
		verdict, _ := set.Grade(t.Context(), i, task.Reply{Text: reply})
		if verdict.Reason != "correct" || set.prompts[i].Size() > 700 {
			t.Errorf("%s, of %d bytes: its own answer is %q", item.ID, set.prompts[i].Size(), verdict.Reason)
		}
	}
	if len(metrics) != 7 || set.Source() != "sample" {
		t.Errorf("%s has the metrics %v", set.Source(), metrics)
	}
}

func TestOnlyWhatIsNeededIsFetched(t *testing.T) {
	offline(t)
	for _, c := range []struct {
		task      string
		gradeOnly bool
		want      string
	}{{"lsht", true, "<nil>"}, {"lsht", false, "--prompts DIR"}, {"dureader", true, "--jieba DIR"}} {
		_, err := Load(t.Context(), Options{
			Paths: []string{write(t, t.TempDir(), "rows.jsonl", v1(c.task, "x"))}, GradeOnly: c.gradeOnly,
		})
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestPredictionFiles(t *testing.T) {
	offline(t)
	folder := t.TempDir()
	answered := []any{
		row{"pred": "yes\nno", "answers": []string{"yes"}, "all_classes": nil}, row{
			"pred": "", "answers": []string{"yes"},
		},
	}
	chosen := row{"_id": "q", "answer": "B", "response": "The correct answer is (B)", "pred": nil, "judge": false}
	for _, c := range []struct{ path, task, want string }{
		{write(t, folder, "triviaqa.jsonl", answered...), "", "triviaqa 1=1.00 2=0.00"},
		{write(t, folder, "triviaqa.jsonl", answered...), "hotpotqa", "hotpotqa 1=0.67 2=0.00"},
		{write(t, folder, "model.jsonl", answered...), "", "nothing names its task"},
		{write(t, folder, "model-v2.jsonl", chosen), "", "v2 q=1.00"},
		{write(t, folder, "model-v2.jsonl", chosen), "lcc", "no rows of the task lcc"},
		{write(t, folder, "lcc.jsonl", row{"pred": nil, "answers": []string{"x"}}), "",
			"line 1: its prediction is null"},
	} {
		graded, summary, err := GradePredictionFiles(t.Context(), []*rows.File{opened(t, c.path)}, c.task, Options{})
		got := ""
		for _, own := range summary.Tasks {
			got += own.Name
		}
		for _, own := range graded {
			got += fmt.Sprintf(" %s=%.2f", own.ID, own.Verdict.Score)
		}
		if !data.IsPredictionFile(opened(t, c.path)) || got != c.want && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s as %q: got %q, %v; want %q", c.path, c.task, got, err, c.want)
		}
	}
	for _, other := range []row{{"id": "1", "response": "yes"}, v1("qasper", "x"), v2("a", "b")} {
		if data.IsPredictionFile(opened(t, write(t, folder, "other.jsonl", other))) {
			t.Errorf("%v was taken for a prediction", other)
		}
	}
}

func opened(t *testing.T, path string) *rows.File {
	t.Helper()
	file, err := rows.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return file
}
