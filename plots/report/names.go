package report

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/page"
)

var (
	hubName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?(:[\w.-]+)?$`)
	file    = regexp.MustCompile(`(?i)\.(gguf|safetensors|jsonl?|parquet|txt|raw|csv|md|gz|zip)$`)
	// place finds an address, or a path that shows itself by how it starts, among other words.
	place = regexp.MustCompile(`(?i)\b[a-z][a-z0-9+]*://\S*[^\s.,;:)]|(^|[\s(="'])(~|\.\.?|[a-z]:)?[/\\][^\s/\\]+[/\\]\S*[^\s.,;:)]`)
)

// publicName is what may be published of a model's or data's name: a Hub repository whole, a path's last
// element, and of a server only its model.
func publicName(name string) string {
	if strings.HasPrefix(name, "hf://") {
		return name
	}
	if strings.Contains(name, "://") {
		if _, model, _ := strings.Cut(name, "#"); model != "" {
			return publicName(model) + " on a server"
		}
		return "a server"
	}
	// As on the command line, org/name is the Hub's unless there is such a folder.
	if hubName.MatchString(name) && !file.MatchString(name) {
		if _, err := os.Stat(name); err != nil {
			return name
		}
	}
	return lastElement(name)
}

func lastElement(path string) string {
	path = strings.TrimRight(path, `/\`)
	return path[strings.LastIndexAny(path, `/\`)+1:]
}

// publicNames maps the names on a page to what is published of them.
type publicNames map[string]string

// add returns the public name. Sources of data come as lists, which are taken apart.
func (n publicNames) add(name string) string {
	if _, known := n[name]; !known {
		parts := strings.Split(name, ", ")
		for i, part := range parts {
			parts[i] = publicName(part)
		}
		n[name] = strings.Join(parts, ", ")
	}
	return n[name]
}

// addDistinct numbers the names that would otherwise become the same, as a/model.gguf and b/model.gguf.
func (n publicNames) addDistinct(names ...string) {
	owners := map[string]string{}
	for _, name := range names {
		if n.add(name) == name {
			owners[name] = name
		}
	}
	for _, name := range names {
		stem := n[name]
		for number := 2; cmp.Or(owners[n[name]], name) != name; number++ {
			n[name] = fmt.Sprintf("%s (%d)", stem, number)
		}
		owners[n[name]] = name
	}
}

func renamed(t page.Table, rename func(string) string) page.Table {
	t.Title, t.Note, t.Columns, t.Rows = rename(t.Title), rename(t.Note), slices.Clone(t.Columns), slices.Clone(t.Rows)
	for i := range t.Columns {
		t.Columns[i].Title = rename(t.Columns[i].Title)
	}
	for i := range t.Rows {
		t.Rows[i] = slices.Clone(t.Rows[i])
		for j := range t.Rows[i] {
			t.Rows[i][j].Text = rename(t.Rows[i][j].Text)
		}
	}
	return t
}

// replacer makes a text fit to publish: first the known names, then whatever else looks like a place.
func (n publicNames) replacer() func(string) string {
	var pairs []string
	for _, name := range slices.SortedFunc(maps.Keys(n), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) {
		if strings.ContainsAny(name, `/\`) && n[name] != "" {
			pairs = append(pairs, name, n[name])
		}
	}
	known := strings.NewReplacer(pairs...)
	return func(text string) string {
		if !strings.ContainsAny(text, `/\`) {
			return text
		}
		return place.ReplaceAllStringFunc(known.Replace(text), func(found string) string {
			rest := strings.TrimLeft(found, " \t\n(=\"'")
			return found[:len(found)-len(rest)] + publicName(rest)
		})
	}
}
