package view

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/recipe"
)

func parseRecipe(path string) (View, error) {
	if path == "" {
		return View{}, errors.New("name a recipe's file, as in quant:@recipe.txt")
	}
	rules, err := recipe.Read(path)
	return View{Recipe: rules, Rounds: true}, err
}

// Convert returns the tensors of the file that the view's Recipe would make of a GGUF ref, and what the user should
// know. The result shares the ref's files, and is not to be closed.
func (v View) Convert(ref *container.Set, importance imatrix.Fitted) (_ *container.Set, warnings []string, err error) {
	plan, err := v.Recipe.Plan(ref.Tensors)
	if err != nil {
		return nil, nil, err
	}
	converted := &container.Set{Tensors: maps.Clone(ref.Tensors), Metadata: ref.Metadata, Files: ref.Files}
	var unweighted []string
	otherwise := false
	for _, name := range slices.Sorted(maps.Keys(plan.Formats)) {
		own, covered := importance[name]
		converted.Tensors[name] = ref.Tensors[name].Converted(plan.Formats[name], own.Row)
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
	return converted, warnings, nil
}

// some names the first of a list, and counts the others.
func some(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}
