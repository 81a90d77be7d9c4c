package respond

import (
	"fmt"
	"strings"
	"testing"

	"github.com/moeval/moeval/datasets/rows"
)

func TestSavingsReadAlike(t *testing.T) {
	const want = `1 "a" true true ""; 1 "b" true true ""; 2 "" true false "timeout"; `
	for _, content := range []string{
		`{"problem_idx": 1, "responses": ["a", "b"], "truncated": true} ` +
			`{"problem_idx": 2, "responses": null, "error": "timeout"}`,
		"Problem Idx,Responses,Truncated,Error\n1.0,\"['a', 'b']\",1.0,\n2.0,,,timeout\n",
		"problem_idx,response,truncated,error\n1,\"('a', 'b')\",\"(True, True)\",\n2,,,timeout\n",
		"problem_idx,responses,truncated,error\n1,\"('a', 'b')\",1,\n2,,,timeout\n",
		`{"problem_idx": 1, "response": "[\"a\", \"b\"]", "truncated": true}
		{"problem_idx": 2, "response": null, "error": "timeout"}`,
		"PROBLEM_IDX\tresponses\tFinish Reason\terror\n1\t[\"a\", \"b\"]\tLENGTH\t\n2\t\t\ttimeout\n",
	} {
		file, err := rows.Read("saved", strings.NewReader(content))
		if err != nil {
			t.Fatal(err)
		}
		responses, err := ReadSaved(file, "aime2025")
		got := ""
		for _, r := range responses {
			got += fmt.Sprintf("%s %q %v %v %q; ", r.ID, r.Reply.Text, r.Numbered, r.Reply.Truncated, r.Failure)
		}
		if got != want || err != nil {
			t.Errorf("%s\ngives %s error %v", content, got, err)
		}
	}
}

func TestAResponseThatOnlyResemblesAList(t *testing.T) {
	for _, text := range []string{`(1, 2)`, `('a')`, `('a', 'b') is it`, `["a"] or ["b"]`, `()`, `(a, b)`} {
		for _, content := range []string{
			fmt.Sprintf(`{"id": 1, "response": %q}`, text),
			"id,response\n1,\"" + strings.ReplaceAll(text, `"`, `""`) + "\"\n",
		} {
			file, err := rows.Read("saved", strings.NewReader(content))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := ReadSaved(file, "aime2025"); err != nil || len(got) != 1 || got[0].Reply.Text != text {
				t.Errorf("%s\ngives %+v, error %v", content, got, err)
			}
		}
	}
}
