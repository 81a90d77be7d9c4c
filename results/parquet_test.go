package results_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/resultstest"
)

func TestDamagedParquetIsRefused(t *testing.T) {
	testenv.Bound(t)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(stored)))
	path := filepath.Join(dir, "tokens.parquet")
	whole, err := os.ReadFile(path)
	must(t, err)
	mark := whole[:4]
	footer := func(data []byte, length uint32) []byte {
		return slices.Concat(mark, binary.LittleEndian.AppendUint32(data, length), mark)
	}
	firstPage := func(page format.PageHeader) []byte {
		header, err := thrift.Marshal(new(thrift.CompactProtocol), &page)
		must(t, err)
		return slices.Concat(mark, header, whole[len(mark)+len(header):])
	}
	hollow := bytes.Clone(whole)
	hollow[bytes.LastIndex(whole, []byte("&\x00\x1c\x15"))+2] ^= 0xF0 // renumbers the last column's metadata
	blanked := bytes.Clone(whole)
	clear(blanked[len(mark):64])
	for name, file := range map[string][]byte{
		"a column without its metadata": hollow,
		"cut off":                       whole[:len(whole)/2],
		"a blanked page":                blanked,
		"a footer of 4 GB":              footer(nil, 1<<32-1),
		"2^31 - 1 columns":              footer([]byte{0x29, 0xFC, 0xFF, 0xFF, 0xFF, 0xFF, 0x07}, 7),
		"a page of 64 MB":               firstPage(format.PageHeader{CompressedPageSize: 64 << 20}),
		"a nested footer":               footer(bytes.Repeat([]byte{0x1C}, 99), 99),
	} {
		must(t, os.WriteFile(path, file, 0o600))
		if _, err := results.Read(dir); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// Shards of two releases give such a mixture. The rows span several of the reader's batches.
func TestConfidenceThatWasNotMeasuredIsNull(t *testing.T) {
	in := resultstest.Input(resultstest.Shape{Layers: 1, Sequences: 3, Length: 2500, Damage: 0.1})
	for i := range in.Tokens {
		if in.Tokens[i].Sequence == 2 {
			in.Tokens[i].RefTop1Prob = 0
		}
	}
	want, dir := resultstest.Folder(t, in), t.TempDir()
	claimed, err := folder.Claim(dir, want.Run, nil, false)
	must(t, err)
	must(t, claimed.Write(0, want, nil))
	if got, err := results.Read(dir); err != nil || !slices.Equal(got.Tokens, want.Tokens) {
		t.Errorf("the tokens changed (%v)", err)
	}
	type nullable struct {
		Sequence   int32    `parquet:"sequence"`
		Confidence *float32 `parquet:"top1_prob_ref,optional"`
	}
	rows, err := parquet.ReadFile[nullable](filepath.Join(dir, results.TokensFile))
	must(t, err)
	misplaced := func(row nullable) bool { return (row.Confidence == nil) != (row.Sequence == 2) }
	if len(rows) != len(want.Tokens) || slices.ContainsFunc(rows, misplaced) {
		t.Errorf("of %d rows, the nulls are not the last sequence's", len(rows))
	}
}
