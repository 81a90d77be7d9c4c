package kv

import (
	"cmp"
	"slices"
)

// Place tells a case from the others of its document.
type Place struct {
	Section, Model string
	Context        int
}

// Place returns that of the row's case.
func (r Row) Place() Place { return Place{r.Section, r.Model, r.Context} }

// Relative holds a profile's latencies and bytes as multiples of those of a base on the same cases. Unlike the
// amounts, these can be set beside another document's.
type Relative struct {
	Name           string
	Latency, Bytes []float64
	KLD            []float64 // from Dense, whatever the base
	Idle           int       // cases in which it was NotExercised
}

// Against lists by name every profile that shares a case with base, which is Exact or Dense. The cases are those of
// backend_truth, or for a profile that is not there, those of the other sections. The bytes of Dense, which holds
// float32, are taken as what it would hold in float16.
func Against(base string, rows []Row) (all []Relative) {
	bases, inTruth := map[Place]Row{}, map[string]bool{}
	rows = slices.Clone(rows)
	for i := range rows {
		if rows[i].Name == Dense {
			rows[i].ResidentBytes = rows[i].HalfBytes
		}
		row := rows[i]
		if row.Name == base {
			bases[row.Place()] = row
		}
		inTruth[row.Name] = inTruth[row.Name] || row.Section == BackendTruth
	}
	over := func(ratios []float64, own, unit *float64) []float64 {
		if own == nil || unit == nil || *unit <= 0 {
			return ratios
		}
		return append(ratios, *own / *unit)
	}
	for _, row := range rows {
		unit, found := bases[row.Place()]
		if !found || row.Name == Dense && base == Dense || inTruth[row.Name] && row.Section != BackendTruth {
			continue
		}
		at, known := slices.BinarySearchFunc(all, row.Name, func(r Relative, name string) int { return cmp.Compare(r.Name, name) })
		if !known {
			all = slices.Insert(all, at, Relative{Name: row.Name})
		}
		r := &all[at]
		r.Latency, r.Bytes = over(r.Latency, row.LatencyMilliseconds, unit.LatencyMilliseconds), over(r.Bytes, float(row.ResidentBytes), float(unit.ResidentBytes))
		if row.MeanKLD != nil {
			r.KLD = append(r.KLD, *row.MeanKLD)
		}
		if row.Has(NotExercised) {
			r.Idle++
		}
	}
	return slices.DeleteFunc(all, func(r Relative) bool { return len(r.Latency)+len(r.Bytes) == 0 })
}
