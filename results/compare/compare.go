package compare

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/internal/caveat"
)

// Compare groups, ranks and pairs what was read.
func (in *Inputs) Compare() Comparison {
	c := Comparison{
		FormatVersion: FormatVersion, Kind: Kind, Inputs: in.sources,
		Groups: in.groups(), Grades: in.gradeGroups(),
		Pruning: slices.Clone(in.pruning), KV: slices.Clone(in.kv), Campaigns: slices.Clone(in.campaigns),
	}
	for _, saved := range in.saved {
		in.repeat(saved)
		c.Groups, c.Grades = append(c.Groups, saved.Groups...), append(c.Grades, saved.Grades...)
		c.Pruning, c.KV, c.Campaigns = append(c.Pruning, saved.Pruning...), append(c.KV, saved.KV...), append(c.Campaigns, saved.Campaigns...)
	}
	number(len(c.Groups), func(i int) *string { return &c.Groups[i].Title })
	number(len(c.Grades), func(i int) *string { return &c.Grades[i].Title })
	number(len(c.Pruning), func(i int) *string { return &c.Pruning[i].Name })
	number(len(c.KV), func(i int) *string { return &c.KV[i].Name })
	number(len(c.Campaigns), func(i int) *string { return &c.Campaigns[i].Name })
	if len(c.Pruning) > 1 {
		in.warnf("the pruning sweeps are not ranked together: they cannot be shown to have the same ref, data and device")
	}
	in.warnOfKV(c)
	c.Verdict, c.Warnings = verdict(c), in.warnings
	c.Caveats = caveat.Among(slices.Concat(carriedCaveats(c), in.warnings))
	return c
}

// number tells equal titles apart: the second is "title (2)".
func number(count int, title func(int) *string) {
	taken := map[string]bool{}
	for i := range count {
		own := title(i)
		for stem, next := *own, 2; taken[*own]; next++ {
			*own = fmt.Sprintf("%s (%d)", stem, next)
		}
		taken[*own] = true
	}
}
