package view

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/recipe"
	"github.com/moeval/moeval/kernels/formats"
)

func parseRecipe(path string) (View, error) {
	if path == "" {
		return View{}, errors.New("name a recipe's file, as in quant:@recipe.txt")
	}
	rules, err := recipe.Read(path)
	return View{Recipe: rules, Rounds: true}, err
}

// Types returns the formats to which the view's Recipe changes some tensors, and what the user should know.
func (v View) Types(
	tensors map[string]*container.Tensor, importance imatrix.Fitted,
) (_ map[string]*formats.Format, warnings []string, err error) {
	plan, err := v.Recipe.Plan(tensors)
	if err != nil {
		return nil, nil, err
	}
	var unweighted []string
	otherwise := false
	for _, name := range slices.Sorted(maps.Keys(plan.Formats)) {
		_, covered := importance[name]
		otherwise = otherwise || roundsOtherwise(plan.Formats[name], covered)
		// llama-imatrix covers only the layers, unless it is asked for the head too.
		if importance != nil && !covered && imatrix.Weighs(plan.Formats[name]) && strings.HasPrefix(name, "blk.") {
			unweighted = append(unweighted, name)
		}
	}
	warn := func(names []string, text string) {
		if len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf(text, some(names)))
		}
	}
	warn(plan.Unmatched, "the ref's type is kept for %s, which no pattern matches; llama-quantize would go by the "+
		"file type that it is given")
	warn(plan.FallenBack, "llama-quantize's fallback type is taken for %s, whose rows are not whole blocks of the "+
		"recipe's")
	warn(unweighted, lackingWarning)
	if otherwise {
		warnings = append(warnings, ownQuantiserWarning)
	}
	return plan.Formats, warnings, nil
}

// RoundTensors rounds a network from a folder as if its GGUF tensors had been given some formats.
func RoundTensors(network *blocks.Network, types map[string]*formats.Format, evidence Evidence) {
	for _, matrix := range network.Matrices() {
		if format := types[matrix.Tensor]; format != nil {
			importance, _ := evidence.importanceOf(matrix)
			roundMatrix(matrix, format, importance)
		}
	}
}

// some names the first of a list, and counts the others.
func some(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}
