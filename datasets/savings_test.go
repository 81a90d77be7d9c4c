package datasets

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestUTF16WithoutAMarkIsRefused(t *testing.T) {
	for _, text := range []string{"a b\n", "Один два три", "一つの文。\u3000次の文。", "中文第一行\n中文第二行😀\n"} {
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			_, err := ReadCorpus(saved(t, "a.txt", inUTF16(text, order, unicode.IgnoreBOM)))
			wantError(t, err, "as UTF-8")
		}
	}
}

func TestTablesThatNoNameGivesAway(t *testing.T) {
	want := Corpus{Documents: []Document{{Text: "a b"}, {Text: "c"}}}
	for _, name := range []string{"pipe", "sheet.txt"} {
		for _, table := range []string{"ID\tText\n1\ta b\n2\tc\n", "My texts\n\nid;text\n1;a b\n\n2;c",
			"\n,Text\n0,a b\n1,c\n"} {
			for saving, content := range savings(table) {
				wantCorpus(t, saved(t, saving+name, content), want)
			}
		}
		for _, prose := range []string{"The columns:\nid,text\n1,a\nThat is all.\nThe end.\n",
			"Notes\n|id|text|\n|-|-|\n|1|a|\n", "Title\nImages, text\nand, more\n"} {
			wantCorpus(t, saved(t, name, prose), plain(prose))
		}
		_, err := ReadCorpus(saved(t, name, "# My texts\n"+strings.Repeat(`{"text": "a"}`+"\n", 2)))
		wantError(t, err, `line 1 is not valid JSON (it has "# My texts" where a row should start)`)
	}
}

func TestLayoutsOfPandas(t *testing.T) {
	for _, content := range []string{
		`{"columns": ["id", "problem", "answer"], "index": [0, 1], "data": [[1, "Add 30, 40.", 70.0], [2, ` +
			`"Take 5;\nsubtract 5.", 0]]}`,
		`{"10": {"id": 2, "problem": "Take 5;\nsubtract 5.", "answer": 0, "low": -Infinity}, "9": {"id": 1, ` +
			`"problem": "Add 30, 40.", "answer": 70, "high": Infinity}}`,
		"id,problem,answer\n1,\"[{'role': 'user', 'content': 'Add 30, 40.'}]\",70\n2,\"Take 5;\nsubtract 5.\",0\n",
	} {
		wantProblems(t, saved(t, "a.json", content), twoProblems...)
	}
	want := Corpus{Documents: []Document{{Messages: []Message{{Role: "user", Content: "It's\u00a0é\n"},
		{Role: "assistant", Content: `'"\`}}}}}
	for _, between := range []string{", ", "\n "} { // a list, and an array of NumPy
		cell := `[{'from': 'human', 'value': ""It's\xa0é\n"", 'weight': None}` + between +
			`{'from': 'gpt', 'value': '\'""\\', 'weight': 1.0}]`
		wantCorpus(t, saved(t, "a.csv", ",conversations\n0,\""+cell+"\"\n"), want)
	}
}

func TestOtherContainersAreNotText(t *testing.T) {
	for name, content := range map[string]string{
		"bzip2": "BZh91AY&SY\x00", "7z": "7z\xbc\xaf", "Arrow": "\xff\xff\xff\xff\x00", "pickle": "\x80\x04\x95\x00",
		"zstd": "\x28\xb5\x2f\xfd", "PDF": "%PDF-1.7\n%\xe2\xe3\xcf\xd3\n",
		"UTF-32LE": "\xff\xfe\x00\x00a\x00\x00\x00", "UTF-32BE": "\x00\x00\xfe\xff\x00\x00\x00a",
		"tar": gzipped("a.txt" + strings.Repeat("\x00", 252) + "ustar"),
	} {
		_, err := ReadCorpus(saved(t, name, content))
		wantError(t, err, "is not UTF-8 text")
	}
}
