package rows

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/moeval/moeval/internal/testenv"
)

func lower[T any](t testing.TB, limit *T, value T) {
	original := *limit
	*limit = value
	t.Cleanup(func() { *limit = original })
}

var anyRows = Layout{Fits: func(Row) bool { return true }}

func rowsIn(content []byte) ([]Row, error) {
	return (&File{Name: "a.parquet", content: content}).Rows(anyRows)
}

type encodedRecord struct {
	Text   string  `parquet:"text"`
	Label  *string `parquet:"label,dict"`
	Prefix string  `parquet:"prefix,delta"`
	Values []int64 `parquet:"values,list"`
	Index  int32   `parquet:"index,delta"`
	Flag   bool    `parquet:"flag"`
	Amount [9]byte `parquet:"amount,decimal(2:20)"`
}

// parquetFiles has the same rows under every compression, in both versions of pages.
func parquetFiles(t testing.TB, count int) (files [][]byte) {
	records := make([]encodedRecord, count)
	for i := range records {
		records[i] = encodedRecord{
			Text: strings.Repeat("ab", i%7), Label: new("x"), Prefix: strings.Repeat("p", i%5),
			Values: make([]int64, i%3), Index: int32(i * i),
		}
	}
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd,
		&parquet.Lz4Raw, &parquet.Brotli} {
		for _, version := range []int{1, 2} {
			var content bytes.Buffer
			err := parquet.Write(&content, records, parquet.Compression(codec), parquet.DataPageVersion(version))
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, content.Bytes())
		}
	}
	return files
}

func TestEveryCompressionAndEncodingIsRead(t *testing.T) {
	for i, content := range parquetFiles(t, 300) {
		rows, err := rowsIn(content)
		if err != nil || len(rows) != 300 {
			t.Fatalf("file %d: %d rows, error %v", i, len(rows), err)
		}
		last := rows[299].values
		got := Show([]any{last["text"], last["prefix"], last["values"], last["index"]})
		if got != `["ababababab","pppp",[0,0],89401]` {
			t.Errorf("file %d ends in %v", i, last)
		}
	}
}

func FuzzParquet(f *testing.F) {
	lower(f, &maxBytes, 1<<20)
	for _, content := range parquetFiles(f, 4) {
		f.Add(content)
	}
	fromArrow, _ := base64.StdEncoding.DecodeString(emptyPageFile)
	f.Add(fromArrow)
	f.Add([]byte("PAR1\x29\xfc\xff\xff\xff\xff\x07\x07\x00\x00\x00PAR1")) // a schema of 2^31 columns
	f.Fuzz(func(t *testing.T, content []byte) {
		testenv.AllocatesAtMost(t, 128<<20, func() {
			if rows, err := rowsIn(content); err != nil && rows != nil {
				t.Errorf("%d rows beside the error %v", len(rows), err)
			}
		})
	})
}
