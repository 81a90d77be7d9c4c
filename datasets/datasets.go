// Package datasets turns files as people have them into typed samples: texts and chats, and competition
// problems with integer answers.
//
// Rows may be JSON Lines, JSON, CSV (with commas, semicolons or tabs) or Parquet. Text may be UTF-8, or
// UTF-16 with a byte order mark, and any file may be gzipped. The path "-" is standard input. An error names the
// file, the line or row, and the cause; docs/reference/data.md lists the column names that are understood.
package datasets

import (
	"bytes"
	"embed"
	"fmt"

	"github.com/moeval/moeval/datasets/rows"
)

// Sample stands for the built-in data where a path is expected. The samples were written for moeval and
// belong to no benchmark. A file of this name is reached as "./sample".
const Sample = "sample"

//go:embed samples/*.jsonl
var samples embed.FS

// SampleCorpus returns a built-in corpus: "code", "prose" or "chat".
func SampleCorpus(name string) (Corpus, error) {
	stem, known := map[string]string{"code": "code", "prose": "prose", "chat": "chats"}[name]
	if !known {
		return Corpus{}, fmt.Errorf("there is no sample %q; choose code, prose or chat", name)
	}
	stream, err := openSample(stem, corpusLayout)
	if err != nil {
		return Corpus{}, err
	}
	return corpusOf(newReader(stream))
}

func openSample(stem string, layout rows.Layout) (*rows.Stream, error) {
	name := "samples/" + stem + ".jsonl"
	content, err := samples.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return rows.NewStream(name, bytes.NewReader(content), layout, nil)
}
