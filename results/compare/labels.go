package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/label"
	"github.com/moeval/moeval/results/page"
)

// giveLabels labels entries, given the names that users gave them. Runs of one model are told apart by their folders,
// or else by numbers.
func giveLabels(entries []*Entry, given []string) {
	var models []label.Model
	own := make([]int, len(entries)) // each entry's place among the models
	for index, e := range entries {
		model := label.Model{Source: e.Model, Given: given[index]}
		if !slices.Contains(models, model) {
			models = append(models, model)
		}
		own[index] = slices.Index(models, model)
	}
	labels := label.All(models)
	for model, short := range labels {
		var runs []*Entry
		var folders []string
		for index, e := range entries {
			if own[index] == model {
				runs, folders = append(runs, e), appendNew(folders, ShortName(e.Source))
			}
		}
		for place, e := range runs {
			mark := fmt.Sprint(place + 1)
			if len(folders) == len(runs) {
				mark = folders[place]
			}
			suffix := page.If(len(runs) > 1, " ("+mark+")")
			e.Label, e.ShortLabel, e.Publisher = short.Text+suffix, short.Short+suffix, short.Publisher
		}
	}
}

func labelRuns(set []*run) {
	var entries []*Entry
	var given []string
	for _, r := range set {
		entries, given = append(entries, &r.entry), append(given, r.document.ModelName)
	}
	giveLabels(entries, given)
}

// Labelled returns a saved group with labels, which the first release's lack.
func (g Group) Labelled() Group {
	if !g.has(func(e Entry) bool { return e.Label == "" }) {
		return g
	}
	g.Entries = slices.Clone(g.Entries)
	var entries []*Entry
	var given []string
	for index, e := range g.Entries {
		entries, given = append(entries, &g.Entries[index]), append(given, page.If(e.Model == "", e.Name))
	}
	giveLabels(entries, given)
	return g
}

// shown is the name that pages have for the run.
func (e Entry) shown() string { return cmp.Or(e.Label, e.Name) }

// labelledPairs returns the group's pairs with labels in place of names.
func (g Group) labelledPairs() []Pair {
	labels := map[string]string{}
	for _, e := range g.Entries {
		labels[e.Name] = e.shown()
	}
	pairs := slices.Clone(g.Pairs)
	for index := range pairs {
		pair := &pairs[index]
		pair.First, pair.Second = cmp.Or(labels[pair.First], pair.First), cmp.Or(labels[pair.Second], pair.Second)
	}
	return pairs
}

// labels maps what warnings call the runs to their labels. A model that several runs share has none, nor has a ref.
func (c Comparison) labels() map[string]string {
	labels, ofModel := map[string]string{}, map[string][]string{}
	for _, group := range c.Groups {
		for _, e := range group.Entries {
			labels[e.Name] = cmp.Or(labels[e.Name], e.shown())
			ofModel[e.Model] = appendNew(ofModel[e.Model], e.shown())
		}
	}
	for model, own := range ofModel {
		if len(own) == 1 {
			labels[model] = cmp.Or(labels[model], own[0])
		}
	}
	for _, group := range c.Groups {
		delete(labels, group.Ref)
	}
	return labels
}

// labelledCaveats names the runs by their labels, and gives once what several have each under their own name.
func (c Comparison) labelledCaveats() (caveats []string) {
	labels := c.labels()
	relabel := page.WordReplacer(labels)
	var owners page.Grouping
	for _, text := range c.Caveats {
		own, rest := cutOwners(text, labels)
		if own == nil {
			owners.Add(relabel(text))
			continue
		}
		// A named run's own caveat begins with its name, and then with its model's.
		if again, shorter := cutOwners(rest, labels); slices.Equal(again, own) {
			rest = shorter
		}
		owners.Add(": "+relabel(rest), own...)
	}
	runs := len(slices.Compact(slices.Sorted(maps.Values(labels))))
	for text, own := range owners.All() {
		own = appendNew(nil, own...)
		if len(own) == runs && runs > 2 {
			own = []string{"each tested model"}
		}
		caveats = append(caveats, strings.Join(own, ", ")+text)
	}
	return caveats
}

// cutOwners returns the labels of the runs that a caveat begins with, as in "a, b: text", and the rest of it.
func cutOwners(text string, labels map[string]string) (owners []string, rest string) {
	for rest = text; ; {
		longest := ""
		for name := range labels {
			if len(name) > len(longest) && (strings.HasPrefix(rest, name+", ") || strings.HasPrefix(rest, name+": ")) {
				longest = name
			}
		}
		if longest == "" {
			return nil, text
		}
		last := rest[len(longest)] == ':'
		owners, rest = append(owners, labels[longest]), rest[len(longest)+len(": "):]
		if last {
			return owners, rest
		}
	}
}
