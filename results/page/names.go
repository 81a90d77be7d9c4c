package page

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	hubName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?(:[\w.-]+)?$`)
	file    = regexp.MustCompile(`(?i)\.(gguf|safetensors|jsonl?|parquet|txt|raw|csv|md|gz|zip)$`)
	// place finds an address, or a path that shows itself by how it starts, among other words.
	place = regexp.MustCompile(`(?i)\b[a-z][a-z0-9+]*://\S*[^\s.,;:)]` +
		`|(^|[\s(="'])(~|\.\.?|[a-z]:)?[/\\][^\s/\\]+[/\\]\S*[^\s.,;:)]`)
	// serversWords is what a caveat quotes of a server's first error, which may hold anything.
	serversWords = regexp.MustCompile(`(?s) \(the first: .*\)`)
	ipAddress    = regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}(:\d+)?\b|\[[\da-fA-F]*:[\da-fA-F:]*\](:\d+)?`)
	slashed      = regexp.MustCompile(`[^\s("']+[/\\]\S*[^\s.,;:)"']`)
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

// Names maps the names on a page to what is published of them.
type Names map[string]string

// Add returns the public name. Sources of data come as lists, which are taken apart.
func (n Names) Add(name string) string {
	if _, known := n[name]; !known {
		parts := strings.Split(name, ", ")
		for i, part := range parts {
			parts[i] = publicName(part)
		}
		n[name] = strings.Join(parts, ", ")
	}
	return n[name]
}

// AddPath takes a name that is known to be no repository's.
func (n Names) AddPath(path string) { n[path] = lastElement(path) }

// AddDistinct numbers the names that would otherwise become the same, as a/model.gguf and b/model.gguf.
func (n Names) AddDistinct(names ...string) {
	owners := map[string]string{}
	for _, name := range names {
		if n.Add(name) == name {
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

// Replacer makes a text fit to publish: first the known names, then whatever else looks like a place.
func (n Names) Replacer() func(string) string {
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(n), longestFirst) {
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

// Caveat goes further than the Replacer, since a caveat may quote an error that names any file or host.
func (n Names) Caveat(text string) string {
	text = n.Replacer()(serversWords.ReplaceAllString(text, ""))
	text = slashed.ReplaceAllStringFunc(text, func(word string) string {
		_, err := os.Lstat(word)
		if err != nil && !file.MatchString(word) {
			return word
		}
		return lastElement(word)
	})
	text = ipAddress.ReplaceAllString(text, "its address")
	for name := range n {
		address, err := url.Parse(name)
		if err == nil && strings.HasPrefix(address.Scheme, "http") && address.Hostname() != "" {
			host := regexp.MustCompile(`\b` + regexp.QuoteMeta(address.Hostname()) + `(:\d+)?\b`)
			text = host.ReplaceAllString(text, "its address")
		}
	}
	return text
}
