package rows

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func TestNestedParquet(t *testing.T) {
	type inner struct {
		Name   *string   `parquet:"name"`
		Values []float64 `parquet:"values,list"`
	}
	type record struct {
		Items []inner `parquet:"items,list"`
		Bare  []int32 `parquet:"bare"`
		Group *inner  `parquet:"group"`
	}
	var content bytes.Buffer
	err := parquet.Write(&content, []record{
		{Items: []inner{{new("a"), []float64{1, 2.5}}, {}, {new("c"), []float64{3}}}, Bare: []int32{4, 5}},
		{Group: &inner{Name: new("")}},
	})
	if err != nil {
		t.Fatal(err)
	}
	rows, err := rowsIn(content.Bytes())
	if err != nil || len(rows) != 2 {
		t.Fatal(rows, err)
	}
	for i, want := range []string{
		`{"bare":[4,5],"group":null,"items":[{"name":"a","values":[1,2.5]},{"name":null,"values":[]},{"name":"c",` +
			`"values":[3]}]}`,
		`{"bare":null,"group":{"name":"","values":[]},"items":[]}`,
	} {
		if got, _ := json.Marshal(rows[i].values); string(got) != want {
			t.Errorf("row %d is %s\nwant %s", i, got, want)
		}
	}
}

func TestInflatedSizeIsBounded(t *testing.T) {
	defer func(original int64) { maxBytes = original }(maxBytes)
	maxBytes = 1 << 20
	long := strings.Repeat("a", 600<<10)
	var packed, table bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(long + long))
	_ = writer.Close()
	type record struct {
		Text string `parquet:"text,dict"`
	}
	if err := parquet.Write(&table, []record{{long}, {long}}); err != nil {
		t.Fatal(err)
	}
	_, gzipErr := Read("a.gz", &packed)
	_, parquetErr := rowsIn(table.Bytes())
	for _, err := range []error{gzipErr, parquetErr} {
		if err == nil || !strings.Contains(err.Error(), "more than 1 MiB") {
			t.Errorf("error is %v", err)
		}
	}
}

func TestGzippedParquetIsReadWhole(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(parquetFiles(t, 3)[0])
	_ = writer.Close()
	file, err := Read("a.parquet.gz", &packed)
	if err != nil {
		t.Fatal(err)
	}
	if rows, err := file.Rows(anyRows); err != nil || len(rows) != 3 || rows[2].values["text"] != "abab" {
		t.Errorf("got %v, error %v", rows, err)
	}
}

// emptyPageFile is the column a = [["x", "y"], [], ["z"]] as pyarrow 27 writes it with
// data_page_version="2.0", data_page_size=1 and write_batch_size=1. Its third data page holds nothing.
const emptyPageFile = `
UEFSMRUEFR4VHkwVBhUAEgAAAQAAAHgBAAAAeQEAAAB6FQYVDhUOXBUEFQAVAhUQFQQVBBIcAAAAAwIEAwEDAhUGFQoVClwVAhUCFQIVEBUEFQQS
HAAAAAIAAgEBFQYVAhUCXBUAFQAVABUQFQAVABIcAAAAARUGFQ4VDlwVAhUAFQIVEBUEFQQSHAAAAAIAAgMCAgIVBBlMNQAYBnNjaGVtYRUCADUC
GAFhFQIVBkw8AAAANQQYBGxpc3QVAgAVDCUCGAdlbGVtZW50JQBMHAAAABYGGRwZHCYAHBUMGTUABhAZOAFhBGxpc3QHZWxlbWVudBUAFggWogIW
ogImQiYIKSwVBBUAFQIAFQAVEBUIADwWBhkmBgIZRgACAAYAAAAWogIWBiYIFqICACggcGFycXVldC1jcHAtYXJyb3cgdmVyc2lvbiAyNy4wLjAZ
HBwAAADAAAAAUEFSMQ==`

func TestEmptyParquetPage(t *testing.T) {
	content, _ := base64.StdEncoding.DecodeString(emptyPageFile)
	rows, err := rowsIn(content)
	var column []any
	for _, row := range rows {
		column = append(column, row.values["a"])
	}
	if got, _ := json.Marshal(column); string(got) != `[["x","y"],[],["z"]]` || err != nil {
		t.Errorf("got %s, error %v", got, err)
	}
}
