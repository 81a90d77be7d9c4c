package text

import (
	"encoding/json"
	"io/fs"
	"maps"
	"math"
	"os"
	"strings"
	"testing"
)

// fixture is what tools/longbench_fixtures.py got from the Python packages.
type fixture struct {
	Files   map[string]string
	Classes []string
	Scores  [][4]any // metric, prediction, gold, score
	Cuts    []string // words joined by "|"
}

func reader(files map[string]string) func(string) ([]byte, error) {
	return func(path string) ([]byte, error) {
		if content, found := files[path]; found {
			return []byte(content), nil
		}
		return nil, fs.ErrNotExist
	}
}

func load(t *testing.T) (f fixture, s *Segmenter) {
	t.Helper()
	content, err := os.ReadFile("testdata/python.json")
	if err == nil {
		err = json.Unmarshal(content, &f)
	}
	if err == nil {
		s, err = NewSegmenter(reader(f.Files))
	}
	if err != nil || len(f.Cuts) == 0 {
		t.Fatalf("no fixture: %v", err)
	}
	return f, s
}

func TestScoresEqualPythons(t *testing.T) {
	f, s := load(t)
	rouge := func(prediction, gold string) float64 {
		score, _ := RougeL(prediction, gold, 900)
		return score
	}
	metrics := map[string]func(prediction, gold string) float64{
		"qa_f1":    F1,
		"rouge":    rouge,
		"count":    Count,
		"qa_f1_zh": func(p, g string) float64 { return SegmentedF1(s.Cut(p), s.Cut(g)) },
		"rouge_zh": func(p, g string) float64 {
			return rouge(strings.Join(s.Cut(p), " "), strings.Join(s.Cut(g), " "))
		},
		"code_sim":       func(p, g string) float64 { return Similarity(CodeLine(p), g) },
		"classification": func(p, g string) float64 { return Classification(p, g, f.Classes) },
	}
	partial := map[string]int{}
	for _, c := range f.Scores {
		name, prediction, gold, want := c[0].(string), c[1].(string), c[2].(string), c[3].(float64)
		if got := metrics[name](prediction, gold); !(math.Abs(got-want) < 1e-14) {
			t.Errorf("%s(%q, %q) = %v, want %v", name, prediction, gold, got, want)
		}
		if want > 0 && want < 0.99 {
			partial[name]++
		}
	}
	for name := range metrics {
		if partial[name] < 5 {
			t.Errorf("only %d cases of %s have a partial score", partial[name], name)
		}
	}
}

func TestCutsEqualJiebas(t *testing.T) {
	f, s := load(t)
	for _, want := range f.Cuts {
		if got := strings.Join(s.Cut(strings.ReplaceAll(want, "|", "")), "|"); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestRougeCountsTheStepsOfItsTrace(t *testing.T) {
	prediction := "cat" + strings.Repeat(" and", 9) // nine steps back to the match, which is the tenth
	if score, overflow := RougeL(prediction, "cat", 10); overflow || math.Abs(score-2.0/3) > 1e-7 {
		t.Errorf("within the limit: %v, %v", score, overflow)
	}
	for _, gold := range []string{"cat", prediction} {
		if score, overflow := RougeL(prediction, gold, 9); !overflow || score != 0 {
			t.Errorf("beyond the limit, against %q: %v, %v", gold, score, overflow)
		}
	}
}

// The expected values are from Python's decimal module.
func TestLogarithm(t *testing.T) {
	for number, want := range map[int64]float64{1: 0.0, 2: 0.6931471805599453, 3: 1.0986122886681098,
		10: 2.302585092994046, 1025: 6.932447891572509, 60101967: 17.91155312775522} {
		if got := logarithm(number); got != want {
			t.Errorf("logarithm(%d) = %v, want %v", number, got, want)
		}
	}
}

func TestDamagedTablesAreRefused(t *testing.T) {
	f, _ := load(t)
	emissions := f.Files["finalseg/prob_emit.py"]
	for _, c := range []struct{ path, content, want string }{
		{"dict.txt", "山 3\n水\n", "dict.txt: line 2"},
		{"dict.txt", "\n", "no words"},
		{"finalseg/prob_start.py", "import os", "no table"},
		{"finalseg/prob_start.py", "P={'B': f()}", "not a character and its log-probability"},
		{"finalseg/prob_emit.py", emissions[:len(emissions)-20], "no table for the state S"},
		{"finalseg/prob_trans.py", "", "prob_trans.py is missing"},
	} {
		files := maps.Clone(f.Files)
		files[c.path] = c.content
		if c.content == "" {
			delete(files, c.path)
		}
		if _, err := NewSegmenter(reader(files)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %.20q: got %v, want %q", c.path, c.content, err, c.want)
		}
	}
}
