//go:build real

package datasets

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

func TestRealAIMEFilesAgree(t *testing.T) {
	want := []int{70, 588, 16, 117, 279, 504, 821, 77, 62, 81, 259, 510, 204, 60, 735,
		468, 49, 82, 106, 336, 293, 237, 610, 149, 907, 113, 19, 248, 104, 240}
	for name, count := range map[string]int{
		"nemo-skills.jsonl": 30, "qwq.jsonl": 30, "leap.json": 30, "evalchemy.json": 30, "vibethinker.parquet": 30,
		"omia-part1.csv": 15,
	} {
		problems, err := ReadProblems(testenv.Shared(t, "data/aime2025/"+name))
		if err != nil {
			t.Fatal(err)
		}
		var answers []int
		for _, problem := range problems {
			answers = append(answers, problem.Answer)
			solved := name == "nemo-skills.jsonl" && problem.ID != "aime25-14" // that row's solution is blank
			if strings.Contains(problem.Statement, "boxed") || (problem.Solution != "") != solved {
				t.Errorf("%s: %+v", name, problem)
			}
		}
		if !slices.Equal(answers, want[:count]) {
			t.Errorf("%s: answers %v", name, answers)
		}
	}
}

func TestRealTexts(t *testing.T) {
	for _, name := range []string{"wiki.test.raw", "japanese.txt", "code.txt"} {
		path := testenv.Shared(t, "data/text/"+name)
		content, _ := os.ReadFile(path)
		if corpus, err := ReadCorpus(path); err != nil || !corpus.Plain || corpus.Documents[0].Text != string(content) {
			t.Errorf("%s is not read as it is, error %v", name, err)
		}
	}
	if chats, err := ReadCorpus(testenv.Shared(t, "data/text/chat.jsonl")); err != nil || len(chats.Documents) != 100 {
		t.Errorf("%d chats, error %v", len(chats.Documents), err)
	}
}
