package datasets

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/testenv"
)

// inASCII is a JSON string as Python writes one.
func inASCII(text string) string {
	quoted, _ := json.Marshal(text)
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(string(quoted))) {
		if unit < 0x80 {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// formats saves some texts as rows in each format that is streamed.
func formats(t *testing.T, texts []string) map[string]string {
	type record struct {
		ID   int32  `json:"id" parquet:"id"`
		Text string `json:"text" parquet:"text"`
	}
	var records []record
	var lines []string
	var table bytes.Buffer
	writer := csv.NewWriter(&table)
	_ = writer.Write([]string{"text", "id"})
	for index, text := range texts {
		records = append(records, record{int32(index), text})
		lines = append(lines, fmt.Sprintf(`{"note": {"text": "no"}, "Text" : %s, "id": %d}`, inASCII(text), index))
		_ = writer.Write([]string{text, fmt.Sprint(index)})
	}
	writer.Flush()
	var columns bytes.Buffer
	err := parquet.Write(&columns, records, parquet.MaxRowsPerRowGroup(32), parquet.SkipPageBounds("text"))
	if err != nil {
		t.Fatal(err)
	}
	array, _ := json.Marshal(records)
	jsonl := strings.Join(lines, "\n")
	return map[string]string{
		"a.jsonl": jsonl, "marked.jsonl": "\uFEFF" + jsonl, "a.jsonl.gz": gzipped(jsonl), "rows.txt": jsonl,
		"a.json": string(array), "array.txt": string(array),
		"wide.json": inUTF16(string(array), unicode.LittleEndian, unicode.UseBOM),
		"data.json": `{"version": {"n": 1}, "data": ` + string(array) + `, "count": [1]}`,
		"a.csv":     table.String(), "windows.csv": strings.ReplaceAll(table.String(), "\n", "\r\n"),
		"a.parquet": columns.String(), "a.parquet.gz": gzipped(columns.String()),
	}
}

func TestLongRowsReadAlikeInEveryFormat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	bits := []string{"word ", `\`, `"`, "\n", "😀", "é", "日本", `\u0041`, ", ", "}", " "}
	var texts []string
	for _, size := range []int{10, 40_000, 1_100_000, 10, 70_000} {
		var text strings.Builder
		for text.Len() < size {
			text.WriteString(bits[random.IntN(len(bits))])
		}
		texts = append(texts, text.String())
	}
	for name, content := range formats(t, texts) {
		corpus, err := ReadCorpus(saved(t, name, content))
		if err != nil || len(corpus.Documents) != len(texts) {
			t.Fatalf("%s: %d documents, error %v", name, len(corpus.Documents), err)
		}
		for index, document := range corpus.Documents {
			if document.Text != texts[index] {
				t.Errorf("%s: row %d is another text", name, index+1)
			}
		}
	}
}

func TestAReaderHoldsLittleOfItsFile(t *testing.T) {
	const size = 5 << 20
	paths := map[string]string{"plain": saved(t, "a.txt", strings.Repeat("word ", size/5))}
	for _, rows := range []int{1, 512} {
		text := strings.Repeat("word ", size/5/rows)
		texts := make([]string, rows)
		for index := range texts {
			texts[index] = text
		}
		for name, content := range formats(t, texts) {
			if rows > 1 || !strings.Contains(name, "parquet") { // whose pages are read whole
				paths[fmt.Sprint(rows, " in ", name)] = saved(t, name, content)
			}
		}
	}
	for name, path := range paths {
		before := testenv.LiveBytes()
		reader, err := OpenCorpus(path, nil)
		if err != nil {
			t.Fatal(err)
		}
		read, held := 0, int64(-1)
		for entry, err := range reader.Entries() {
			if err != nil {
				t.Fatal(err)
			}
			for piece := range entry.Text {
				read += len(piece)
				if read > size*3/4 && held < 0 {
					held = testenv.LiveBytes() - before
				}
			}
		}
		if err := reader.Close(); err != nil || read < size*99/100 || held > size*3/5 {
			t.Errorf("%s: %d bytes were read and %d held, error %v", name, read, held, err)
		}
	}
}

func TestAReaderStopsWhereItIsLeft(t *testing.T) {
	texts := strings.Split(strings.Repeat(strings.Repeat("word ", 200)+"|", 1200), "|")
	contents := formats(t, texts)
	contents["a.txt"] = strings.Join(texts, "")
	for _, name := range []string{"a.txt", "a.jsonl", "a.json", "data.json", "a.csv"} {
		start := strings.NewReader(contents[name][:1150_000])
		pipe := io.MultiReader(start, iotest.ErrReader(errors.New("read too far")))
		stream, err := rows.NewStream(name, pipe, corpusLayout, nil)
		if err != nil {
			t.Fatal(err)
		}
		read, failure := 0, error(nil)
		for entry, err := range newReader(stream).Entries() {
			failure = err
			if err != nil {
				break
			}
			for piece, err := range entry.Text {
				read, failure = read+len(piece), err
			}
		}
		if read < 1<<20 || failure == nil || !strings.Contains(failure.Error(), "read too far") {
			t.Errorf("%s: %d bytes came before the error %v", name, read, failure)
		}
	}
}

func TestLineEndsGoByTheWholeFile(t *testing.T) {
	windows := strings.Repeat("a line\r\n", 200_000)
	for content, want := range map[string]string{
		windows:                             strings.Repeat("a line\n", 200_000),
		"x" + windows + "last\n":            "x" + windows + "last\n",
		strings.Repeat("x", 1<<21) + "\r\n": strings.Repeat("x", 1<<21) + "\n",
	} {
		for _, saving := range []string{content, gzipped(content)} {
			if corpus, err := ReadCorpus(saved(t, "a.txt", saving)); err != nil || corpus.Documents[0].Text != want {
				t.Errorf("%.20q: other line ends, error %v", content, err)
			}
		}
	}
}

func TestFaultsFarIntoAFileNameTheirLine(t *testing.T) {
	many := strings.Repeat(`{"text": "`+strings.Repeat("a", 100)+"\"}\n", 12_000)
	array := strings.ReplaceAll(many, "\n", ",\n") + `{"text": "a"}`
	for _, c := range []struct{ name, content, want string }{
		{"a.txt", strings.Repeat("a\n", 1<<20) + "\xe9a", "0xE9 on line 1048577"},
		{"a.jsonl", many + `{"text": "a"` + "\n" + many, "starts on line 12001 breaks on line 12002"},
		{"a.jsonl", many + `{"text": "\ud83d` + strings.Repeat("a", 1<<18) + `"}`, "line 12001: a long string"},
		{"a.json", "[" + array, "breaks on line 12001 (it is cut off)"},
		{"a.json", `{"data": [` + array + `], "more": [{"text": "b"}]}`, "more beside them"},
		{"a.json", `{"data": [` + array + "]}\n" + many[:113], "breaks on line 12002"},
		{"a.csv", "text\n" + strings.Repeat("a\n", 5) + `"` + strings.Repeat("a\n", 1<<20),
			"line 7: a quoted cell is never closed"},
	} {
		_, err := ReadCorpus(saved(t, c.name, c.content))
		wantError(t, err, c.name, c.want)
	}
}

func TestWhatDoesNotFitIsMeasuredAndPassedOver(t *testing.T) {
	long := strings.Repeat("word ", 1<<20)
	chat := `[{"role": "user", "content": "` + long + `"}]`
	type record struct {
		Text string `parquet:"text"`
	}
	var columns bytes.Buffer
	records := []record{{long}, {"second"}, {"last"}}
	noBounds := parquet.SkipPageBounds("text") // which would copy the long text into the footer
	if err := parquet.Write(&columns, records, parquet.MaxRowsPerRowGroup(2), noBounds); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"a.jsonl":   `{"messages": ` + chat + "}\n" + `{"text": "last"}`,
		"a.csv":     "text,note\nfirst," + long + "\nlast,\n",
		"a.parquet": columns.String(),
	} {
		memory := budget.New(1 << 20)
		reader, err := OpenCorpus(saved(t, name, content), memory)
		if err != nil {
			t.Fatal(err)
		}
		var seen []string
		for entry, err := range reader.Entries() {
			switch {
			case err != nil:
				t.Fatal(err)
			case entry.Unread != nil:
				seen = append(seen, fmt.Sprint(entry.Unread.Bytes >= int64(len(long)), entry.Unread.ChatBytes > 0))
			default:
				text, _ := rows.Join(entry.Text, 0)
				seen = append(seen, text)
			}
		}
		if got, want := strings.Join(seen, " "), fmt.Sprint(true, name == "a.jsonl", " last"); got != want {
			t.Errorf("%s gives %.50q, want %q", name, got, want)
		}
		wantError(t, errors.Join(memory.Err(), reader.Close()), "reading the largest", "needs --memory")
	}
}
