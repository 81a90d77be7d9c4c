package compare

import (
	"errors"
	"fmt"
	"slices"
)

// Check finds in a comparison that was read from a file what those who show it take for granted.
func (c Comparison) Check() error {
	if len(c.Groups)+len(c.Grades)+len(c.Pruning.saved)+len(c.KV.saved)+len(c.Campaigns) == 0 {
		return errors.New("it compares nothing")
	}
	for _, group := range c.Groups {
		incomplete := func(e Entry) bool {
			unranked := group.RankedBy == MeanKLD && e.MeanKLD == nil || group.RankedBy == Score && len(e.Scores) == 0
			return unranked || e.Pareto != nil && e.Bytes == nil
		}
		if len(group.Entries) == 0 || group.has(incomplete) {
			return fmt.Errorf("%q lacks runs, or the figures that rank them", group.Title)
		}
	}
	if slices.ContainsFunc(c.Grades, func(g Grades) bool { return len(g.Entries) == 0 }) {
		return errors.New("one of its sections has no rows")
	}
	for _, campaign := range c.Campaigns {
		if len(campaign.Cells) == 0 || len(campaign.Coverage) != len(campaign.Models) ||
			slices.ContainsFunc(campaign.Coverage, func(row []int) bool { return len(row) != len(campaign.Backends) }) {
			return fmt.Errorf("the coverage of %q does not fit its models and back ends", campaign.Name)
		}
	}
	return nil
}

// GateScopes lists the rows to each of which a bare key of --fail-if applies.
func (Comparison) GateScopes() []string {
	return []string{
		"groups.*.runs.*", "groups.*.pairs.*", "grades.*.results.*", "grades.*.pairs.*",
		"pruning.*.variants.*", "kv.*.rows.*", "campaigns.*.cells.*",
	}
}
