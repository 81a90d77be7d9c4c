package plots

import (
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/resultstest"
)

var awkward = []string{
	"<script>", "a|b", "|", "=1+1", "[x](y)", "![x](y)", "数学のトークン", "*a* _b_ `c` ~~d~~", `"><img src=x onerror=y>`,
	"&amp;", "# 1. x", "{{.}} %d",
}

func TestUsersTextStaysText(t *testing.T) {
	for _, text := range awkward {
		folder := resultstest.Folder(t,
			resultstest.Input(resultstest.Shape{Layers: 2, Sequences: 2, Length: 4, Damage: 0.1,
				Domains: []string{text, "other"}}))
		folder.Document.Model, folder.Run.Warnings, folder.Run.Settings[text] = text, []string{text}, text
		folder.Document.ModelName, folder.Document.Caveats = text, []string{text, "second"}
		worst := &folder.Document.KLD.WorstTokens[0]
		worst.Context, worst.Token, worst.RefTop1 = text, text, text
		page, markdown := reports(t, folder.Page())
		page.only(t, pageTags)
		markdown.only(t, markdownTags)
		for _, document := range []parsed{page, markdown} {
			if got := document.caveats(); !slices.Equal(got, folder.Document.Caveats) {
				t.Errorf("the caveat %s became %q", text, got)
			}
		}
		title := text + " against tiny-moe"
		if page.texts("h1")[0] != title || markdown.texts("h2")[0] != title || page.texts("mark")[0] != text ||
			page.texts("code")[0] != text {
			t.Errorf("%s became %q, %q and %q", text, page.texts("h1"), markdown.texts("h2"), page.texts("mark")[0])
		}

		comparedPage, compared := reports(t, compare.Comparison{
			Verdict: []string{text},
			Groups:  []compare.Group{{Title: text, Entries: []compare.Entry{{Name: text, MeanKLD: new(0.1)}}}},
		}.Page())
		gradedPage, graded := reports(t,
			results.Grades{Task: text, Parts: map[string]float64{text: 1}}.Page(results.Run{}))
		comparedPage.only(t, pageTags)
		gradedPage.only(t, pageTags)
		compared.only(t, markdownTags)
		graded.only(t, markdownTags)
		for i, document := range []parsed{page, markdown, comparedPage, compared, gradedPage, graded} {
			if !slices.Contains(document.texts("td"), text) {
				t.Errorf("document %d has no cell %s among %q", i, text, document.texts("td"))
			}
		}
	}
}

func TestFiguresAreEmbedded(t *testing.T) {
	folder := resultstest.Folder(t,
		resultstest.Input(resultstest.Shape{Layers: 2, Sequences: 2, Length: 4, Damage: 0.1}))
	drawn, err := OfRun(folder)
	if err != nil {
		t.Fatal(err)
	}
	page, _ := reports(t, folder.Page(), drawn...)
	page.only(t, pageTags)
	if len(drawn) == 0 || len(page.all("img")) != len(drawn) || page.texts("h2")[0] != "Verdict" {
		t.Errorf("%d images for %d figures, in %q", len(page.all("img")), len(drawn), page.texts("h2"))
	}
	if strings.Contains(pageStyle, "url(") || strings.Contains(pageStyle, "@import") {
		t.Error("the style fetches something")
	}
}

func TestHiddenCharactersAreSpelledOut(t *testing.T) {
	const text = "a\n\t\x00\u202e\u200b\u00a0\u3000\ufe0f\\n 語"
	token := parse(t, []byte(visible(text, asToken)))
	want := []string{`\n`, `\t`, `\x00`, `\u202e`, `\u200b`, `\u00a0`, `\u3000`, `\ufe0f`, " "}
	if !slices.Equal(token.texts("span"), want) {
		t.Errorf("marked %q, want %q", token.texts("span"), want)
	}
	parse(t, []byte(visible(text, asPassage))).says(t, "a\n\t"+`\x00\u202e`, `\n 語`)
}

func TestMarkdownNamesNoPlace(t *testing.T) {
	folder := resultstest.Folder(t,
		resultstest.Generated(resultstest.Run{Benchmark: results.AIME2025, Problems: 9, Samples: 1, Damage: 0.1,
			Failures: 0.4, Server: true}))
	folder.Document.BaseModel = "/home/secret user/ref.gguf"
	folder.Document.AIME.DataSource = "secret/a.jsonl, /secret/b.jsonl"
	folder.Run.Warnings, folder.Run.Arguments = []string{"secret:8000 is slow"}, []string{"--out", "/secret/run"}
	page, markdown := reports(t, folder.Page())
	page.says(t, "/home/secret user/ref.gguf", "localhost:8000", "secret:8000 is slow")
	markdown.says(t, "How closely tiny-moe on a server follows its reference, ref.gguf", "a.jsonl, b.jsonl",
		"2 of the 9 requests to tiny-moe failed", "--coder 'SERVER_URL#tiny-moe'")
	markdown.omits(t, "secret", "localhost", "http")

	first, second := "/secret/a/model.gguf", "secret/b b/model.gguf"
	page, markdown = reports(t, compare.Comparison{
		Verdict: []string{
			first + " is closer than " + second + ".", "See /secret/other/file.json, or http://secret:1/v1.",
		},
		Warnings: []string{"secret"},
		Groups: []compare.Group{{Title: "kld on secret/wiki.txt", Ref: "~/secret/ref", DataSource: "secret/wiki.txt",
			Entries: []compare.Entry{
				{Name: first, Model: first, MeanKLD: new(0.1)}, {Name: second, Model: second, MeanKLD: new(0.2)},
				{Name: "org/name (secret/run)", Model: "org/name", Source: "secret/run", MeanKLD: new(0.3)},
			}}},
	}.Page())
	page.says(t, "model.gguf is closer than model.gguf (2).", "See file.json, or a server.", "kld on wiki.txt")
	markdown.says(t, "model.gguf (2)", "Text: wiki.txt", "org/name (run)")
	markdown.omits(t, "secret")
}
