package results

import (
	"fmt"
	"math"
	"strings"

	"github.com/moeval/moeval/results/page"
)

// DescribeSettings names each setting in which a coder differs, with both its values, and says what they cost.
func DescribeSettings(coder string, settings []Setting, effect *SettingsEffect) string {
	var items []string
	for _, setting := range settings {
		items = append(items, setting.words())
	}
	return fmt.Sprintf("The settings of %s are not the ref's. %s. %s", coder, strings.Join(items, ". "), effect.words())
}

// DescribeSharedSettings is for several coders that differ from the ref in the same way.
func DescribeSharedSettings(coders string, settings []Setting, effect *SettingsEffect) string {
	sentences := []string{"The settings of " + coders + " are not the ref's."}
	for _, setting := range settings {
		sentences = append(sentences, "Their"+strings.TrimPrefix(setting.words(), "Its")+".")
	}
	if effect == nil || effect.MeanKLD == 0 {
		return page.Join(" ", append(sentences, effect.words())...)
	}
	return page.Join(" ", append(sentences, "The figures include their effect: "+effect.evidence())...)
}

func (s Setting) words() string {
	return fmt.Sprintf("Its %s%s: %s, where the ref has %s", s.Name, inLayers(s.Layers), s.Coder, s.Ref)
}

// inLayers counts layers that do not follow each other. It is empty for none.
func inLayers(layers []int) string {
	if len(layers) == 0 {
		return ""
	}
	first, last := layers[0], layers[len(layers)-1]
	switch {
	case first == last:
		return fmt.Sprint(" in layer ", first)
	case last-first+1 == len(layers):
		return fmt.Sprintf(" in layers %d-%d", first, last)
	}
	return " in " + page.Count(len(layers), "layer")
}

// words says how much of a coder's KLD is the doing of its settings. effect may be nil.
func (effect *SettingsEffect) words() string {
	switch {
	case effect == nil:
		return "The figures include the effect of these settings, which could not be measured apart."
	case effect.MeanKLD == 0:
		return "None of the KLD is these settings' doing: on this text they leave the ref's predictions as they are."
	}
	evidence := effect.evidence()
	switch share := math.Round(effect.Share); {
	case effect.Share == 0 || share > 100: // the share is 0 if the coder has no KLD
		return "These settings alone cost more than the coder's whole KLD: " + evidence
	case share == 100:
		return "All of the KLD is these settings' doing: " + evidence
	case share < 1:
		return "Less than 1 % of the KLD is these settings' doing: " + evidence
	}
	return "About " + page.NoDecimals(effect.Share) + " % of the KLD is these settings' doing: " + evidence
}

func (effect *SettingsEffect) evidence() string {
	measured := page.Join(" ", page.ThreeDigits(effect.MeanKLD), "nats", page.Span(effect.MeanKLDCI, page.ThreeDigits))
	return "under them the ref's own weights have a mean KLD of " + measured + "."
}
