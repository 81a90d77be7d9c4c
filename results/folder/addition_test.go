package folder

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
)

// finishedRun leaves a whole run of some coders in a new folder.
func finishedRun(t *testing.T, coders ...string) string {
	dir, run := t.TempDir(), content(t)
	run.Run.Settings = map[string]any{"coder": coders}
	claimed, err := Claim(dir, run.Run, coders, false)
	must(t, err)
	defer claimed.Release()
	for index := range coders {
		must(t, claimed.Write(index, run, nil))
	}
	must(t, claimed.Finish())
	return dir
}

// recordOf is that of a run of some coders, as a command makes it before its claim.
func recordOf(t *testing.T, coders ...string) results.Run {
	run := content(t).Run
	run.Settings = map[string]any{"coder": coders}
	return run
}

// begunAddition has saved some progress. It holds no lock, as after a run that was killed.
func begunAddition(t *testing.T, dir string, coders ...string) (*Claimed, []results.Folder) {
	t.Helper()
	earlier, err := ReadFinished(dir)
	must(t, err)
	claimed, err := ClaimAddition(dir, earlier.Run, recordOf(t, coders...), coders, false)
	must(t, err)
	claimed.unlock()
	must(t, claimed.Save(Response{ID: "1"}))
	var added []results.Folder
	for _, coder := range coders {
		own := content(t)
		own.Document.Model, own.Run = coder, recordOf(t, coders...)
		added = append(added, own)
	}
	return claimed, added
}

func listsCoders(t *testing.T, dir string, want ...string) {
	t.Helper()
	found, err := ReadFinished(dir)
	must(t, err)
	var got []string
	for _, coder := range found.Coders {
		got = append(got, filepath.Base(coder.Dir))
	}
	if listed, _ := found.Run.Settings["coder"].([]any); !slices.Equal(got, want) || len(listed) != len(want) {
		t.Errorf("the folders are %q and the coders %q, want %q", got, listed, want)
	}
}

func TestAnUnfinishedAdditionIsNoLeaveToReplaceTheRun(t *testing.T) {
	dir := finishedRun(t, "a", "b")
	begunAddition(t, dir, "c")
	refused(t, dir, recordOf(t, "c"), []string{"c"}, "holds a finished run")
}

func TestAnAdditionThatIsInterruptedWhileSavingResumes(t *testing.T) {
	dir := finishedRun(t, "a")
	claimed, added := begunAddition(t, dir, "b", "c")
	blockSecond := func(content results.Folder, stage string) error {
		if content.Document.Model == "c" {
			must(t, os.Mkdir(filepath.Join(stage, results.ResultFile), 0o777))
		}
		return nil
	}
	if claimed.Add(added, blockSecond) == nil {
		t.Fatal("the second coder was saved")
	}
	if exists(filepath.Join(dir, "a")) || exists(filepath.Join(dir, "b")) {
		t.Error("some folders were moved in")
	}

	claimed, added = begunAddition(t, dir, "b", "c")
	if !claimed.Resumed {
		t.Error("the addition began afresh")
	}
	must(t, claimed.Add(added, nil))

	// It ends before its comparison, and then has no new coder.
	claimed, _ = begunAddition(t, dir)
	must(t, claimed.Add(nil, nil))
	listsCoders(t, dir, "a", "b", "c")
}

func TestACoderThatWasRemovedAndAddedCountsOnce(t *testing.T) {
	dir := finishedRun(t, "a", "b")
	must(t, os.RemoveAll(filepath.Join(dir, "a")))
	claimed, added := begunAddition(t, dir, "a")
	must(t, claimed.Add(added, nil))
	listsCoders(t, dir, "b", "a")
	if _, err := ReadFinished(filepath.Join(dir, "a")); err == nil || !strings.Contains(err.Error(), "larger run") {
		t.Errorf("an added coder passes for a run of its own: %v", err)
	}
}

func TestAnAdditionSeesThatAnotherCameFirst(t *testing.T) {
	dir := finishedRun(t, "a", "b")
	stale, err := ReadFinished(dir)
	must(t, err)
	claimed, added := begunAddition(t, dir, "c")
	must(t, claimed.Add(added, nil))
	must(t, claimed.Finish())
	_, err = ClaimAddition(dir, stale.Run, recordOf(t, "c"), []string{"c"}, false)
	if err == nil || !strings.Contains(err.Error(), "has just changed") {
		t.Errorf("got %v", err)
	}
}
