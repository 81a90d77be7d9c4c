// Package label gives models short names: of their long and nearly equal ones, the part that tells them apart.
//
// It goes by the names alone, so results that were saved elsewhere get the same labels. No label holds a path.
package label

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics/moe"
)

// Model is one that needs a label.
type Model struct {
	Source string // as the command line named it: a path, a name on the Hub, a view or a server's URL
	Given  string // the name that the user gave it, if any
}

// Label is a model's short name among some others.
type Label struct {
	// Text is such as "Q4_K_M", or among several publishers' models "unsloth UD-Q4_K_XL". No two are the same.
	Text string
	// Short is Text without the publisher, for where a colour shows that.
	Short string
	// Publisher is a repository's owner, or the folder that a file was sorted into. It is empty if all have the same.
	Publisher string
}

// All labels each of some models.
func All(models []Model) []Label {
	names := make([]name, len(models))
	for index, model := range models {
		names[index] = parse(model.Source)
	}
	shared := sharedWords(names)
	several := hasSeveralPublishers(names)
	labels := make([]Label, len(models))
	for index, own := range names {
		if several {
			labels[index].Publisher = own.publisher
		}
		labels[index].set(own.without(shared, sharedWords(ofPublisher(names, own.publisher))))
		if given := models[index].Given; given != "" {
			labels[index].Text, labels[index].Short = given, given
		}
	}
	for _, index := range repeated(labels) {
		if models[index].Given == "" {
			labels[index].set(names[index].whole)
		}
	}
	number(labels)
	return labels
}

// Title returns what the files of a model are named after, such as "Qwen3-8B" for Qwen3-8B-BF16.gguf.
func Title(source string) string {
	own := parse(source)
	return cmp.Or(own.model, own.whole)
}

func (l *Label) set(short string) {
	l.Short, l.Text = short, strings.TrimSpace(l.Publisher+" "+short)
}

// files leaves out the views and the servers.
func files(names []name) []name {
	return slices.DeleteFunc(slices.Clone(names), func(own name) bool { return own.verbatim })
}

func hasSeveralPublishers(names []name) bool {
	names = files(names)
	return len(names) > 0 && len(ofPublisher(names, names[0].publisher)) < len(names)
}

func ofPublisher(names []name, publisher string) []name {
	return slices.DeleteFunc(slices.Clone(names), func(own name) bool { return own.publisher != publisher })
}

// sharedWords returns, in lower case, the words that all models are named with. A file that is named after its format
// alone has no say.
func sharedWords(names []name) (shared []string) {
	first := true
	for _, own := range files(names) {
		words := wordsOf(strings.ToLower(own.model))
		switch {
		case len(words) == 0:
		case first:
			shared, first = words, false
		default:
			shared = slices.DeleteFunc(shared, func(word string) bool { return !slices.Contains(words, word) })
		}
	}
	return shared
}

// without returns the name less the words that all models share. Before the first of those, the words that all of its
// publisher's share go too, since some put the model's maker there, or call the model otherwise.
func (n name) without(shared, publishers []string) string {
	if n.verbatim {
		return n.whole
	}
	var words []string
	needless := publishers
	for _, word := range wordsOf(n.model) {
		if slices.Contains(shared, strings.ToLower(word)) {
			needless = shared
		}
		if !slices.Contains(needless, strings.ToLower(word)) || moe.IsMark(word) { // or it would pass for unpruned
			words = append(words, word)
		}
	}
	if n.format != "" {
		words = append(words, n.format)
	}
	return cmp.Or(strings.Join(words, "-"), n.whole)
}

// repeated lists the labels whose text another has too.
func repeated(labels []Label) (indices []int) {
	uses := map[string]int{}
	for _, own := range labels {
		uses[own.Text]++
	}
	for index, own := range labels {
		if uses[own.Text] > 1 {
			indices = append(indices, index)
		}
	}
	return indices
}

// number tells equal labels apart: the second is "Q4_K_M (2)".
func number(labels []Label) {
	taken := map[string]bool{}
	for index := range labels {
		own, suffix := &labels[index], ""
		for next := 2; taken[own.Text+suffix]; next++ {
			suffix = fmt.Sprintf(" (%d)", next)
		}
		own.Text, own.Short = own.Text+suffix, own.Short+suffix
		taken[own.Text] = true
	}
}
