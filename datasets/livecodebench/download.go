package livecodebench

import (
	"context"
	"fmt"
	"slices"

	"github.com/moeval/moeval/internal/hub"
)

// The official data on the Hub.
const (
	Repository = "livecodebench/code_generation_lite"
	commit     = "0fe84c3912ea0c4d4a78037083943e8f0c4dd505"
)

// officialFiles gives the months in which each file's contests were held.
var officialFiles = []struct {
	name   string
	months []Window
}{
	{"test.jsonl", []Window{{202305, 202403}}},
	{"test2.jsonl", []Window{{202403, 202405}}},
	{"test3.jsonl", []Window{{202406, 202408}}},
	{"test4.jsonl", []Window{{202308, 202308}, {202408, 202410}}},
	{"test5.jsonl", []Window{{202409, 202501}}},
	{"test6.jsonl", []Window{{202501, 202504}}},
}

// Download fetches the official files that have problems in the window, unless they are cached, and returns
// their paths. progress may be nil.
func Download(
	ctx context.Context, window Window, progress func(file string, done, total int64),
) (paths []string, err error) {
	client := hub.New(progress)
	for _, file := range officialFiles {
		if !slices.ContainsFunc(file.months, window.overlaps) {
			continue
		}
		path, _, err := client.DataFile(ctx, commit, file.name, Repository)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, fmt.Errorf("cannot download LiveCodeBench: "+
				"%w\nGive your own copy with --data FILE, or use the built-in problems with --data sample", err)
		}
		paths = append(paths, path)
	}
	if paths == nil {
		return nil, fmt.Errorf("LiveCodeBench has no problems in %s; choose a --window within 2023.05-2025.04", window)
	}
	return paths, nil
}
