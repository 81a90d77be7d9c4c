package compare

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/ordered"
	"github.com/moeval/moeval/results/page"
)

// Listing collects the documents of an evaluation that a comparison shows, but neither ranks nor pairs. Its JSON form
// is an array of them. That evaluation's own package provides it.
type Listing interface {
	// Add takes a document, if it is of this evaluation. Its errors are predicates, as "holds no profile".
	Add(Input) (taken bool, err error)
	// Restore takes a document from an earlier comparison's array.
	Restore(Input) error
	Noun() string // for one of its documents
	Items() []Item
	// Judge gives the documents' sentences of the verdict, and warns of what they cannot show together.
	Judge() (verdict, warnings []string)
	Tables() []page.Table
}

// ErrNoRows is for Restore to return.
var ErrNoRows = errors.New("is damaged: one of its sections has no rows")

// Listings has a Listing for each of their keys in a Comparison. One that is nil takes no documents.
type Listings struct{ Pruning, KV Listing }

func (l Listings) all() []Listing {
	return slices.DeleteFunc([]Listing{l.Pruning, l.KV}, func(listing Listing) bool { return listing == nil })
}

// Item is what a comparison needs of any result or document.
type Item struct {
	Name    *string // which it changes if another has the same
	Source  string
	Models  []string
	Caveats []string
}

// Listed is a Listing within a Comparison. In one that was read from a file, its documents are still JSON.
type Listed struct {
	Listing
	saved []json.RawMessage
}

// MarshalJSON writes the array of documents.
func (l Listed) MarshalJSON() ([]byte, error) {
	if l.Listing == nil {
		return ordered.Marshal(l.saved)
	}
	return ordered.Marshal(l.Listing)
}

// UnmarshalJSON keeps them for Restore.
func (l *Listed) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &l.saved) }

// restore gives the saved documents to a listing, which may be nil.
func (l Listed) restore(listing Listing) error {
	for _, document := range l.saved {
		if listing == nil {
			return errUnknown
		} else if err := listing.Restore(Input{Value: document}); err != nil {
			return err
		}
	}
	return nil
}

func (c Comparison) listings() []Listing { return Listings{c.Pruning.Listing, c.KV.Listing}.all() }

// items lists everything that was compared. A suite's result is there once for each benchmark.
func (c Comparison) items() (items []Item) {
	for _, group := range c.Groups {
		for _, e := range group.Entries {
			models := []string{group.Ref, group.DataSource, e.Model}
			items = append(items, Item{Name: &e.Name, Source: e.Source, Models: models, Caveats: e.Caveats})
		}
	}
	for _, grades := range c.Grades {
		for _, e := range grades.Entries {
			items = append(items, Item{Name: &e.Name, Source: e.Source, Caveats: e.Caveats})
		}
	}
	for _, listing := range c.listings() {
		items = append(items, listing.Items()...)
	}
	return items
}

// Input is a JSON value from one of the files.
type Input struct {
	Value  json.RawMessage
	Source string
	Record *results.Run // its folder's run.json, or nil
}

// Decode reads the value.
func (in Input) Decode(target any) error { return decode(in.Value, target) }

// CheckVersion refuses a format_version above the newest.
func (in Input) CheckVersion(newest int) error {
	return checkVersion(keysOf(in.Value), "format_version", newest)
}

// Caveats returns the value's own, or if it lacks the key, those in its Record.
func (in Input) Caveats() []string { return caveatsOf(keysOf(in.Value), in.Record, "") }
