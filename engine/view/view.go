// Package view makes a coder out of the ref as its weights stream past, with no file written.
package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/recipe"
	"github.com/moeval/moeval/internal/viewname"
)

// View changes a network that nothing else uses.
type View struct {
	// Apply returns what the user should know.
	Apply func(*blocks.Network, Evidence) (warnings []string, err error)
	// Recipe, in place of Apply, decides how the network is assembled: see Types.
	Recipe recipe.Recipe
	// Rounds says that it depends on Evidence.Importance.
	Rounds bool
	// Ranks says that it needs Evidence.Usage. Without, it gives a network of the right shape.
	Ranks bool
	// Seeded says that it depends on Evidence.Seed.
	Seeded bool
	// Criterion is set if it only drops experts, so that it can be saved by copying.
	Criterion string
}

// Evidence is what views choose experts and round weights by.
type Evidence struct {
	Usage        []llm.Usage // of the ref, for each layer; nil until it is known
	TierPercents [2]float64
	Seed         uint64
	Importance   imatrix.Fitted // nil without an imatrix
	FromFolder   bool           // the ref is safetensors, whose tensors are not those that Importance names
}

var parsers = map[string]func(arguments string) (View, error){
	"quant": parseQuant, "prune": parsePrune, "tiered": parseTiered,
}

// Is reports whether a model's name is a view's.
func Is(name string) bool { return viewname.Is(name) }

// Parse reads views that are chained with "+".
func Parse(name string) ([]View, error) {
	var views []View
	for _, part := range viewname.Split(name) {
		kind, arguments, _ := strings.Cut(strings.TrimSpace(part), ":")
		parse := parsers[strings.ToLower(kind)]
		if parse == nil {
			return nil, fmt.Errorf("%s: %q is no view: use quant:FORMAT, prune:K or tiered:HOT,WARM,COLD", name, part)
		}
		parsed, err := parse(arguments)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		// A recipe is applied first, which only pruning does not notice.
		if parsed.Recipe != nil && AnyRounds(views) {
			return nil, fmt.Errorf("%s: a recipe rounds the ref's own weights, so only prune: can come before it", name)
		}
		views = append(views, parsed)
	}
	return views, nil
}

// AnyRounds reports whether one of some views rounds weights.
func AnyRounds(views []View) bool {
	return slices.ContainsFunc(views, func(own View) bool { return own.Rounds })
}

// picked returns some of a list, in the order given. Nil stays nil.
func picked[T any](list []T, indices []int32) (some []T) {
	for index := 0; index < len(indices) && list != nil; index++ {
		some = append(some, list[indices[index]])
	}
	return some
}
