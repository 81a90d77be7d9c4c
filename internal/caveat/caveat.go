// Package caveat sorts a run's warnings. Every warning is a caveat, which goes wherever the run's figures go, unless
// it ends in Harmless. One that begins with a model's name and a colon is about that model alone.
//
// Both marks are in the text, which is all that shards, resumed runs and run.json keep of a warning.
package caveat

import (
	"fmt"
	"slices"
	"strings"
)

// Harmless ends a warning that bears on no number, such as advice on speed or on a flag that is not used.
const Harmless = " (no figure is affected)"

// NoLayers is the caveat of a run that has no figures of layers. A card, which shows none, leaves it out.
const NoLayers = "layers are not compared, since the ref's cache holds only its final states: " +
	"--ref-cache-layers keeps its layers too"

// unmarked are phrases of the harmless warnings in the first release's files, which lack that ending.
var unmarked = []string{
	"the 99.9 % point of the KLD is rough with ", " is not used: ", "under --stream each step of generation ",
	" is among the inputs twice, and counts once", " is a comparison: its inputs were read again",
}

// Among returns the caveats among some warnings, each once. It is never nil, which stands for a file without the key.
func Among(warnings []string) []string {
	caveats := []string{}
	for _, warning := range warnings {
		holds := func(phrase string) bool { return strings.Contains(warning, phrase) }
		harmless := strings.HasSuffix(warning, Harmless) || slices.ContainsFunc(unmarked, holds)
		if !harmless && !slices.Contains(caveats, warning) {
			caveats = append(caveats, warning)
		}
	}
	return caveats
}

// OfCoder leaves out the warnings that are about another of a run's coders.
func OfCoder(warnings []string, ref, coder string, coders []string) []string {
	return slices.DeleteFunc(slices.Clone(warnings), func(warning string) bool {
		isAbout := func(name string) bool { return strings.HasPrefix(warning, name+": ") }
		return slices.ContainsFunc(coders, isAbout) && !isAbout(ref) && !isAbout(coder)
	})
}

// Stored returns the caveats of a result that lacks them, from the warnings and settings in its run.json. Those
// warnings are of all the run's coders.
func Stored(warnings []string, settings map[string]any, coder string) []string {
	ref, _ := settings["ref"].(string)
	listed, _ := settings["coder"].([]any)
	var coders []string
	for _, name := range listed {
		coders = append(coders, fmt.Sprint(name))
	}
	return Among(append(OfCoder(warnings, ref, coder, coders), OfSettings(settings, coder)...))
}

// OfSettings returns the caveats that follow from a run's resolved settings alone. coder may be "".
func OfSettings(settings map[string]any, coder string) []string {
	ref, _ := settings["ref"].(string)
	allServed := strings.HasPrefix(ref, "http") && strings.Contains(ref, "://") && strings.HasPrefix(coder, "http")
	if settings["precision"] != "fast" || allServed {
		return nil
	}
	if settings["gpu"] != nil {
		return []string{"the precision fast rounds to float16 on a GPU, and to 8 bits in what the CPU computes, " +
			"which can overstate a good coder's KLD"}
	}
	return []string{"the precision fast rounds activations to 8 bits against integer weights, " +
		"which adds about 0.001 nats to a KLD, and can double a good coder's"}
}

// List is the caveats of one of several results.
type List struct {
	Name    string
	Caveats []string
}

// Join gives each caveat of several results once. One that they do not all have begins with the names of those that do.
func Join(lists []List) (joined []string) {
	var order []string
	owners := map[string][]string{}
	for _, list := range lists {
		for _, text := range list.Caveats {
			if owners[text] == nil {
				order = append(order, text)
			}
			owners[text] = append(owners[text], list.Name)
		}
	}
	for _, text := range order {
		prefix := strings.Join(owners[text], ", ") + ": "
		if len(owners[text]) == len(lists) || strings.HasPrefix(text, prefix) {
			prefix = ""
		}
		joined = append(joined, prefix+text)
	}
	return joined
}
