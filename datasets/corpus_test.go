package datasets

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/encoding/unicode"
)

func saved(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func gzipped(content string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(content))
	_ = writer.Close()
	return packed.String()
}

func inUTF16(content string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(content)
	return encoded
}

func inParquet[T any](t *testing.T, records ...T) string {
	t.Helper()
	var content bytes.Buffer
	if err := parquet.Write(&content, records, parquet.MaxRowsPerRowGroup(2)); err != nil {
		t.Fatal(err)
	}
	return content.String()
}

// savings gives content as different programs save it.
func savings(content string) map[string]string {
	windows := strings.ReplaceAll(content, "\n", "\r\n")
	return map[string]string{
		"clean": content, "BOM": "\uFEFF" + content, "CRLF": windows, "gzip": gzipped(content),
		"UTF-16LE": inUTF16(windows, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE": inUTF16(content, unicode.BigEndian, unicode.UseBOM),
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Count(err.Error(), "\n") > 1 {
			t.Errorf("error is %v; want one or two lines with %q", err, part)
		}
	}
}

func wantCorpus(t *testing.T, path string, want Corpus) {
	t.Helper()
	if got, err := ReadCorpus(path); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, error %v\nwant %#v", filepath.Base(path), got, err, want)
	}
}

func plain(text string) Corpus { return Corpus{Documents: []Document{{Text: text}}, Plain: true} }

func TestPlainTextIsKept(t *testing.T) {
	for name, text := range map[string]string{
		"wiki.raw":  " \n = Title = \n\n\tcafe\u0301 日本語 😀 \uFFFD\uFEFF  \n\n",
		"notes.txt": "[1] A reference\n{a, b} is a set",
		"quote.txt": "{\"text\": \"hi\"}\nis a row.\nThis is not.\n",
		"data.js":   `{"name": "value"}`,
		"list.txt":  "text\none\ntwo\n",
		"README":    "Images, text, and more\nare welcome.\n",
		"PAR1.txt":  "PAR1 is a gene, and so is PAR1",
	} {
		for saving, content := range savings(text) {
			wantCorpus(t, saved(t, saving+name, content), plain(text))
		}
	}
	wantCorpus(t, saved(t, "mixed.txt", "a\r\nb\nc\r"), plain("a\r\nb\nc\r"))
}

func TestTextRows(t *testing.T) {
	want := Corpus{Documents: []Document{{Text: " One, \"two\"\nthree "}, {Text: "NaN; 😀"}}}
	const first, second = `{"text": " One, \"two\"\nthree "}`, `{"text": "NaN; \ud83d\ude00", "score": NaN}`
	const quoted = "\" One, \"\"two\"\"\nthree \""
	for name, text := range map[string]string{
		"a.jsonl": "\n" + first + "\n\n{\"text\": \"\"}\n\uFEFF" + second,
		"b.json":  first + "\n" + second + "\n",
		"c.json":  "[\n" + first + ",\n" + second + "\n]",
		"d.json":  `{"version": 1, "data": [` + first + "," + second + "]}",
		"e.txt":   first + "\n" + second + "\n",
		"f.csv":   "My texts\n\nid,Text\n1," + quoted + "\n,\n2,NaN; 😀\n",
		"g.csv":   "text\n" + quoted + "\nNaN; 😀\n",
		"h.tsv":   "content\tid\n" + quoted + "\t1\nNaN; 😀\t2",
		"i":       "id,text\n1," + quoted + "\n2,NaN; 😀\n",
	} {
		for saving, content := range savings(text) {
			wantCorpus(t, saved(t, saving+name, content), want)
		}
	}
	type record struct {
		Text string `parquet:"text,optional"`
	}
	wantCorpus(t, saved(t, "a.parquet",
		inParquet(t, record{want.Documents[0].Text}, record{}, record{want.Documents[1].Text})), want)
	wantCorpus(t, saved(t, "a.jsonl", `{"text": "\ufeffa\r\nb\r\n\\ud800"}`+"\r\n"),
		Corpus{Documents: []Document{{Text: "\uFEFFa\r\nb\r\n\\ud800"}}})
}

func TestStandardInput(t *testing.T) {
	defer func(original *os.File) { os.Stdin = original }(os.Stdin)
	for content, want := range map[string]Corpus{"[a] b": plain("[a] b"),
		gzipped(`{"text": "a"}`): {Documents: []Document{{Text: "a"}}}} {
		os.Stdin, _ = os.Open(saved(t, "input", content))
		wantCorpus(t, "-", want)
		_ = os.Stdin.Close()
	}
}

func TestChats(t *testing.T) {
	want := Corpus{Documents: []Document{{Messages: []Message{
		{Role: "system", Content: "S"}, {Role: "user", Content: " Q\n"},
		{Role: "assistant", Content: "A B", Reasoning: "R"},
	}}}}
	const turns = `[{"role": "system", "content": "S"}, {"role": "User", "content": " Q\n"}, ` +
		`{"role": "assistant", "content": "A B", "reasoning_content": "R", "tool_calls": null}]`
	type turn struct {
		Role      string `parquet:"role"`
		Content   string `parquet:"content"`
		Reasoning string `parquet:"reasoning,optional"`
	}
	type record struct {
		Messages []turn `parquet:"messages,list"`
	}
	for name, content := range map[string]string{
		"a.jsonl": `{"text": "rendered", "messages": ` + turns + `}`,
		"sharegpt.json": `[{"system": "S", "conversations": [{"from": "human", "value": " Q\n"}, {"from": "gpt", ` +
			`"value": "A B", "thinking": "R"}]}]`,
		"parts.jsonl": `{"messages": [{"role": "system", "content": ["S"]}, {"role": "user", ` +
			`"content": [{"type": "text", "text": " Q\n"}]},
			{"role": "assistant", "content": [{"type": "thinking", "thinking": "R"}, {"type": "text", ` +
			`"text": "A"}, {"text": " B"}]}]}`,
		"details.jsonl": `{"messages": ` + strings.Replace(turns, `"reasoning_content": "R"`,
			`"reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}, {"type": "reasoning.text", `+
				`"text": "R"}]`, 1) + `}`,
		"a.csv": "id,messages\n1,\"" + strings.ReplaceAll(turns, `"`, `""`) + "\"\n",
		"a.parquet": inParquet(t, record{},
			record{[]turn{{"system", "S", ""}, {"user", " Q\n", ""}, {"assistant", "A B", "R"}}}),
	} {
		wantCorpus(t, saved(t, name, content), want)
	}
}

func TestCorpusErrors(t *testing.T) {
	const row = "{\"text\": \"a\"}\n"
	for _, c := range []struct{ name, content, want string }{
		{"a.jsonl", row + "\n{\"text\": oops}\n" + row, "line 3 is not valid JSON"},
		{"a.jsonl", row + `{"text": "cut`, "line 2 is not valid JSON (it is cut off)"},
		{"a.jsonl", "Some prose.\n", "line 1 is not valid JSON"},
		{"a.txt", row + row + "{\"text\": \"cut\n", "line 3"},
		{"pipe", "id,text\n1,a\n2,\"cut", "line 3"},
		{"pipe", row + "oops\n", "line 2"},
		{"a.json", "[\n" + row + row + "]", "breaks on line 3"},
		{"a.jsonl", row + `{"text": "\ud83d"}`, "line 2 has half a character"},
		{"a.jsonl", `{"body": "a"}`, `line 1: needs a column "text", "messages" or "prompt", but has "body"`},
		{"a.jsonl", row + `{"body": "a"}`, "line 2: needs a column"},
		{"a.jsonl", `{"text": ["a"]}`, "must be text"},
		{"a.jsonl", `{"text": ""}`, "every row is empty"},
		{"a.json", `[]`, "no rows"},
		{"a.json", `["a"]`, "row 1: needs an object"},
		{"a.json", `[{"role": "user", "content": "a"}]`, "this is one message"},
		{"a.jsonl", `{"messages": [{"role": "narrator", "content": "a"}]}`, `message 1: unknown role "narrator"`},
		{"a.jsonl", `{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`, "image_url"},
		{"a.jsonl", `{"messages": [{"role": "assistant", "content": null, "tool_calls": [{}]}]}`, "tool call 1"},
		{"a.csv", "id,text\n1,\"a\nb\"\n2,c, d\n", "line 4 has 3 cells"},
		{"a.jsonl", `{"messages": [{"role": "user", "content": null}]}`, `"content" is null`},
		{"a.csv", "id,text,\n1,c, d\n", "line 2 has a cell beyond"},
		{"a.csv", "id,text\n1,\"a\n2,b\n", "line 2: a quoted cell is never closed"},
		{"a.csv", "text,text\na,b\n", "disagree"},
		{"a.txt", " \n", "empty"},
		{"a.txt", "a\ncaf\xe9\n", "not UTF-8 text (byte 0xE9 on line 2)"},
		{"a.gguf", "GGUF\x03\x00\x00\x00", "not UTF-8 text"},
		{"a.xlsx", "PK\x03\x04\x14\x00", "unpack it"},
		{"a.parquet", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"},
		{"a.parquet", "PAR1\x15\x00\x15\x00\x15\x00", "cut off or damaged"},
		{"a.parquet", "<html>", "not Parquet"},
		{"a.txt.gz", gzipped("some text")[:20], "gzip"},
	} {
		_, err := ReadCorpus(saved(t, c.name, c.content))
		wantError(t, err, c.name, c.want)
	}
	_, err := ReadCorpus(t.TempDir())
	wantError(t, err, "is a folder")
}

func TestSamples(t *testing.T) {
	for _, name := range []string{"code", "prose", "chat"} {
		corpus, err := SampleCorpus(name)
		if err != nil || name == "code" && len(corpus.Documents) != 10 {
			t.Fatalf("%s: %d documents, error %v", name, len(corpus.Documents), err)
		}
		for _, document := range corpus.Documents {
			if isChat := len(document.Messages) > 0; isChat != (name == "chat") {
				t.Errorf("%s holds %+v", name, document)
			}
		}
	}
	_, err := SampleCorpus("verse")
	wantError(t, err, "code, prose or chat")
	problems, err := ReadProblems(Sample)
	if err != nil {
		t.Fatal(err)
	}
	for _, problem := range problems {
		if problem.ID == "" || !strings.Contains(problem.Solution, `\boxed{`) {
			t.Errorf("incomplete sample %+v", problem)
		}
	}
}
