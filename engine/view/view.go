// Package view makes a coder out of the ref as its weights stream past, with no file written.
package view

import (
	"fmt"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/llm"
)

// View changes a network that nothing else uses.
type View struct {
	// Apply returns what the user should know.
	Apply func(*blocks.Network, Evidence) (warnings []string, err error)
	// Ranks says that it needs Evidence.Usage. Without, it gives a network of the right shape.
	Ranks bool
	// Seeded says that it depends on Evidence.Seed.
	Seeded bool
	// Criterion is set if it only drops experts, so that it can be saved by copying.
	Criterion string
}

// Evidence is what views choose experts by.
type Evidence struct {
	Usage        []llm.Usage // of the ref, for each layer; nil until it is known
	TierPercents [2]float64
	Seed         uint64
}

var parsers = map[string]func(arguments string) (View, error){
	"quant": parseQuant, "prune": parsePrune, "tiered": parseTiered,
}

// Is reports whether a model's name is a view's.
func Is(name string) bool {
	kind, _, found := strings.Cut(strings.ToLower(name), ":")
	return found && parsers[kind] != nil
}

// Parse reads views that are chained with "+".
func Parse(name string) ([]View, error) {
	var views []View
	for part := range strings.SplitSeq(name, "+") {
		kind, arguments, _ := strings.Cut(strings.TrimSpace(part), ":")
		parse := parsers[strings.ToLower(kind)]
		if parse == nil {
			return nil, fmt.Errorf("%s: %q is no view: use quant:FORMAT, prune:K or tiered:HOT,WARM,COLD", name, part)
		}
		parsed, err := parse(arguments)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		views = append(views, parsed)
	}
	return views, nil
}

// picked returns some of a list, in the order given. Nil stays nil.
func picked[T any](list []T, indices []int32) (some []T) {
	for index := 0; index < len(indices) && list != nil; index++ {
		some = append(some, list[indices[index]])
	}
	return some
}
