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
		Pruning: Listed{Listing: in.listings.Pruning}, KV: Listed{Listing: in.listings.KV},
		Campaigns: slices.Clone(in.campaigns),
	}
	for _, saved := range in.saved {
		in.repeat(saved)
		c.Groups, c.Grades = append(c.Groups, saved.Groups...), append(c.Grades, saved.Grades...)
		c.Campaigns = append(c.Campaigns, saved.Campaigns...)
	}
	number(len(c.Groups), func(i int) *string { return &c.Groups[i].Title })
	number(len(c.Grades), func(i int) *string { return &c.Grades[i].Title })
	number(len(c.Campaigns), func(i int) *string { return &c.Campaigns[i].Name })
	c.Verdict = verdict(c)
	for _, listing := range c.listings() {
		items := listing.Items()
		number(len(items), func(i int) *string { return items[i].Name })
		sentences, warnings := listing.Judge()
		c.Verdict = append(c.Verdict, sentences...)
		for _, warning := range warnings {
			in.warnf("%s", warning)
		}
	}
	for _, campaign := range c.Campaigns {
		c.Verdict = append(c.Verdict, ofCampaign(campaign))
	}
	c.Warnings = in.warnings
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
