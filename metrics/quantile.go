package metrics

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

const resamples = 1000

// Quantiles returns the point below which each fraction (0 to 1) of all values lies, interpolated
// linearly at index fraction × (N-1). The intervals are percentile intervals from 1,000 seeded resamples
// of whole clusters. Empty clusters do not count. One cluster gives no intervals, and none gives NaN.
func Quantiles(clusters [][]float64, fractions []float64, seed uint64) []Estimate {
	pool := newPool(clusters)
	estimates := make([]Estimate, len(fractions))
	weights := slices.Repeat([]int{1}, len(pool.sizes))
	for i, fraction := range fractions {
		if len(pool.values) == 0 || !(fraction >= 0 && fraction <= 1) {
			estimates[i].Value = math.NaN()
			continue
		}
		start := pool.anchorAt(fraction)
		estimates[i].Value = pool.quantile(start, weights, fraction)
		if len(pool.sizes) > 1 {
			estimates[i].CI = pool.bootstrap(start, fraction, seed)
		}
	}
	return estimates
}

// pool holds all values, sorted once. A resample is then only a weight for each cluster.
type pool struct {
	values []member
	sizes  []int // [cluster]
}

type member struct {
	value   float64
	cluster int
}

// anchor is an index into the sorted values, with the number of each cluster's values before it. A
// resample's quantile lies near the sample's, so a walk from there is short.
type anchor struct {
	index  int
	before []int
}

func newPool(clusters [][]float64) pool {
	total := 0
	for _, values := range clusters {
		total += len(values)
	}
	p := pool{values: make([]member, 0, total)}
	for _, values := range clusters {
		if len(values) == 0 {
			continue
		}
		for _, value := range values {
			p.values = append(p.values, member{value, len(p.sizes)})
		}
		p.sizes = append(p.sizes, len(values))
	}
	slices.SortFunc(p.values, func(a, b member) int { return cmp.Compare(a.value, b.value) })
	return p
}

func (p pool) anchorAt(fraction float64) anchor {
	start := anchor{int(fraction * float64(len(p.values)-1)), make([]int, len(p.sizes))}
	for _, m := range p.values[:start.index] {
		start.before[m.cluster]++
	}
	return start
}

// quantile is that of the sample which holds each cluster as often as its weight says.
func (p pool) quantile(start anchor, weights []int, fraction float64) float64 {
	index, before, total := start.index, 0, 0
	for cluster, weight := range weights {
		before += weight * start.before[cluster]
		total += weight * p.sizes[cluster]
	}
	at := func(rank int) float64 {
		for before > rank {
			index--
			before -= weights[p.values[index].cluster]
		}
		for before+weights[p.values[index].cluster] <= rank {
			before += weights[p.values[index].cluster]
			index++
		}
		return p.values[index].value
	}
	return interpolate(at, total, fraction)
}

func (p pool) bootstrap(start anchor, fraction float64, seed uint64) *Interval {
	random := rand.New(rand.NewPCG(seed, 0))
	weights := make([]int, len(p.sizes))
	points := make([]float64, resamples)
	for i := range points {
		clear(weights)
		for range weights {
			weights[random.IntN(len(weights))]++
		}
		points[i] = p.quantile(start, weights, fraction)
	}
	slices.Sort(points)
	at := func(rank int) float64 { return points[rank] }
	return &Interval{interpolate(at, resamples, 1-upperTail), interpolate(at, resamples, upperTail)}
}

func interpolate(at func(rank int) float64, count int, fraction float64) float64 {
	position := fraction * float64(count-1)
	rank := int(position)
	low := at(rank)
	return low + (position-float64(rank))*(at(min(rank+1, count-1))-low)
}
