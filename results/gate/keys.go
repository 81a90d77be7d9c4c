package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/ordered"
)

// Scoped is a document with parts, such as rows, to each of which a bare key applies. A run's blocks are such
// parts, and so are the items of a document that is a list.
type Scoped interface {
	// GateScopes returns the parts' paths, such as "groups.*.runs.*".
	GateScopes() []string
}

// entry is a value at any depth of a document.
type entry struct {
	path, short       string // from the document's root; from its scope, if it is in one
	named, shortNamed string // the same, with the names of items that have one in place of their numbers
	label             string // for a message
	value             any
}

// pathPattern matches the paths for which a dotted key stands.
func pathPattern(keys ...string) (*regexp.Regexp, error) {
	var choices []string
	for _, key := range keys {
		choices = append(choices, strings.ReplaceAll(regexp.QuoteMeta("."+key), `\.\*`, `\.\d+`)[2:])
	}
	return regexp.Compile("^(?:" + strings.Join(choices, "|") + ")$")
}

func flatten(document any) ([]entry, error) {
	tree, err := ordered.Tree(document)
	if err != nil {
		return nil, err
	}
	scopes, sole := []string{"*"}, false // sole says that there is one part, which a message need not name
	switch document := document.(type) {
	case results.Document:
		scopes = []string{"kld_benchmark", "aime2025_benchmark", "livecodebench_rolling_window", "longbench_benchmark"}
		sole = len(document.Blocks()) == 1
	case Scoped:
		scopes = document.GateScopes()
	}
	scope, err := pathPattern(scopes...)
	if err != nil {
		return nil, err
	}
	var entries []entry
	var walk func(parent entry)
	walk = func(parent entry) {
		if scope.MatchString(parent.path) {
			parent.short, parent.shortNamed = "", ""
		}
		add := func(key, name string, value any) {
			e := entry{
				path: join(parent.path, key), short: join(parent.short, key),
				named: join(parent.named, name), shortNamed: join(parent.shortNamed, name), value: value,
			}
			e.label = e.named
			if sole {
				e.label = e.shortNamed
			}
			entries = append(entries, e)
			walk(e)
		}
		switch value := parent.value.(type) {
		case ordered.Object:
			for _, member := range value {
				add(member.Key, member.Key, member.Value)
			}
		case []any:
			for i, item := range value {
				add(strconv.Itoa(i), cmp.Or(nameOf(item), strconv.Itoa(i)), item)
			}
		}
	}
	walk(entry{value: tree})
	return entries, nil
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func nameOf(item any) string {
	object, _ := item.(ordered.Object)
	if at := max(object.Index("name"), object.Index("variant")); at >= 0 {
		return fmt.Sprint(object[at].Value)
	}
	return ""
}

var brackets = regexp.MustCompile(`\[(\d+|\*)\]`)

// find returns the values that a key names: at least one, or an error.
func find(entries []entry, key string) ([]entry, error) {
	dotted := brackets.ReplaceAllString(key, ".$1")
	pattern, err := pathPattern(dotted)
	if err != nil {
		return nil, fmt.Errorf("the result has no key %q", key)
	}
	// A key that goes on past a null, as into an absent interval, names that null.
	var starts []string
	for at, character := range dotted {
		if character == '.' {
			starts = append(starts, dotted[:at])
		}
	}
	through, err := pathPattern(append(starts, dotted)...)
	if err != nil {
		return nil, err
	}
	var found []entry
	for _, e := range entries {
		matches := pattern.MatchString
		if e.value == nil {
			matches = through.MatchString
		}
		if slices.ContainsFunc([]string{e.path, e.short, e.named, e.shortNamed}, matches) {
			found = append(found, e)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("the result has no key %s%s", key, suggest(entries, dotted))
	}
	return found, nil
}

func whyNoNumber(e entry, entries []entry) string {
	if e.value == nil {
		return e.label + " is null, since this run cannot measure it: gate on another key"
	}
	inside := slices.DeleteFunc(slices.Clone(entries), func(other entry) bool {
		return !strings.HasPrefix(other.path, e.path+".")
	})
	if len(inside) > 0 {
		entries = inside
	}
	return e.short + " is not a number" + suggest(entries, e.short)
}

var index = regexp.MustCompile(`\.\d+\.`)

// suggest names the numbers whose keys are nearest to a key: first those that contain it.
func suggest(entries []entry, key string) string {
	const most = 3
	key = index.ReplaceAllString(strings.ToLower(key), ".*.")
	costs := map[string]int{}
	var names []string
	for _, e := range entries {
		name := index.ReplaceAllString(e.shortNamed, ".*.")
		_, known := costs[name]
		_, numeric := e.value.(json.Number)
		// An interval's ends would crowd out the other figures.
		if known || !numeric || strings.Contains(name, "_ci95") && !strings.Contains(key, "_ci") {
			continue
		}
		lower := strings.ToLower(name)
		costs[name] = distance(key, lower)
		if !strings.Contains(lower, key) {
			costs[name] += 1000
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return ""
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(costs[a], costs[b]) })
	return "; the nearest numbers are " + strings.Join(names[:min(most, len(names))], ", ")
}

// distance counts the bytes to insert, delete or replace to turn one text into the other.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
