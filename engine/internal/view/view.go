// Package view makes a coder out of the ref as its weights stream past, with no file written.
package view

import (
	"fmt"
	"strings"

	"github.com/moeval/moeval/internal/engine/blocks"
)

// View changes a network that nothing else uses, and returns what the user should know.
type View func(*blocks.Network) (warnings []string, err error)

// Is reports whether a model's name is a view's.
func Is(name string) bool {
	kind, _, found := strings.Cut(strings.ToLower(name), ":")
	return found && (kind == "quant" || kind == "prune" || kind == "tiered")
}

// Parse reads views that are chained with "+".
func Parse(name string) ([]View, error) {
	var views []View
	for part := range strings.SplitSeq(name, "+") {
		kind, arguments, _ := strings.Cut(strings.TrimSpace(part), ":")
		if !strings.EqualFold(kind, "quant") {
			return nil, fmt.Errorf("%s: %q is no view that this version has: use quant:FORMAT or quant:FORMAT,experts", name, part)
		}
		parsed, err := parseQuant(arguments)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		views = append(views, parsed)
	}
	return views, nil
}
