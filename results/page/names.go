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

	"github.com/moeval/moeval/internal/viewname"
)

var (
	hubName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?(:[\w./-]+)?$`)
	// cached is a path in the Hub's cache. Its groups are the kind, the owner, the repository, the commit and the file.
	cached = regexp.MustCompile(
		`(?:^|/)(models|datasets)--([\w.-]+?)--([\w.-]+)/snapshots/([0-9a-f]{40})(/.+)?/?$`)
	commit = regexp.MustCompile(`@[0-9a-f]{40}\b`)
	file   = regexp.MustCompile(`(?i)\.(gguf|safetensors|kld|logits|bin|dat|jsonl?|parquet|txt|raw|csv|md|gz|zip)$`)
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
	if isServer(name) {
		if _, model, _ := strings.Cut(name, "#"); model != "" {
			return publicName(model) + " on a server"
		}
		return "a server"
	}
	source, _ := PublicSource(name)
	if source != name {
		return commit.ReplaceAllString(source, "")
	}
	return source
}

func isServer(name string) bool {
	return strings.Contains(name, "://") && !strings.HasPrefix(name, "hf://")
}

// PublicSource is what a published command has in place of a name, and whether that is no local file's. A file in the
// Hub's cache gets its URI, and a server a placeholder.
func PublicSource(name string) (source string, public bool) {
	if viewname.Recipes(name) != nil {
		return viewname.ReplaceRecipes(name, LastElement), false
	}
	if parts := cached.FindStringSubmatch(strings.ReplaceAll(name, `\`, "/")); parts != nil {
		kind := If(parts[1] == "datasets", "datasets/")
		return fmt.Sprintf("hf://%s%s/%s@%s%s", kind, parts[2], parts[3], parts[4], parts[5]), true
	}
	if isServer(name) {
		_, model, _ := strings.Cut(name, "#")
		model, _ = PublicSource(model)
		return Join("#", "SERVER_URL", model), true
	}
	// As on the command line, org/name is the Hub's unless there is such a folder.
	if hubName.MatchString(name) && (strings.Contains(name, ":") || !file.MatchString(name)) {
		if _, err := os.Stat(name); err != nil {
			return name, true
		}
	}
	if strings.HasPrefix(name, "hf://") {
		return name, true
	}
	return LastElement(name), false
}

// LastElement is a path without its folders.
func LastElement(path string) string {
	path = strings.TrimRight(path, `/\`)
	return path[strings.LastIndexAny(path, `/\`)+1:]
}

// Names maps the names on a page to what is published of them.
type Names map[string]string

// Add returns the public name. Sources of data come as lists, which are taken apart.
func (n Names) Add(name string) string {
	if _, known := n[name]; !known {
		parts := strings.Split(name, ", ")
		if viewname.Is(name) {
			parts = []string{name}
		}
		for i, part := range parts {
			parts[i] = publicName(part)
		}
		n[name] = strings.Join(parts, ", ")
	}
	return n[name]
}

// AddPath takes a name that is known to be no repository's.
func (n Names) AddPath(path string) { n[path] = LastElement(path) }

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
		if err != nil && !file.MatchString(word) || strings.HasPrefix(word, "hf://") {
			return word
		}
		return LastElement(word)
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
