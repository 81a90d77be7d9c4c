package livecodebench

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestSavingsHaveOneDigest(t *testing.T) {
	const clean = `{"question_id": "7", "question_content": "é {", "difficulty": "easy", ` +
		`"metadata": "{\"func_name\": \"f\"}", ` +
		`"public_test_cases": "[{\"input\": \"1/2\", \"output\": \"2\"}]", "private_test_cases": "[]"}`
	const plain = `{"Question ID": 7.0, "QUESTION_CONTENT": "\u00e9 {", "Difficulty": " Easy", ` +
		`"metadata": {"func_name": "f"}, "rating": NaN,` +
		"\r\n" + `"public_test_cases": [{"output": "2", "input": "1\/2"}], "private_test_cases": []}`
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	read := func(content string) []*Problem {
		path := filepath.Join(t.TempDir(), "problems")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		problems, err := readAll(t, path, Window{})
		if err != nil || len(problems) == 0 {
			t.Fatalf("%q: %v", content, err)
		}
		return problems
	}
	want := read(clean)[0].Digest
	for _, content := range []string{
		plain, little, big, gzipped(big), "\uFEFF" + clean + "\n\uFEFF" + plain, `{"data": [` + plain + "]}",
		`{"0": ` + clean + "}",
		"Title\n\nquestion_id;question_content;difficulty;metadata;public_test_cases;private_test_cases\n" +
			"7;é {;easy;{'func_name': 'f'};[{'input': '1/2', 'output': '2'}];[]\n",
	} {
		for _, p := range read(content) {
			public, _, err := p.Tests()
			if err != nil || p.Digest != want || p.ID+p.Statement+p.Function != "7é {f" ||
				!slices.Equal(public, []Test{{Input: "1/2", Output: "2"}}) {
				t.Errorf("%q gives %+v, error %v", content, p, err)
			}
		}
	}
	for _, change := range [][2]string{{"1/2", "1/3"}, {`\"2\"`, `\"3\"`}, {`\"f\"`, `\"g\"`},
		{`"[]"`, `[{"input": "", "output": ""}]`}} {
		if read(strings.Replace(clean, change[0], change[1], 1))[0].Digest == want {
			t.Errorf("the digest overlooks %v", change)
		}
	}
}
