package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/moeval/moeval/internal/results/folder"
	"github.com/moeval/moeval/results"
)

// claim takes the run's folder, and has progress saved there. Its caller defers release.
func (e *execution) claim(record results.Run) (*folder.Claimed, error) {
	f, coders := e.flags, e.flags.coders
	f.long.addSettings(record.Settings)
	if len(coders) > 1 || record.Coders != nil && f.long.Shard.Cut() {
		record.Fingerprints.Coder = ""
	}
	if f.long.Shard.Cut() { // whose findings for all coders are in one file
		for _, coder := range record.Coders {
			record.Fingerprints.Coder += coder.Fingerprint
		}
		coders = nil
	}
	if f.out == "" {
		f.out = defaultFolder(record, coders, f.force)
	}
	record.Settings["out"] = f.out
	claimed, err := folder.Claim(f.out, record, coders, f.force)
	if err != nil {
		return nil, err
	}
	e.record, e.record.Coders = record, nil
	f.long.Store.Open(claimed.ProgressPath())
	if claimed.Resumed && claimed.HasProgress() {
		e.note(f.out + " holds this run, unfinished, so it resumes")
		e.warnOfChanges(claimed.Earlier, record)
	} else if claimed.Resumed {
		e.note(f.out + " holds this run, unfinished; it starts again from the beginning")
	}
	return claimed, nil
}

func (e *execution) release(claimed *folder.Claimed) {
	if claimed.HasProgress() {
		e.note("progress is saved: the same command resumes the run in " + e.flags.out)
	}
	claimed.Release()
}

// defaultFolder is that of the newest unfinished run of the same command, or else a new one.
func defaultFolder(record results.Run, coders []string, force bool) string {
	earlier, _ := filepath.Glob(filepath.Join("runs", record.Command+"-*"))
	for _, dir := range slices.Backward(earlier) {
		if !force && folder.Resumes(dir, record, coders) {
			return dir
		}
	}
	stem := filepath.Join("runs", record.Command+"-"+record.Started.Format("20060102-150405"))
	if shard, cut := record.Settings["shard"].(string); cut { // an array's tasks start within one second
		stem += "-shard-" + filepath.Dir(shard)
	}
	dir := stem
	for number := 2; exists(dir); number++ {
		dir = fmt.Sprintf("%s-%d", stem, number)
	}
	return dir
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// warnOfChanges tells of what no fingerprint shows.
func (e *execution) warnOfChanges(earlier, now results.Run) {
	e.warn(otherEngine(earlier, now, "the run began")...)
	for _, model := range append([]string{e.flags.ref}, e.flags.coders...) {
		if lastModified(model).After(earlier.Started) {
			e.warn(model + " was written to after the run began. The samples of its tensors are the same, so the run resumes: if its weights have changed, add --force")
		}
	}
}

func otherEngine(first, other results.Run, what string) []string {
	if first.Version == other.Version && first.Kernels == other.Kernels {
		return nil
	}
	return []string{fmt.Sprintf("%s under moeval %s with %s kernels, and the rest is from %s with %s: the last digits may differ from a run under one of them",
		what, first.Version, first.Kernels, other.Version, other.Kernels)}
}

// lastModified is of a file or of a folder's weights, and zero for any other name.
func lastModified(path string) (last time.Time) {
	files := []string{path}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if extension := filepath.Ext(entry.Name()); extension == ".safetensors" || extension == ".gguf" {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && !info.IsDir() && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}
