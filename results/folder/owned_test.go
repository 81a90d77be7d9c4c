package folder

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

// snapshot gives the content of every file under a folder, and the target of every link.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if entry.Type() == fs.ModeSymlink {
			files[path], err = os.Readlink(path)
			return err
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	}))
	return files
}

func unchanged(t *testing.T, dir string, before map[string]string) {
	t.Helper()
	if after := snapshot(t, dir); !maps.Equal(before, after) {
		t.Errorf("the folder has changed, from %d files to %d", len(before), len(after))
	}
}

func link(t *testing.T, target, name string) {
	t.Helper()
	testenv.Symlink(t, target, name)
}

// finish leaves a whole run in a folder, with a figure and a report for each coder.
func finish(t *testing.T, dir string, coders []string, force bool) {
	t.Helper()
	claimed := claim(t, dir, coders, force)
	for coder := range coders {
		must(t, claimed.Write(coder, content(t), func(_ results.Folder, stage string) error {
			must(t, os.Mkdir(filepath.Join(stage, "plots"), 0o777))
			must(t, os.WriteFile(filepath.Join(stage, "plots", "flips.png"), []byte("figure"), 0o666))
			must(t, os.WriteFile(filepath.Join(stage, results.ReportHTMLFile), []byte("page"), 0o666))
			return os.WriteFile(filepath.Join(stage, results.ReportMarkdownFile), []byte("card"), 0o666)
		}))
	}
	must(t, claimed.Finish())
}

func forceRefused(t *testing.T, dir string, coders []string, want string, inputs ...string) {
	t.Helper()
	before := snapshot(t, dir)
	for _, force := range []bool{true, false} {
		_, err := Claim(dir, content(t).Run, coders, force, inputs...)
		if err == nil || force && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	unchanged(t, dir, before)
}

func TestAFileOfTheUsersIsNeverOverwritten(t *testing.T) {
	for _, name := range []string{"result.json", "run.json", "tokens.parquet", "report.md", "moeval-replacement"} {
		dir := t.TempDir()
		put(t, dir, name)
		forceRefused(t, dir, one, name+" is no file of a run")
		refused(t, dir, content(t).Run, one, "choose another --out")
	}
	for _, name := range []string{"a", "b/report.html"} {
		dir := t.TempDir()
		put(t, dir, name)
		forceRefused(t, dir, []string{"a", "b"}, "is no file of a run")
	}
}

func TestFilesThatTheRunDoesNotWriteStay(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{
		"journal.jsonl", "samples.jsonl", "shard.bin", "profile.json", "manifest.json", "junit.xml", "logs/1-e2e.log",
		"tables/ranking.csv", "plots/hit-rates.png", "result.json.partial", "moeval-progress/notes.txt",
	} {
		put(t, dir, name)
	}
	mine := snapshot(t, dir)
	finish(t, dir, one, true)
	refused(t, dir, content(t).Run, one, "holds a finished run")
	finish(t, dir, []string{"a", "b"}, true)
	replace(t, dir)
	must(t, errors.Join(os.Remove(filepath.Join(dir, "result.json")), os.Remove(filepath.Join(dir, "run.json"))))
	unchanged(t, dir, mine)
}

func TestAnEditedFileIsTheUsers(t *testing.T) {
	dir := t.TempDir()
	finish(t, dir, one, false)
	put(t, dir, "report.md")
	forceRefused(t, dir, one, "report.md has been changed")

	must(t, os.Remove(filepath.Join(dir, "report.md")))
	put(t, dir, "plots/flips.png")
	replace(t, dir)
	holds(t, dir, "plots plots/flips.png result.json run.json")
}

func TestANameThatIsTakenDuringTheRun(t *testing.T) {
	dir := t.TempDir()
	claimed := claim(t, dir, one, false)
	put(t, dir, "plots/flips.png")
	put(t, dir, "tokens.parquet")
	draw := func(_ results.Folder, stage string) error {
		must(t, os.MkdirAll(filepath.Join(stage, "plots"), 0o777))
		return os.WriteFile(filepath.Join(stage, "plots", "flips.png"), []byte("figure"), 0o666)
	}
	err := claimed.Write(0, content(t), draw)
	if err == nil || errors.As(err, new(*DrawError)) || !strings.Contains(err.Error(), "tokens.parquet") {
		t.Fatalf("got %v", err)
	}
	must(t, os.Rename(filepath.Join(dir, "tokens.parquet"), filepath.Join(dir, "mine")))

	claimed = claim(t, dir, one, false)
	err = claimed.Write(0, content(t), draw)
	if !errors.As(err, new(*DrawError)) || !strings.Contains(err.Error(), "flips.png") {
		t.Errorf("got %v", err)
	}
	must(t, claimed.Finish())
	holds(t, dir, "mine plots plots/flips.png result.json run.json tokens.parquet")
	for _, name := range []string{"mine", "plots/flips.png"} {
		if text := readText(filepath.Join(dir, name)); text != `{"mine": true}` {
			t.Errorf("%s holds %q", name, text)
		}
	}
}

func TestAnInputIsNeverReplaced(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "run")
	finish(t, dir, []string{"a", "b"}, false)
	own := filepath.Join(dir, "a", "tokens.parquet")
	link(t, own, filepath.Join(parent, "soft"))
	link(t, filepath.Join(dir, "b"), filepath.Join(parent, "folder"))
	must(t, os.Link(own, filepath.Join(parent, "hard")))
	for _, input := range []string{"run/a/tokens.parquet", "soft", "hard", "folder/../a/report.md", "run/run.json"} {
		forceRefused(t, dir, one, "this command reads", "absent", parent+"/"+input)
	}

	put(t, dir, "data.jsonl")
	claimed, err := Claim(dir, content(t).Run, one, true, filepath.Join(dir, "data.jsonl"))
	must(t, err)
	claimed.Release()
}

func TestTheEarlierRunStaysUntilItsReplacementIsSaved(t *testing.T) {
	dir := t.TempDir()
	finish(t, dir, one, false)
	before := snapshot(t, dir)
	abandon(t, dir, one, true)
	unchanged(t, dir, before)

	claimed := claim(t, dir, one, true)
	must(t, claimed.Save(responses[0]))
	claimed.Release()
	after := snapshot(t, dir)
	for path, text := range before {
		if after[path] != text {
			t.Errorf("%s has changed", path)
		}
	}

	claimed = claim(t, dir, one, true)
	offers(t, claimed, responses[0])
	if !claimed.Resumed || !claimed.KeepsEarlier() {
		t.Errorf("resumed: %v, keeps the earlier run: %v", claimed.Resumed, claimed.KeepsEarlier())
	}
	must(t, claimed.Write(0, content(t), nil))
	must(t, claimed.Finish())
	holds(t, dir, "result.json run.json tokens.parquet")
}

func TestAFailedReplacementLeavesAnUnfinishedRunItsProgress(t *testing.T) {
	dir := t.TempDir()
	must(t, claim(t, dir, one, false).Save(responses[0]))
	abandon(t, dir, []string{"a", "b"}, true)
	offers(t, claim(t, dir, one, false), responses[0])
}

func TestForceStaysInsideTheFolder(t *testing.T) {
	parent := t.TempDir()
	dir, other := filepath.Join(parent, "a"), filepath.Join(parent, "b")
	finish(t, other, one, false)
	before := snapshot(t, other)
	must(t, os.Mkdir(dir, 0o777))
	link(t, other, filepath.Join(dir, "link"))
	for _, run := range []results.Run{
		{Coders: []results.CoderFolder{{Folder: "../b"}, {Folder: "link"}}},
		{Files: []results.File{runFile, {Path: "../b/result.json"},
			{Path: "link/result.json"}, {Path: other + "/run.json"}}},
	} {
		must(t, remove(filepath.Join(dir, "result.json")))
		must(t, writeJSON(filepath.Join(dir, "run.json"), run))
		replace(t, dir)
		unchanged(t, other, before)
	}
	link(t, other, filepath.Join(dir, "moeval-replacement"))
	forceRefused(t, dir, one, "is no file of a run")
	unchanged(t, other, before)
}

func TestACodersFolderStandsAlone(t *testing.T) {
	dir, coders := t.TempDir(), []string{"a", "b"}
	finish(t, dir, coders, false)
	replace(t, filepath.Join(dir, "a"))
	holds(t, filepath.Join(dir, "a"), "result.json run.json")

	// That is another run now, which the one around it may neither remove nor overwrite.
	forceRefused(t, dir, coders, "has been changed")
	replace(t, dir)
	holds(t, dir, "a a/result.json a/run.json result.json run.json")
}

func TestRunsThatStartTogetherGetAFolderEach(t *testing.T) {
	parent, run := filepath.Join(t.TempDir(), "runs"), content(t).Run
	claims, failures := make([]*Claimed, 16), make([]error, 16)
	var started sync.WaitGroup
	for index := range claims {
		own := run
		own.Settings = maps.Clone(run.Settings)
		started.Go(func() { claims[index], failures[index] = ClaimUnder(parent, own, one) })
	}
	started.Wait()
	must(t, errors.Join(failures...))
	dirs := map[string]bool{}
	for _, claimed := range claims {
		dirs[claimed.Dir()] = true
	}
	if len(dirs) != len(claims) {
		t.Errorf("%d runs got %d folders", len(claims), len(dirs))
	}

	must(t, claims[3].Save(responses[0]))
	for _, claimed := range claims {
		claimed.Release()
	}
	again, err := ClaimUnder(parent, run, one)
	must(t, err)
	defer again.Release()
	if again.Dir() != claims[3].Dir() {
		t.Errorf("resumed %s, not %s", again.Dir(), claims[3].Dir())
	}
}

func TestTheFirstReleasesTablesAreKnownWhenTheyNameAPath(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "tables"), 0o777))
	const table = "\n\n| run |\n| --- |\n| a |\n"
	for name, text := range map[string]string{
		"report.html":       "<h3>kld on wiki.txt: KLD tails</h3>",
		"tables/tails.md":   "## kld on my data/wiki.txt: KLD tails" + table,
		"tables/domains.md": "## my own a/b test" + table,
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	if got := provenIllustrations(dir, results.Run{Command: "compare"}); len(got) != 1 || got[0] != "tables/tails.md" {
		t.Errorf("got %q", got)
	}
}
