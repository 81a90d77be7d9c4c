package results_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

func TestFalseCountsInParquetAreRefused(t *testing.T) {
	testenv.Bound(t)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(stored)))
	path := filepath.Join(dir, "tokens.parquet")
	whole, err := os.ReadFile(path)
	must(t, err)
	firstPage := func(page format.PageHeader) []byte {
		header, err := thrift.Marshal(new(thrift.CompactProtocol), &page)
		must(t, err)
		return slices.Concat(whole[:4], header, whole[4+len(header):])
	}
	footer := func(data []byte) []byte {
		return slices.Concat(whole[:4], binary.LittleEndian.AppendUint32(data, uint32(len(data))), whole[:4])
	}
	for want, file := range map[string][]byte{
		"more than the file holds": firstPage(format.PageHeader{CompressedPageSize: 1<<31 - 1}),
		"the limits are":           firstPage(format.PageHeader{UncompressedPageSize: 1<<31 - 1}),
		"EOF":                      footer([]byte{0x29, 0xFC, 0xFF, 0xFF, 0xFF, 0xFF, 0x07}), // a schema of 2^31 - 1 columns
		"nested":                   footer(bytes.Repeat([]byte{0x1C}, 99)),
	} {
		must(t, os.WriteFile(path, file, 0o600))
		if _, err := results.Read(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
