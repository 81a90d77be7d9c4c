package livecodebench

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/testenv"
)

// line is a row whose one hidden test has the given input.
func line(id int, input string) string {
	return fmt.Sprintf(`{"question_id": %d, "question_content": "a < é", "difficulty": "Hard", `+
		`"contest_date": 1728086400000, `+
		`"metadata": {"func_name": "f"}, "public_test_cases": "[]", "private_test_cases": [{"input": %q, `+
		`"output": "<"}]}`, id, input)
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readAll(t *testing.T, path string, window Window) (problems []*Problem, err error) {
	err = (&Reader{Window: window}).Each(t.Context(), path, func(problem *Problem) error {
		problems = append(problems, problem)
		return nil
	})
	return problems, err
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return packed.String()
}

func TestLayoutsReadAlike(t *testing.T) {
	inputs := []string{strings.Repeat("1", 200_000), "2", strings.Repeat("3", 100_000)}
	objects := []string{line(0, inputs[0]), line(1, inputs[1]), line(2, inputs[2])}
	lines := strings.Join(objects, "\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	for name, content := range map[string]string{
		"lines": lines, "Windows": "\ufeff" + strings.Join(objects, "\r\n\r\n") + "\r\n", "gzip": gzipped(lines),
		"UTF-16": wide,
		"array":  "[\n " + strings.Join(objects, " ,\n ") + "\n]\n",
	} {
		problems, err := readAll(t, write(t, content), Window{202410, 202410})
		if err != nil || len(problems) != 3 {
			t.Fatalf("%s: %d problems, %v", name, len(problems), err)
		}
		for i, p := range slices.Backward(problems) {
			public, hidden, err := p.Tests()
			if err != nil || len(public) != 0 || !slices.Equal(hidden, []Test{{Input: inputs[i], Output: "<"}}) {
				t.Errorf("%s, row %d: %v", name, i, err)
			}
			got := fmt.Sprint(p.ID, p.Statement, p.Difficulty, p.Function, p.Example.Output)
			if got != fmt.Sprint(i, "a < éhardf<") {
				t.Errorf("%s: %s", name, got)
			}
		}
	}
}

func TestHiddenTestsStayOutOfMemory(t *testing.T) {
	content := func() string {
		row := strings.Replace(line(1, strings.Repeat("1", 1<<20)), `"[]"`, `[{"input": "", "output": ""}]`, 1)
		return strings.Repeat(row+"\n", 20)
	}
	for _, path := range []string{write(t, content()), write(t, gzipped(content()))} {
		before := testenv.LiveBytes()
		problems, err := readAll(t, path, Window{})
		if held := testenv.LiveBytes() - before; err != nil || held > 9<<20 {
			t.Errorf("%d bytes are held, %v", held, err)
		}
		if _, hidden, err := problems[11].Tests(); err != nil || len(hidden) != 1 {
			t.Error(len(hidden), err)
		}
	}
}

func TestChangedFileIsNoticed(t *testing.T) {
	inText := func(digit string) string {
		row := strings.Replace(line(1, "1"), `"[]"`, `[{"input": "", "output": ""}]`, 1)
		return strings.Replace(row, `[{"input": "1", "output": "<"}]`, strconv.Quote(strings.Repeat(digit, 1<<16)), 1)
	}
	path := write(t, inText("1"))
	problems, err := readAll(t, path, Window{})
	if err = errors.Join(err, os.WriteFile(path, []byte(inText("2")), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, _, err := problems[0].Tests(); !errors.Is(err, rows.ErrChanged) {
		t.Error(err)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	good := line(1, "1")
	changed := func(old, replacement string) string { return good + "\n" + strings.Replace(good, old, replacement, 1) }
	for content, want := range map[string]string{
		"":                        "it is empty",
		good + "\n" + good[:50]:   "(it is cut off)",
		"[" + good:                "(it is cut off)",
		gzipped(good + good)[:60]: "cut off",
		"id,problem\n":            "line 1 is not valid JSON",
		`{"problem": "1+1"}`:      `line 1: needs "question_id"`,
		changed("é", "\xe9"):      "0xE9 on line 2",
		"PAR1\x00":                "Parquet",
		"version https://git-lfs.github.com/spec/v1":     "LFS pointer",
		changed("Hard", "extreme"):                       `line 2: "difficulty" is "extreme"`,
		changed("1728086400000", `"soon"`):               `line 2: "contest_date" is "soon"`,
		changed(`"a < é"`, "[5]"):                        `"question_content" must be text`,
		changed(`[{"input": "1", "output": "<"}]`, "[]"): "no tests",
		strings.NewReplacer(`"f"`, "null", `"<"`, `"1", "testtype": "functional"`).Replace(good): `no "func_name"`,
	} {
		path := write(t, content)
		_, err := readAll(t, path, Window{202401, 202412})
		if err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestReadResponses(t *testing.T) {
	for content, want := range map[string]string{
		`[{"question_id": "a", "output_list": ["x", "y"], "code_list": ["", ""]}, {"question_id": 7, ` +
			`"output_list": ["z"]}]`: `["a" "a" "7"] ["x" "y" "z"] true`,
		`[{"question_id": "a", "code_list": ["pass"]}]`: "[\"a\"] [\"```python\\npass\\n```\"] " +
			"true",
		`{"question_id": "a", "response": "x"}`:                              "[] [] false",
		"id,response\n":                                                      "[] [] false",
		"Question ID;Output List\n7.0;['x', 'y']\n":                          `["7" "7"] ["x" "y"] true`,
		`[{"question_id": "a", "output_list": ["x"]}, {"question_id": "b"}]`: "row 2: needs",
		// for the reader of other responses to report
		`[{"question_id": "a", "output_list": ["x"]}, {"questi`: "[] [] false",
	} {
		file, err := rows.Read("saved", strings.NewReader(content))
		if err != nil {
			t.Fatal(err)
		}
		ids, responses, ok, err := ReadResponses(file)
		got := fmt.Sprintf("%q %q %v %v", ids, responses, ok, err)
		if !strings.Contains(got, want) || (err != nil) != strings.HasPrefix(want, "row") {
			t.Errorf("%s: got %s, want %s", content, got, want)
		}
	}
}
