package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/internal/results/ordered"
	"github.com/moeval/moeval/results"
)

// entry is a value at any depth of a document.
type entry struct {
	path  string // from the document's root
	short string // from its benchmark's block, if it is in one
	named string // path, with the names of items that have one in place of their numbers
	value any
}

func flatten(document results.Document) ([]entry, error) {
	tree, err := ordered.Tree(document)
	if err != nil {
		return nil, err
	}
	var entries []entry
	var walk func(path, named string, value any)
	walk = func(path, named string, value any) {
		entries = append(entries, entry{path, withinBlock(path), named, value})
		switch value := value.(type) {
		case ordered.Object:
			for _, member := range value {
				walk(path+"."+member.Key, named+"."+member.Key, member.Value)
			}
		case []any:
			for i, item := range value {
				name := strconv.Itoa(i)
				if object, _ := item.(ordered.Object); object.Index("name") >= 0 {
					name = fmt.Sprint(object[object.Index("name")].Value)
				}
				walk(path+"."+strconv.Itoa(i), named+"."+name, item)
			}
		}
	}
	root, _ := tree.(ordered.Object)
	for _, member := range root {
		walk(member.Key, member.Key, member.Value)
	}
	return entries, nil
}

func withinBlock(path string) string {
	block, rest, nested := strings.Cut(path, ".")
	if nested && (strings.HasSuffix(block, "_benchmark") || block == "livecodebench_rolling_window") {
		return rest
	}
	return path
}

// label names an entry in a message, with its block if the document has several.
func (e entry) label(document results.Document) string {
	if len(document.Blocks()) > 1 {
		return e.named
	}
	return withinBlock(e.named)
}

var brackets = regexp.MustCompile(`\[(\d+|\*)\]`)

// find returns the values that a key names: at least one, or an error.
func find(document results.Document, key string) ([]entry, error) {
	entries, err := flatten(document)
	if err != nil {
		return nil, err
	}
	dotted := brackets.ReplaceAllString(key, ".$1")
	pattern, err := regexp.Compile("^" + strings.ReplaceAll(regexp.QuoteMeta(dotted), `\.\*`, `\.\d+`) + "$")
	if err != nil {
		return nil, fmt.Errorf("the result has no key %q", key)
	}
	var found []entry
	for _, e := range entries {
		throughNull := e.value == nil && (strings.HasPrefix(dotted, e.short+".") || strings.HasPrefix(dotted, e.path+"."))
		if throughNull || slices.ContainsFunc([]string{e.path, e.short, e.named, withinBlock(e.named)}, pattern.MatchString) {
			found = append(found, e)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("the result has no key %s%s", key, suggest(entries, dotted))
	}
	return found, nil
}

func whyNoNumber(e entry, document results.Document) string {
	if e.value == nil {
		return e.label(document) + " is null, since this run cannot measure it: gate on another key"
	}
	entries, _ := flatten(document) // it has worked once already
	inside := slices.DeleteFunc(slices.Clone(entries), func(other entry) bool { return !strings.HasPrefix(other.path, e.path+".") })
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
		name := index.ReplaceAllString(withinBlock(e.named), ".*.")
		if _, known := costs[name]; known {
			continue
		}
		if _, numeric := e.value.(json.Number); numeric {
			lower := strings.ToLower(name)
			costs[name] = distance(key, lower)
			if !strings.Contains(lower, key) {
				costs[name] += 1000
			}
			// An interval's ends would crowd out the other figures.
			if strings.Contains(name, "_ci95") && !strings.Contains(key, "_ci") {
				continue
			}
			names = append(names, name)
		}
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
