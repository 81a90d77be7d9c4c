package moe

import (
	"cmp"
	"fmt"
	"regexp"
)

// This file says what a pruned model has kept, as data and as a word of its name.

// Selection is what one layer keeps.
type Selection struct {
	Layer   int     `json:"layer"`
	Experts int     `json:"source_experts"` // before pruning
	Kept    []int32 `json:"kept"`           // by their numbers before pruning, ascending
}

var (
	markWords = map[string]string{
		ByMean: "REAP", BySum: "REAPsum", ByHybrid: "REAPhybrid", ByFrequency: "PrunedFreq", ByRandom: "PrunedRandom",
	}
	anyMark = regexp.MustCompile(`(?i)^(REAP|Pruned)[a-z]*\d+of\d+$`)
)

// Mark is the word, such as REAP24of32, that tells a pruned model's name from the original's. For a mix of criteria,
// or any other, it is such as Pruned24of32.
func Mark(criterion string, kept, experts int) string {
	return fmt.Sprintf("%s%dof%d", cmp.Or(markWords[criterion], "Pruned"), kept, experts)
}

// IsMark reports whether a word of a name is a Mark.
func IsMark(word string) bool { return anyMark.MatchString(word) }
