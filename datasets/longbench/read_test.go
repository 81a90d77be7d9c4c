package longbench

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/testenv"
)

const v2Row = `{"_id": "q", "difficulty": "hard", "length": "long", "question": " Why? ", "choice_A": "a", ` +
	`"choice_B": "b", "choice_C": "c", "choice_D": "d\n", "answer": "C", "context": "\nthe set $Q$ "}`

// line is a row of v1 with some more columns.
func line(id, more string) string {
	return fmt.Sprintf(`{"_id": %q, "input": "why?", "context": "text %s", "answers": ["yes"], `+
		`"length": 4000%s}`+"\n", id, id, more)
}

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

var official = map[string]string{
	"data/hotpotqa.jsonl":        line("h1", "") + line("h2", ""),
	"data/hotpotqa_e.jsonl":      line("h1", `, "dataset": "hotpotqa"`),
	"data/qasper.jsonl":          line("q1", `, "dataset": "qasper"`),
	"data/._qasper.jsonl":        "\x00",
	"__MACOSX/data/qasper.jsonl": "\x00",
}

func zipped(t *testing.T, files map[string]string) []byte {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	if err := writer.AddFS(os.DirFS(folderWith(t, files))); err != nil {
		t.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func listing(all []*Row) string {
	var parts []string
	for _, row := range all {
		parts = append(parts, row.Task.Name+":"+row.ID)
	}
	return strings.Join(parts, " ")
}

func loaded(prompts []Prompt, err error) ([]string, error) {
	texts := make([]string, len(prompts))
	for index := 0; index < len(prompts) && err == nil; index++ {
		texts[index], err = prompts[index].Load()
	}
	return texts, err
}

func TestTasksAndIDs(t *testing.T) {
	folder := folderWith(t, map[string]string{
		"data.zip":   string(zipped(t, official)),
		"mine.jsonl": line("", "") + line("x", "") + line("x", ""),
		"mixed.jsonl": line("a", `, "dataset": "lcc"`) + line("b", `, "dataset": "lcc"`) +
			line("c", `, "dataset": "RepoBench_P"`),
		"data.json":         "[" + v2Row + "]",
		"e/qasper_e.jsonl":  line("e", ""),
		"hub/LongBench.py":  "",
		"hub/data.zip":      string(zipped(t, official)),
		"MuSiQue.part1.csv": "context,question,answers\ntext,why?,\"[\"\"yes\"\"]\"\n",
	})
	unpacked := folderWith(t, official)
	for _, c := range []struct {
		path, tasks string
		limit       int
		want        string
	}{
		{"data.zip", "", 0, "qasper:q1 hotpotqa:h1 hotpotqa:h2"},
		{"hub", "", 1, "qasper:q1 hotpotqa:h1"},
		{unpacked, "", 0, "qasper:q1 hotpotqa:h1 hotpotqa:h2"},
		{"data.zip", "e", 0, "hotpotqa_e:h1"},
		{"data.zip", "hotpotqa hotpotqa_e", 0, "hotpotqa:hotpotqa/h1 hotpotqa:h2 hotpotqa_e:hotpotqa_e/h1"},
		{"e", "", 0, "qasper_e:e"},
		{"mine.jsonl", "musique", 0, "musique:1 musique:x#1 musique:x#2"},
		{"mixed.jsonl", "", 1, "lcc:a repobench-p:c"},
		{"mixed.jsonl", "repobench-p", 0, "repobench-p:c"},
		{"data.json", "", 0, "v2:q"},
		{"MuSiQue.part1.csv", "", 0, "musique:1"},
	} {
		if !filepath.IsAbs(c.path) {
			c.path = filepath.Join(folder, c.path)
		}
		all, _, err := Read(t.Context(), nil, []string{c.path}, strings.Fields(c.tasks), c.limit, nil)
		if got := listing(all); err != nil || got != c.want {
			t.Errorf("%s with %q: got %q, %v; want %q", c.path, c.tasks, got, err, c.want)
		}
	}
}

func TestEditionsHaveTheirTasks(t *testing.T) {
	for edition, want := range map[string]int{"v1": 21, "e": 13, "v2": 1} {
		if c, err := choose([]string{edition}); err != nil || len(c.tasks) != want {
			t.Errorf("%s has %d tasks (%v), want %d", edition, len(c.tasks), err, want)
		}
	}
}

func TestFaultsInRows(t *testing.T) {
	for _, c := range []struct{ name, content, tasks, want string }{
		{"mine.jsonl", line("a", ""), "", "line 1: nothing names its task"},
		{"mine.jsonl", line("a", `, "dataset": "nq"`), "", `no task "nq"`},
		{"qasper.jsonl", line("a", ""), "hotpot", `no task "hotpot"`},
		{"qasper.jsonl", line("a", ""), "qasper lcc", "no rows of the task lcc"},
		{"qasper.jsonl", line("a", ""), "e", "no rows of e"},
		{"qasper.jsonl", line("a", "") + `{"context": "c"}`, "", "line 2: needs the columns"},
		{"qasper.jsonl", `{"context": "c", "answers": "yes; no"}`, "", `"answers" must be a list`},
		{"qasper.jsonl", `{"context": null, "answers": ["yes"]}`, "", `"context" is null`},
		{"qasper_e.jsonl", `{"context": "c", "answers": ["yes"]}`, "", `reported by "length"`},
		{"trec.jsonl", line("a", `, "all_classes": null`), "", `"all_classes" must be a list`},
		{"passage_retrieval_en.jsonl", line("a", ""), "", `like "Paragraph 3"`},
		{"data.json", strings.Replace(v2Row, `"C"`, `"E"`, 1), "", `"answer" must be one of A, B, C, D`},
		{"data.json", strings.Replace(v2Row, "choice_D", "other", 1), "", `"choice_D" is missing`},
		{"data.zip", "not an archive", "", "download it again"},
		{"notes.md", "", "", "has no data files"},
	} {
		folder := folderWith(t, map[string]string{c.name: c.content})
		_, _, err := Read(t.Context(), nil, []string{folder}, strings.Fields(c.tasks), 0, nil)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
	if _, _, err := Read(t.Context(), nil, []string{Sample, Sample}, nil, 0, nil); err == nil ||
		!strings.Contains(err.Error(), "already read") {
		t.Errorf("the same rows twice: %v", err)
	}
}

func TestPromptsFromAFolder(t *testing.T) {
	data := folderWith(t, map[string]string{"qasper_e.jsonl": line("a", ""), "data.json": v2Row})
	prompts := func(folder string) ([]string, error) {
		all, _, err := Read(t.Context(), nil, []string{data}, nil, 0, nil)
		if err != nil {
			t.Fatal(err)
		}
		return loaded(Prompts(t.Context(), nil, folder, all))
	}
	const v1, v2 = `{"qasper": "{{{context}}} {input}"}`, "<$DOC$>\r\n$Q$ $C_A$$C_B$$C_C$$C_D$."
	checkout := folderWith(t, map[string]string{"LongBench/config/dataset2prompt.json": v1, "prompts/0shot.txt": v2})
	for _, inner := range []string{".", "LongBench", "LongBench/config", "prompts"} {
		got, err := prompts(filepath.Join(checkout, inner))
		if want := []string{"{text a} why?", "<the set $Q$>\nWhy? abcd."}; err != nil || !slices.Equal(got, want) {
			t.Errorf("from %s: got %q, %v; want %q", inner, got, err, want)
		}
	}
	for want, files := range map[string]map[string]string{
		"has no 0shot.txt":              {"dataset2prompt.json": v1},
		`needs a template for "qasper"`: {"dataset2prompt.json": `{"lcc": "{context}"}`},
		"has no {context}":              {"dataset2prompt.json": `{"qasper": "{input}"}`},
	} {
		if _, err := prompts(folderWith(t, files)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRowsThatCannotFillTheirTemplate(t *testing.T) {
	const opening = "Here is a long text for you to read closely.\n"
	for want, row := range map[string]Row{
		`has no "input"`:         {context: rows.TextOf("text")},
		"already has the prompt": {context: rows.TextOf(opening + "text"), hasInput: true},
	} {
		if _, err := row.fill(opening + "{context}{input}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnArchiveIsRefusedByItsDeclaredSize(t *testing.T) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for _, name := range []string{"qasper.jsonl", "lcc.jsonl"} {
		_, err := writer.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: 1<<30 + 1})
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	folder := folderWith(t, map[string]string{"data.zip": archive.String()})
	if _, _, err := Read(t.Context(), nil, []string{folder}, nil, 0, nil); err == nil ||
		!strings.Contains(err.Error(), "more than 2048 MiB") {
		t.Error(err)
	}
}

func TestATableFromPandas(t *testing.T) {
	folder := folderWith(t,
		map[string]string{"qasper.csv": ",_id,context,answers,length\n0,7.0,text,['yes' 'no'],4000.0\n"})
	all, _, err := Read(t.Context(), nil, []string{folder}, nil, 0, nil)
	if err != nil || listing(all) != "qasper:7" || all[0].Length != "4000" ||
		!slices.Equal(all[0].Answers, []string{"yes", "no"}) {
		t.Errorf("got %+v, error %v", all, err)
	}
}

func TestV2IsReadToTheLimitAndItsContextsStayOnTheDisk(t *testing.T) {
	const contextBytes = 2 << 20
	content := "["
	for _, id := range []string{"a", "b", "c"} {
		context := strings.Repeat(id+" ", contextBytes/2)
		content += strings.NewReplacer(`"q"`, `"`+id+`"`, `\nthe set $Q$ `, context).Replace(v2Row) + ","
	}
	paths := []string{filepath.Join(folderWith(t, map[string]string{"data.json": content + `{"cut off`}), "data.json")}
	if _, _, err := Read(t.Context(), nil, paths, nil, 0, nil); err == nil {
		t.Fatal("the file has no fault to run into")
	}
	before := testenv.LiveBytes()
	all, _, err := Read(t.Context(), nil, paths, nil, 3, nil)
	held := testenv.LiveBytes() - before
	if err != nil || listing(all) != "v2:a v2:b v2:c" || held > contextBytes {
		t.Fatalf("read %q, holding %d bytes, error %v", listing(all), held, err)
	}
	if context, err := all[1].context.Load(); err != nil || context != strings.Repeat("b ", contextBytes/2) {
		t.Errorf("the second context begins %.10q, error %v", context, err)
	}
}
