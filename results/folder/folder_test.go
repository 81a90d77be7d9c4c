package folder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/resultstest"
)

var one = []string{"quant:Q4_0"}

func content(t *testing.T) results.Folder {
	return resultstest.Folder(t, resultstest.Input(resultstest.Shape{Layers: 1, Sequences: 2, Length: 3}))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// claim holds no lock, as after a run that was killed.
func claim(t *testing.T, dir string, coders []string, force bool) *Claimed {
	t.Helper()
	claimed, err := Claim(dir, content(t).Run, coders, force)
	must(t, err)
	claimed.unlock()
	return claimed
}

func TestTwoRunsCannotShareAFolder(t *testing.T) {
	dir := t.TempDir()
	first, err := Claim(dir, content(t).Run, one, false)
	must(t, err)
	for _, force := range []bool{false, true} {
		if _, err := Claim(dir, content(t).Run, one, force); err == nil || !strings.Contains(err.Error(), "in use") {
			t.Errorf("got %v", err)
		}
	}
	holds(t, dir, ".moeval-lock moeval-progress run.json")
	first.Release()
	claim(t, dir, one, false)
}

func abandon(t *testing.T, dir string, coders []string, force bool) {
	t.Helper()
	claimed, err := Claim(dir, content(t).Run, coders, force)
	must(t, err)
	claimed.Release()
}

// replace forces a run into a folder that writes only result.json and run.json.
func replace(t *testing.T, dir string) {
	t.Helper()
	claimed := claim(t, dir, one, true)
	must(t, claimed.WriteResult(map[string]int{"score": 1}, func(string) error { return nil }))
	must(t, claimed.Finish())
}

func refused(t *testing.T, dir string, run results.Run, coders []string, want string) {
	t.Helper()
	if _, err := Claim(dir, run, coders, false); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func put(t *testing.T, dir, name string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(`{"mine": true}`), 0o666))
}

func holds(t *testing.T, dir, want string) {
	t.Helper()
	var names []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		names = append(names, path)
		return err
	}))
	if got := strings.Join(names[1:], " "); got != want {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestResultComesLastAndIsKept(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "runs", "a")
	must(t, claim(t, dir, one, false).Write(0, content(t), func(_ results.Folder, stage string) error {
		holds(t, dir, "moeval-progress moeval-progress/staging moeval-progress/staging/tokens.parquet run.json")
		put(t, stage, "plots/tier-shares.png")
		return nil
	}))
	must(t, claim(t, dir, one, false).Finish())
	holds(t, dir, "plots plots/tier-shares.png result.json run.json tokens.parquet")
	refused(t, dir, content(t).Run, one, "finished run")

	put(t, dir, "plots/mine.png")
	put(t, dir, "notes.txt")
	replace(t, dir)
	holds(t, dir, "notes.txt plots plots/mine.png result.json run.json")
}

func TestUnfinishedFolder(t *testing.T) {
	dir := t.TempDir()
	if claim(t, dir, one, false).Resumed {
		t.Error("resumed an empty folder")
	}
	for want, change := range map[string]func(*results.Run){
		"setting ctx":  func(run *results.Run) { run.Settings["ctx"] = 512 },
		"setting seed": func(run *results.Run) { run.Settings["seed"] = 1 },
		"its command":  func(run *results.Run) { run.Command = "demo" },
		"ref's files":  func(run *results.Run) { run.Fingerprints.Ref = "other" },
		"its data":     func(run *results.Run) { run.Fingerprints.TokenIDs = "other" },
	} {
		run := content(t).Run
		change(&run)
		refused(t, dir, run, one, want)
	}
	run := content(t).Run
	run.Settings["threads"], run.Arguments = 64, nil
	if claimed, err := Claim(dir, run, one, false); err != nil || !claimed.Resumed {
		t.Errorf("did not take the same command's folder again: %v", err)
	}
}

func TestOtherPeoplesFiles(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "notes.txt")
	refused(t, filepath.Join(dir, "notes.txt"), content(t).Run, one, "--out")
	refused(t, filepath.Join(dir, "notes.txt", "a"), content(t).Run, one, "--out")
	refused(t, dir, content(t).Run, one, "not empty")
	abandon(t, dir, one, true)
	holds(t, dir, "notes.txt")
}

func TestAbandonLeavesNothing(t *testing.T) {
	parent := t.TempDir()
	abandon(t, filepath.Join(parent, "runs", "a"), []string{"x", "y"}, false)
	holds(t, parent, "")
}

func TestFailedPlotsKeepTheResult(t *testing.T) {
	dir := t.TempDir()
	err := claim(t, dir, one, false).Write(0, content(t), func(results.Folder, string) error { return fs.ErrInvalid })
	if _, ok := errors.AsType[*DrawError](err); !ok {
		t.Errorf("got %v", err)
	}
	holds(t, dir, "moeval-progress result.json run.json tokens.parquet")
}

func TestSeveralCoders(t *testing.T) {
	dir, coders := t.TempDir(), []string{"quant:Q4_0", "quant:Q8_0"}
	must(t, claim(t, dir, coders, false).Write(0, content(t), nil))
	refused(t, dir, content(t).Run, one, "its coders")
	claimed := claim(t, dir, coders, false)
	for coder := range coders {
		must(t, claimed.Write(coder, content(t), nil))
		_, err := results.Read(claimed.Path(coder))
		must(t, err)
	}
	must(t, claimed.Finish())
	refused(t, dir, content(t).Run, coders, "holds a finished run")
	if _, err := results.Read(dir); err == nil || !strings.Contains(err.Error(), "quant-Q4_0") {
		t.Errorf("got %v", err)
	}
	replace(t, dir)
	holds(t, dir, "result.json run.json")
}

func TestSubFolderNames(t *testing.T) {
	var got []string
	for _, coder := range subFolders("kld", []string{
		"quant:Q4_0,experts", "a/model.gguf", `b\Model.gguf`, "folder/", "..", "/", "run.json", "NUL", "org/模型:Q4_K_M",
		strings.Repeat("x", 300) + "y",
	}) {
		got = append(got, coder.Folder)
	}
	want := []string{
		"quant-Q4_0-experts", "model", "Model-2", "folder", "coder", "coder-2", "run.json-2", "coder-NUL", "模型-Q4_K_M",
		strings.Repeat("x", 59) + "y",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAResumedRunWarnsOfEveryOtherEngine(t *testing.T) {
	dir := t.TempDir()
	first := content(t).Run.Engine()
	other := results.Engine{Version: "9.9", Kernels: first.Kernels}
	must(t, claim(t, dir, one, false).Save(responses[0]))
	for attempt, engine := range []results.Engine{first, other, other, first} {
		claimed := claim(t, dir, one, false)
		warnings, err := claimed.ResumeUnder(engine)
		must(t, err)
		claimed.Release()
		if len(warnings) != min(attempt, 1) || attempt > 0 && !strings.Contains(warnings[0], "the rest is from 9.9") {
			t.Errorf("attempt %d warns %q", attempt, warnings)
		}
	}
}
