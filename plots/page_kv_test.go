package plots

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/kv"
)

func TestKV(t *testing.T) {
	d := exampleKV(t, "m")
	page, markdown := reports(t, d.Page(results.Run{}), OfKV(d)...)
	page.only(t, pageTags)
	for _, verdict := range []parsed{page.section(t, "Verdict"), markdown} {
		verdict.says(t, "smallest profile is exact", "not exercised", "no saving", "uninformative",
			"Paged layers: 1-3, 7")
	}
	if len(page.all("img")) != 5 {
		t.Errorf("%d figures", len(page.all("img")))
	}
	texts := page.section(t, "Texts").all("details")
	at := slices.IndexFunc(texts, func(p parsed) bool {
		return p.texts("summary")[0] == "The passkey task at 2,048 tokens"
	})
	texts[at].all("article")[0].says(t, "Instance 2", "dense, exact, systems, q8_0 rightKEY-1",
		"shortlist_base wrong<b>no idea</b>")
	markdown.omits(t, "no idea")
}

func comparedKV(t *testing.T, d kv.Document) (page, markdown parsed) {
	rows, err := d.Rows()
	evalstest.Must(t, err)
	document := kv.Compared{Name: "run", Source: "run", Own: true, Hardware: d.Hardware, Rows: rows}
	return reports(t, compare.Comparison{KV: compare.Listed{Listing: &kv.Listing{document, document}}}.Page())
}

func TestUsersTextStaysTextInKV(t *testing.T) {
	plain, err := json.Marshal(exampleKV(t, "m"))
	evalstest.Must(t, err)
	for _, text := range awkward {
		quoted, err := json.Marshal(text)
		evalstest.Must(t, err)
		changed := plain
		for _, name := range []string{"m", "shortlist_base", "a made-up CPU", "hotpotqa", "KEY-1", " and so on"} {
			changed = bytes.ReplaceAll(changed, []byte(`"`+name+`"`), quoted)
		}
		var d kv.Document
		evalstest.Must(t, json.Unmarshal(changed, &d))
		page, markdown := reports(t, d.Page(results.Run{Warnings: []string{text}}))
		comparedPage, compared := comparedKV(t, d)
		page.only(t, pageTags)
		comparedPage.only(t, pageTags)
		markdown.only(t, markdownTags)
		compared.only(t, markdownTags)
		page.section(t, "Texts").says(t, "expects "+text, text+", row 0")
		markdown.says(t, "profiles of "+text, text+" loses 2", "those of "+text)
		for i, document := range []parsed{page, markdown, comparedPage, compared} {
			if !slices.Contains(document.texts("td"), text) {
				t.Errorf("document %d has no cell %s", i, text)
			}
		}
	}
}

func TestMarkdownOfKVNamesNoPlace(t *testing.T) {
	d := exampleKV(t, "secret/a b/model.gguf")
	d.DataSource, d.LongBenchSource = "secret/book.txt", "secret/rows.jsonl"
	_, markdown := reports(t, d.Page(results.Run{Warnings: []string{"secret"}}))
	_, compared := comparedKV(t, d)
	for _, document := range []parsed{markdown, compared} {
		document.says(t, "model.gguf")
		document.omits(t, "secret")
	}
}
