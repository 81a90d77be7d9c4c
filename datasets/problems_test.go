package datasets

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/testenv"
)

var twoProblems = []Problem{
	{ID: "1", Statement: "Add 30, 40.", Answer: 70}, {ID: "2", Statement: "Take 5;\nsubtract 5.", Answer: 0},
}

const twoProblemsJSON = `{"id": 1, "problem": "Add 30, 40.", "answer": 70}
{"id": "2", "problem": "Take 5;\nsubtract 5.", "answer": "000"}
`

func wantProblems(t *testing.T, path string, want ...Problem) {
	t.Helper()
	if got, err := ReadProblems(path); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s: got %#v, error %v\nwant %#v", filepath.Base(path), got, err, want)
	}
}

func twoProblemsParquet(t *testing.T) string {
	type record struct {
		Index   int64    `parquet:"problem_idx"`
		Problem string   `parquet:"problem"`
		Answer  int64    `parquet:"answer,decimal(2:12)"`
		Types   []string `parquet:"problem_type,list"`
	}
	return inParquet(t, record{1, twoProblems[0].Statement, 7000, []string{"a", "b"}}, record{
		2, twoProblems[1].Statement, 0, nil,
	})
}

func TestProblemLayouts(t *testing.T) {
	const second = "\"Take 5;\nsubtract 5.\""
	for name, text := range map[string]string{
		"a.jsonl": twoProblemsJSON, "a.json": twoProblemsJSON, "a.txt": twoProblemsJSON,
		"pandas.json": `{"id": {"10": 2, "9": 1.0}, "question": {"10": "Take 5;\nsubtract 5.", ` +
			`"9": "Add 30, 40."}, "gold": {"10": 0.0, "9": 70.0}}`,
		"nested.json": `[{"meta": {"id": 1}, "prompt": [{"role": "system", "content": "S"}, {"role": "user", ` +
			`"content": "Add 30, 40."}], "reward_model": {"ground_truth": [70]}},
			{"ID": 2, "Problem": "Take 5;\nsubtract 5. ", "expectedAnswer": 0, "answer": "a model's guess"}]`,
		"comma.csv":  "id,problem,answer\n1,\"Add 30, 40.\",070\nid,problem,answer\n2," + second + ",0",
		"padded.csv": "id, problem, answer\n1, \"Add 30, 40.\" , 70\n2, " + second + ", 0\n",
		"semicolon.csv": "sep=;\nThe \"problem\" and answer list;;\n\nID;Question;Final Answer;\n1;Add 30, " +
			"40.;70,0;\n;;;\n2;" + second + ";0;\n",
		"tab.txt":  "\tid\tproblem\treward_model.ground_truth\n0\t1\tAdd 30, 40.\t70\n1\t2\t" + second + "\t0\n",
		"bare.csv": "id,problem,solution\n1,\"Add 30, 40.\",\\boxed{70}\n2," + second + ",0\n",
	} {
		for saving, content := range savings(text) {
			wantProblems(t, saved(t, saving+name, content), twoProblems...)
		}
	}
	wantProblems(t, saved(t, "a.parquet", twoProblemsParquet(t)), twoProblems...)
	wantProblems(t, saved(t, "old.csv", "problem,answer\rA 5\" nail,5\r"), Problem{Statement: `A 5" nail`, Answer: 5})
}

func TestAnswers(t *testing.T) {
	for value, want := range map[any]int{
		"062": 62, "7.0E+01": 70, "70.0": 70, json.Number("70.0"): 70, json.Number("7e1"): 70, " 999 ": 999,
		`336^\circ`: 336, `$336^{\circ}$`: 336,
		"['42']": 42, `["42"]`: 42, `\boxed{016}`: 16, `$\boxed{\textbf{5}}$.`: 5, `="070"`: 70,
	} {
		if got, err := answerOf(rows.Cell{Value: value}); got != want || err != nil {
			t.Errorf("%v gives %d, error %v", value, got, err)
		}
	}
	for _, value := range []any{nil, true, "", "1000", "-1", "70.5", "1,000", "1.000", "0x10", "1e2", "7 0",
		`\frac{1}{2}`, "2^3", "['1', '2']",
		"[1,0]", "{1,0}", "x=5", "5%", json.Number("70.5"), json.Number("-1"), json.Number("1e999"), []any{"1", "2"}} {
		if got, err := answerOf(rows.Cell{Value: value}); err == nil {
			t.Errorf("%v gives %d", value, got)
		}
	}
}

func TestSolutions(t *testing.T) {
	for solution, want := range map[string]string{
		`""`: "", `null`: "", `70`: "", `"\\boxed{070}"`: "", `"So \\boxed{70}. "`: `So \boxed{70}. `,
		`["First.", "Second."]`: "First.",
	} {
		wantProblems(t, saved(t, "a.jsonl", `{"problem": "P", "answer": 70, "solution": `+solution+`}`), Problem{
			Statement: "P", Solution: want, Answer: 70,
		})
	}
}

func TestStockInstructionsAreRemoved(t *testing.T) {
	for text, want := range map[string]string{
		"Find $x.$\nPlease reason step by step, and put your final answer within \\boxed{}.": "Find $x.$",
		`Find x. Let's think step by step and output the final answer within \boxed{}.`:      "Find x.",
		"Find x\n\nPut your final answer within \\boxed{{}}\n":                               "Find x",
		"Put your final answer within \\boxed{}.\n\nFind x.":                                 "Find x.",
		`Halve x and put your final answer within \boxed{}.`:                                 "",
		`Find x. Put your final answer within \boxed{} after reducing it modulo 7.`:          "",
		`[1, 2] is an interval. Find its length.`:                                            "",
	} {
		if want == "" {
			want = text
		}
		if got, err := statementOf(rows.Cell{Value: text}); got != want || err != nil {
			t.Errorf("%q gives %q, error %v", text, got, err)
		}
	}
}

func TestProblemErrors(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"a.jsonl", twoProblemsJSON + `{"problem": "P", "answer": "1/2"}`,
			`line 3: "answer" is "1/2", not an integer from 0 to 999`},
		{"a.json", `[{"problem": "P", "answer": 1}, {"problem": "P", "answer": null, "label": 1}]`,
			`row 2: "answer" is null`},
		{"a.jsonl", `{"problem": " ", "answer": 1}`, `"problem" is empty`},
		{"a.jsonl", `{"problem": "P", "answer": 1, "solution": "2"}`, `"solution" says 2`},
		{"a.jsonl", `{"problem": "P", "a": {"answer": 1}, "b": {"answer": 2}}`, "disagree"},
		{"a.jsonl", `{"problem": "P", "result": 1}`, `but has "problem", "result"`},
		{"a.csv", "problem,answer\nP,1\nTotal\n", "line 3"},
		{"a.csv", "P,1\nQ,2\n", "header line"},
		{"a.csv", "problem,answer\n", "no rows"},
	} {
		_, err := ReadProblems(saved(t, c.name, c.content))
		wantError(t, err, c.name, c.want)
	}
}

func TestDownloadAIME2025(t *testing.T) {
	first, second := aime2025Sources[0], aime2025Sources[1]
	good := map[string][]byte{first.file: []byte(twoProblemsParquet(t)), second.file: []byte(twoProblemsJSON)}
	broken := map[string][]byte{first.file: []byte("broken")}
	for name, c := range map[string]struct {
		fill func(*testenv.Hub)
		want string
	}{
		"pinned": {func(s *testenv.Hub) {
			s.AddDatasetAt(first.repository, first.commit, good)
			s.AddDataset(first.repository, broken)
		}, first.commit},
		"main":   {func(s *testenv.Hub) { s.AddDataset(first.repository, good) }, "MathArena"},
		"second": {func(s *testenv.Hub) { s.AddDataset(second.repository, good) }, "math-ai"},
		"unreadable first": {func(s *testenv.Hub) {
			s.AddDataset(first.repository, broken)
			s.AddDataset(second.repository, good)
		}, "math-ai"},
	} {
		t.Run(name, func(t *testing.T) {
			c.fill(testenv.NewHub(t))
			for _, offline := range []string{"0", "1"} {
				t.Setenv("HF_HUB_OFFLINE", offline)
				path, err := DownloadAIME2025(t.Context(), nil)
				if err != nil || !strings.Contains(path, c.want) {
					t.Fatalf("offline %s: got %q, error %v", offline, path, err)
				}
				wantProblems(t, path, twoProblems...)
			}
		})
	}
	testenv.NewHub(t)
	_, err := DownloadAIME2025(t.Context(), nil)
	wantError(t, err, "MathArena/aime_2025", "math-ai/aime25", "--data FILE", "--data sample")
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{twoProblemsJSON, "T\nproblem;answer\n\"a\"\"\";1\r\n", "text\n\"a\nb\"",
		"\xff\xfea\x00",
		`{"messages": [{"role": "user", "content": [{"text": "\ud83d\ude00"}]}], "answer": NaN}`,
		`{"text": {"0": "a"}}`,
		"Title\nid\tmessages\n1\t[{'from': 'gpt', 'value': '\\xe9', 'n': None} {'role': 'user', 'parts': [\"a\"]}]\n",
		"\x1e\x04 \x004\x04\n\x00",
		`{"columns": ["problem", "gt"], "data": [["a", "$\\boxed{070}$"]]}`,
		`{"0": {"query": "a", "b": {"label": -Infinity}}}`, gzipped(twoProblemsJSON)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{"a", "a.txt", "a.csv", "a.json"} {
			testenv.AllocatesAtMost(t, 32<<20+4000*len(content), func() { checkReaders(t, name, content) })
		}
	})
}

func checkReaders(t *testing.T, name, content string) {
	stream, err := rows.NewStream(name, strings.NewReader(content), corpusLayout, nil)
	if err != nil {
		return
	}
	corpus, _ := corpusOf(newReader(stream))
	for _, document := range corpus.Documents {
		if (document.Text == "") == (len(document.Messages) == 0) || !utf8.ValidString(document.Text) {
			t.Errorf("document %+v", document)
		}
	}
	stream, err = rows.NewStream(name, strings.NewReader(content), problemLayout, nil)
	if err != nil {
		t.Fatal(err)
	}
	_ = eachProblem(stream, func(problem Problem) {
		if problem.Statement == "" || problem.Answer < 0 || problem.Answer > 999 {
			t.Errorf("problem %+v", problem)
		}
	})
}
