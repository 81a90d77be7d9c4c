package kv

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// The filler has no digits, and none of the words that a task asks for.
var (
	people = strings.Split(
		"the baker,a young sailor,the old teacher,her brother,the ferryman,a travelling doctor,the gardener,"+
			"our neighbour,the clockmaker,a tired shepherd,the innkeeper,his cousin,the weaver,a quiet student,"+
			"the mason,the miller's daughter", ",")
	deeds = strings.Split(
		"mended,carried,painted,borrowed,sold,found,cleaned,measured,sketched,wrapped,repaired,forgot,admired,"+
			"moved,bought,hid", ",")
	wares = strings.Split(
		"a wooden ladder,the kitchen table,a basket of pears,an iron kettle,the garden gate,a woollen coat,"+
			"some fishing nets,a map of the coast,the broken wheel,a sack of flour,an old violin,the copper lamp,"+
			"a pair of boots,the heavy curtains,a jar of honey,a small boat", ",")
	places = strings.Split(
		"near the bridge,behind the school,at the market,beside the canal,in the orchard,on the hill,"+
			"under the arches,by the station,in the square,along the shore,outside the mill,at the crossroads", ",")
	times = strings.Split(
		"at dawn,before supper,last spring,on a wet morning,after the storm,during the fair,late in autumn,"+
			"that evening,in the heat of noon,when the bells rang,a week later,as the fog lifted", ",")
	// The arguments are a person, a deed, a ware, a place, a time and another person.
	sentenceForms = []string{
		"%[5]s, %[1]s %[2]s %[3]s %[4]s.", "%[1]s %[2]s %[3]s %[5]s.", "%[4]s, %[1]s and %[6]s %[2]s %[3]s.",
		"nobody knew why %[1]s %[2]s %[3]s %[4]s.", "%[6]s said that %[1]s %[2]s %[3]s %[5]s.",
		"it was %[5]s that %[1]s met %[6]s %[4]s.",
		"%[1]s waited %[4]s while %[6]s %[2]s %[3]s.",
	}
)

func pick(random *rand.Rand, choices []string) string { return choices[random.IntN(len(choices))] }

func sentence(random *rand.Rand) string {
	text := fmt.Sprintf(pick(random, sentenceForms),
		pick(random, people), pick(random, deeds), pick(random, wares), pick(random, places), pick(random, times),
		pick(random, people))
	return strings.ToUpper(text[:1]) + text[1:]
}

// insertion is a text to be put at a share of the filler's length.
type insertion struct {
	depth  float64
	tokens []int32
}

// filler returns exactly count tokens of sentences, of which the last may be cut short, and besides them the
// insertions, which ascend by depth. Each stands between the sentences nearest to its place.
func (m *PromptMaker) filler(random *rand.Rand, count int, insertions ...insertion) (tokens []int32) {
	for filled := 0; ; {
		next := m.encode(m.space + sentence(random))
		next = next[:min(len(next), count-filled)]
		for len(insertions) > 0 &&
			(filled+len(next) == count || float64(filled+len(next)/2) >= insertions[0].depth*float64(count)) {
			tokens, insertions = append(tokens, insertions[0].tokens...), insertions[1:]
		}
		tokens, filled = append(tokens, next...), filled+len(next)
		if filled == count || len(next) == 0 {
			return tokens
		}
	}
}
