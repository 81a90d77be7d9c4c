package compare

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/wording"
)

func (in *Inputs) addKV(value json.RawMessage, source string, record *results.Run) error {
	k := keysOf(value)
	kind := valueOf[string](k, "kind")
	own := kind != nil && *kind == kv.Kind
	if !own { // its other keys may mean anything
		maps.DeleteFunc(k, func(key string, _ json.RawMessage) bool {
			return key != kv.BackendTruth && key != kv.CompactTask && key != kv.LongBenchMini
		})
		value, _ = json.Marshal(k) // they were JSON a moment ago
	}
	var document kv.Document
	if err := decode(value, &document); err != nil {
		return err
	}
	rows, err := document.Rows()
	if err != nil {
		return fmt.Errorf("is damaged: %w", err)
	} else if len(rows) == 0 {
		return errors.New("holds no KV-cache profile")
	}
	caveats := caveatsOf(k, record, "")
	if own && k["caveats"] == nil { // it is the first release's
		caveats = append(caveats, "its bytes count each cache's spare room, and are too high: run kv again for those")
	}
	in.kv = append(in.kv, KV{
		Name: shortName(source), Source: source, Own: own, Hardware: document.Hardware, Rows: rows, Caveats: caveats,
	})
	return nil
}

func (in *Inputs) warnOfKV(c Comparison) {
	if len(c.KV) < 2 {
		return
	}
	in.warnf("the documents of KV-cache profiles are not ranked together: they cannot be shown to have the same model, prompts and hardware")
	base := c.KVBase().Profile
	for _, document := range c.KV {
		if len(kv.Against(base, document.Rows)) == 0 {
			in.warnf("%s is not set beside the others in kv-ratios, which needs the profile %s with another", document.Name, base)
		}
	}
}

func ofKV(document KV) string {
	var profiles []string
	for _, row := range document.Rows {
		profiles = append(profiles, row.Name)
	}
	slices.Sort(profiles)
	profiles = slices.Compact(profiles)
	text := fmt.Sprintf("%s: %s.", document.Name, wording.Count(len(profiles), "KV-cache profile"))
	if memory := kv.Memory(document.Rows); document.Own && memory != "" {
		return text + " " + memory // whose step is fastest is mostly noise on a CPU
	}
	text += fastest(document.Rows)
	if !slices.ContainsFunc(document.Rows, func(row kv.Row) bool { return row.MeanKLD != nil }) {
		text += " It has no KLD, so it does not show how far a profile strays."
	}
	if document.HasSharedScores() {
		text += " " + SharedScores
	}
	return text
}

func fastest(rows []kv.Row) string {
	best := map[kv.Place]kv.Row{}
	for _, row := range rows {
		if known, found := best[row.Place()]; row.LatencyMilliseconds != nil && (!found || *row.LatencyMilliseconds < *known.LatencyMilliseconds) {
			best[row.Place()] = row
		}
	}
	wins := map[string]int{}
	for _, row := range best {
		wins[row.Name]++
	}
	var winners []string
	for _, name := range slices.Sorted(maps.Keys(wins)) {
		winners = append(winners, fmt.Sprintf("%s in %d", name, wins[name]))
	}
	if len(winners) == 0 {
		return ""
	}
	return fmt.Sprintf(" Of %s, the fastest is %s.", wording.Count(len(best), "timed case"), list(winners))
}
