package rows

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/moeval/moeval/internal/testenv"
)

var withA = Layout{Needs: `"a"`, Fits: func(row Row) bool {
	_, found := row.Get("a")
	return found
}}

func readAll(content string) error {
	file, err := Read("file", strings.NewReader(content))
	if err == nil {
		_, err = file.Rows(withA)
	}
	return err
}

func streamAll(content string) error {
	stream, err := NewStream("file", strings.NewReader(content), withA, nil)
	for err == nil {
		_, err = stream.Next()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func TestEachLimitIsExact(t *testing.T) {
	lower(t, &maxRows, 5)
	lower(t, &maxValues, 200)
	lower(t, &maxRowBytes, 1000)
	lower(t, &maxStreamedRowBytes, 2000)
	lower(t, &maxStreamBytes, 99_001)
	repeating := func(before, unit, after string) func(int) string {
		return func(count int) string { return before + strings.Repeat(unit, count) + after }
	}
	nested := func(count int) string { return `{"a":` + strings.Repeat("[", count) + strings.Repeat("]", count) + "}" }
	inParquet := func(count int) string {
		var content bytes.Buffer
		if err := parquet.Write(&content, make([]struct{ A int32 }, count)); err != nil {
			t.Fatal(err)
		}
		return content.String()
	}
	var wide strings.Builder // 99 more columns
	for column := range 99 {
		fmt.Fprint(&wide, ",", column)
	}
	for i, c := range []struct {
		read    func(string) error
		content func(int) string
		most    int
		want    string
	}{
		{readAll, nested, 99, "more than 100 deep"},
		{streamAll, nested, 99, "more than 100 deep"},
		{readAll, repeating("", `{"a":1}`, ""), 5, "more than 5 rows"},
		{streamAll, repeating("", `{"a":1}`, ""), 5, "more than 5 rows"},
		{readAll, repeating("[", `{"a":1},`, `{"a":1}]`), 4, "more than 5 rows"},
		{readAll, repeating("a\n", "1\n", ""), 5, "more than 5 rows"},
		{readAll, inParquet, 5, "more than 5 rows"},
		{readAll, repeating(`{"a":[`, "0,", "0]}"), 198, "more than 200 values"},
		{readAll, repeating("a"+wide.String()+"\n", "1"+wide.String()+"\n", ""), 2, "more than 200 values"},
		{readAll, repeating("a,", "b", "\n1,2"), 64<<10 - 3, "at most 64 KiB"},
		{readAll, repeating(`{"a":"`, "x", `"}`), 1000, "line 1: the row holds more"},
		{readAll, repeating("a\n", "x", ""), 1000, "line 2: the row holds more"},
		{streamAll, repeating(`{"a":"`, "x", `"}`), 1992, "line 1: the row holds more"},
		{streamAll, repeating(`{"a":1}`, " ", ""), 98_994, "MiB of data"},
	} {
		if err := c.read(c.content(c.most)); err != nil {
			t.Errorf("case %d at the limit: %v", i, err)
		}
		if err := c.read(c.content(c.most + 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d past the limit: got %v, want %q", i, err, c.want)
		}
	}
}

func TestTooMuchGzipTakesNoMemory(t *testing.T) {
	lower(t, &maxBytes, 8<<20)
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(make([]byte, 9<<20))
	_ = writer.Close()
	testenv.AllocatesAtMost(t, 1<<20, func() {
		if _, err := Read("a", &packed); err == nil || !strings.Contains(err.Error(), "more than 8 MiB") {
			t.Error(err)
		}
	})
}

func TestPrintedValues(t *testing.T) {
	for text, want := range map[string]string{
		`['a' "b's"]`: `["a","b's"]`, `[None, nan, True, -1.5e-07,]`: `[null,null,true,-1.5e-07]`,
		`{'a': {}, 'b': ['\U0001f600']}`: `{"a":{},"b":["😀"]}`,
		"['a' ... 'z']":                  "", "['a''b']": "", "['a'] b": "", "['a": "", "[x]": "", "{1: 2}": "",
		strings.Repeat("[", 101) + strings.Repeat("]", 101): "",
	} {
		if want == "" {
			want = Show(text)
		}
		if got := Show(Cell{Value: text}.Parsed()); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}
