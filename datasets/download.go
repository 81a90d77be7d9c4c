package datasets

import (
	"cmp"
	"context"
	"fmt"

	"github.com/moeval/moeval/internal/hub"
)

// hubFile is a data file on the Hub. Copies of a benchmark differ in wording, so the commit is pinned.
type hubFile struct{ repository, commit, file string }

var aime2025Sources = []hubFile{
	{"MathArena/aime_2025", "c94da77eb22bbd6439e62a323bec18493a421302", "data/train-00000-of-00001.parquet"},
	{"math-ai/aime25", "563bb8404243c5f09de6ec262f2db674fe5bce9b", "test.jsonl"},
}

// DownloadAIME2025 fetches the problems of AIME 2025 from the Hugging Face Hub, unless they are cached, and
// returns a path for ReadProblems. It tries MathArena/aime_2025, then math-ai/aime25, and follows the HF_
// environment variables. progress, which may be nil, is told how many bytes have arrived.
func DownloadAIME2025(ctx context.Context, progress func(file string, done, total int64)) (path string, err error) {
	client := hub.New(progress)
	var first error
	for _, source := range aime2025Sources {
		path, _, err = client.DataFile(ctx, source.commit, source.file, source.repository)
		if err == nil {
			_, err = ReadProblems(path)
		}
		if err == nil {
			return path, nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		first = cmp.Or(first, err)
	}
	return "", fmt.Errorf("cannot download AIME 2025: %w (%s failed too)\nGive your own copy with --data FILE, "+
		"or use the built-in problems with --data sample", first, aime2025Sources[1].repository)
}
