package plots

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/page"
)

// parsed is a page as a browser would have it.
type parsed struct{ *html.Node }

func parse(t *testing.T, text []byte) parsed {
	t.Helper()
	root, err := html.Parse(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return parsed{root}
}

// reports parses a page's two files. The Markdown is rendered as GitHub's is, with raw HTML let through.
func reports(t *testing.T, p page.Page, figures ...Figure) (report, card parsed) {
	t.Helper()
	text, err := HTML(p, figures)
	evalstest.Must(t, err)
	return parse(t, []byte(text)), parse(t, render(t, Markdown(p)))
}

func render(t *testing.T, markdown string) []byte {
	t.Helper()
	parser := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough),
		goldmark.WithRendererOptions(markdownhtml.WithUnsafe()))
	var rendered bytes.Buffer
	evalstest.Must(t, parser.Convert([]byte(markdown), &rendered))
	return rendered.Bytes()
}

func (p parsed) all(tag string) (found []parsed) {
	for node := range p.Descendants() {
		if node.Type == html.ElementNode && node.Data == tag {
			found = append(found, parsed{node})
		}
	}
	return found
}

func (p parsed) text() string {
	var out strings.Builder
	for node := range p.Descendants() {
		if node.Type == html.TextNode && node.Parent.Data != "style" {
			out.WriteString(node.Data)
		}
	}
	return out.String()
}

func (p parsed) texts(tag string) (texts []string) {
	for _, element := range p.all(tag) {
		texts = append(texts, element.text())
	}
	return texts
}

// caveats returns the items of the list that follows that word.
func (p parsed) caveats() []string {
	var before string
	for node := range p.Descendants() {
		if node.Type != html.ElementNode {
			continue
		} else if node.Data == "ul" && before == "Caveats" {
			return parsed{node}.texts("li")
		}
		before = parsed{node}.text()
	}
	return nil
}

func (p parsed) section(t *testing.T, title string) parsed {
	t.Helper()
	i := slices.Index(p.texts("h2"), title)
	if i < 0 {
		t.Fatalf("no section %q among %q", title, p.texts("h2"))
	}
	return p.all("section")[i]
}

func (p parsed) says(t *testing.T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(p.text(), phrase) {
			t.Errorf("no %q in:\n%.3000s", phrase, p.text())
		}
	}
}

func (p parsed) omits(t *testing.T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if before, after, found := strings.Cut(p.text(), phrase); found {
			t.Errorf("found %q in: %s%s%.80s", phrase, before[max(0, len(before)-80):], phrase, after)
		}
	}
}

// only fails on any other element, and on an attribute that would run or fetch something.
func (p parsed) only(t *testing.T, tags string) {
	t.Helper()
	for node := range p.Descendants() {
		if node.Type == html.ElementNode && !slices.Contains(strings.Fields(tags), node.Data) {
			t.Errorf("found the element %s", node.Data)
		}
		for _, a := range node.Attr {
			if strings.HasPrefix(a.Key, "on") || a.Key == "src" && !strings.HasPrefix(a.Val, "data:image/") ||
				a.Key == "href" && !strings.HasPrefix(a.Val, "#section-") {
				t.Errorf("found %s=%.40q", a.Key, a.Val)
			}
		}
	}
}

const (
	markdownTags = "html head body h2 h3 h4 p blockquote table thead tbody tr th td strong ul li pre code"
	pageTags     = markdownTags +
		" meta title style header main footer nav a h1 section article div span dl dt dd b small" +
		" bdi mark figure figcaption label input img details summary"
)
