package mix

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/moeval/moeval/internal/viewname"
	"github.com/moeval/moeval/results/card"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
)

// verdict says what a mix is, and how it stands. group is that of all that was measured, if any.
func (r Result) verdict(group compare.Group) string {
	size := fmt.Sprintf("%s takes %s (%s bits per weight",
		r.Name, page.Size(r.Bytes), page.TwoDecimals(r.BitsPerWeight))
	if r.ExpertsSize != nil {
		size += fmt.Sprintf("; %s of experts, %s of the rest",
			page.Size(r.ExpertsBytes), page.Size(r.Bytes-r.ExpertsBytes))
	}
	own := slices.IndexFunc(group.Entries, func(e compare.Entry) bool { return e.Model == r.Model })
	if own < 0 {
		return size + "), and was not measured. Its predicted KLD is " + page.Digits(r.PredictedKLD, 2) + "."
	}
	measured := size + "), and has a measured mean KLD of " + page.ThreeDigits(*r.MeanKLD) +
		page.Within(r.MeanKLDCI, page.ThreeDigits) + "."
	return page.Join(" ", measured, standing(group, own))
}

// standing holds one of a group's entries against the given coder that is nearest above it in size, and names the
// others where the paired test goes against their sizes.
func standing(group compare.Group, own int) string {
	result := group.Result()
	if result.Compare == nil {
		return ""
	}
	size := func(index int) int64 { return result.Rows[index].Size.Rounded() }
	var noSmaller []int // the best first
	var winners []string
	given := 0
	for index, entry := range group.Entries {
		if viewname.IsMix(entry.Model) {
			continue
		}
		given++
		if size(index) >= size(own) {
			noSmaller = append(noSmaller, index)
		} else if result.Compare(index, own) == card.Beaten {
			winners = append(winners, result.Rows[index].Name)
		}
	}
	losing := page.If(winners != nil, "It is beaten by the smaller "+page.Enumerate(winners)+".")
	if noSmaller == nil {
		return cmp.Or(losing, page.If(given > 0, "The models that were given are all smaller."))
	}
	nearest := slices.MinFunc(noSmaller, func(a, b int) int { return cmp.Compare(size(a), size(b)) })
	var beaten []string
	for _, index := range noSmaller {
		if index != nearest && result.Compare(own, index) == card.Beaten {
			beaten = append(beaten, result.Rows[index].Name)
		}
	}
	winning := page.If(beaten != nil, "At no greater size, it beats "+page.Enumerate(beaten)+
		page.If(result.Compare(own, nearest) == card.Beaten, " too")+".")
	return page.Join(" ", against(result, own, nearest), winning, losing)
}

// against words the difference between two rows.
func against(result card.Result, own, rival int) string {
	ours, theirs := *result.Rows[own].MeanKLD, *result.Rows[rival].MeanKLD
	whose := fmt.Sprintf("the %s of %s (%s)",
		page.ThreeDigits(theirs), result.Rows[rival].Name, result.Rows[rival].Size)
	outcome := max(result.Compare(own, rival), result.Compare(rival, own))
	percent := math.Abs(100 * (ours/theirs - 1))
	var relation string
	switch {
	case outcome == card.Identical || ours == theirs:
		return "That is the same as " + whose + "."
	case theirs == 0:
		relation = "more than"
	case ours > 2*theirs:
		relation = page.Digits(ours/theirs, 2) + " times"
	case ours > theirs:
		relation = page.Digits(percent, 2) + " % more than"
	default:
		relation = page.Digits(min(percent, 99), 2) + " % less than"
	}
	doubts := map[card.Outcome]string{card.WithinNoise: ", but within noise", card.Untested: ", with no test for noise"}
	return "That is " + relation + " " + whose + doubts[outcome] + "."
}
