package livecodebench

import (
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/testenv"
)

// FuzzRead takes its input for a file of problems, a file of responses, and a pickle.
func FuzzRead(f *testing.F) {
	defer func(limit int64) { maxInflated = limit }(maxInflated)
	maxInflated = 1 << 20
	const pickle = "\x80\x04\x95\x00\x00\x00\x00\x00\x00\x00\x00\x8c\x1c" + `[{"input":"1","output":"2"}]` + "\x94."
	for _, seed := range []string{
		line(1, "1") + "\r\n\uFEFF" + line(2, `}"\`), "[" + line(1, "1") + ", " + line(2, "2") + "]",
		`{"data": [` + line(1, "1") + "]}", gzipped(line(1, "1")),
		strings.Replace(line(1, "1"), `"[]"`, pack(pickle), 1), pickle, `[{"question_id": 1, "output_list": ["a"]}]`,
		"question_id,question_content,difficulty,public_test_cases,private_test_cases\n1,a,easy,[],\"[{'input': " +
			"'1', 'output': '2'}]\"",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		testenv.AllocatesAtMost(t, 64<<20+4000*len(content), func() {
			if text, err := pickledString([]byte(content)); err == nil && !strings.Contains(content, string(text)) {
				t.Errorf("the pickle has no %q", text)
			}
			if file, err := rows.Read("a", strings.NewReader(content)); err == nil {
				if ids, responses, _, _ := ReadResponses(file); len(ids) != len(responses) {
					t.Errorf("%d ids for %d responses", len(ids), len(responses))
				}
			}
			stream, err := rows.NewStream("a", strings.NewReader(content), problemLayout, nil)
			if err != nil {
				return
			}
			_ = new(Reader).readStream(t.Context(), stream, Window{}, func(problem *Problem) error {
				public, hidden, err := problem.Tests()
				if tests := slices.Concat(public, hidden); err == nil && tests[0] != problem.Example {
					t.Errorf("the example is %v, but the tests are %v", problem.Example, tests)
				}
				return nil
			})
		})
	})
}
