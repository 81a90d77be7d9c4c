package metrics

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// upperTail is the probability below the high end of a two-sided 95 % interval.
const upperTail = 0.975

// Estimate is a figure with its 95 % interval.
type Estimate struct {
	Value float64
	CI    *Interval
}

// Cluster is the sum and the number of the values in one independent group.
type Cluster struct {
	Sum   float64
	Count int
}

// Mean returns the mean of all values, with a Student t interval on G-1 degrees of freedom for G clusters.
// Empty clusters do not count. One cluster gives no interval, and none gives NaN.
func Mean(clusters []Cluster) Estimate { return around(influence(clusters)) }

// Perplexity returns exp(mean loss), from losses in nats.
func Perplexity(losses []Cluster) Estimate {
	loss := Mean(losses)
	return Estimate{math.Exp(loss.Value), loss.CI.Clamp(0, math.Inf(1)).Map(math.Exp).Clamp(1, math.MaxFloat64)}
}

// PerplexityDifference returns the coder's perplexity minus the ref's, with a paired interval by the
// delta method. Both must hold the losses of the same tokens in the same clusters; if their counts
// differ, the value is NaN.
func PerplexityDifference(coderLosses, refLosses []Cluster) Estimate {
	if !slices.EqualFunc(coderLosses, refLosses, func(a, b Cluster) bool { return a.Count == b.Count }) {
		return Estimate{Value: math.NaN()}
	}
	coderLoss, shifts := influence(coderLosses)
	refLoss, refShifts := influence(refLosses)
	coder, ref := math.Exp(coderLoss), math.Exp(refLoss)
	for i := range shifts {
		// The conversions forbid a fused multiply-add, which would leave a residue for equal models.
		shifts[i] = float64(coder*shifts[i]) - float64(ref*refShifts[i])
	}
	return around(coder-ref, shifts)
}

// influence returns the mean, and how far each cluster that has values pulls it.
func influence(clusters []Cluster) (mean float64, shifts []float64) {
	var sum, count float64
	for _, cluster := range clusters {
		sum += cluster.Sum
		count += float64(cluster.Count)
	}
	mean = sum / count
	for _, cluster := range clusters {
		if cluster.Count > 0 {
			shifts = append(shifts, (cluster.Sum-float64(mean*float64(cluster.Count)))/count)
		}
	}
	return mean, shifts
}

func around(value float64, shifts []float64) Estimate {
	if len(shifts) < 2 {
		return Estimate{Value: value}
	}
	var norm float64
	for _, shift := range shifts {
		norm = math.Hypot(norm, shift) // the squares overflow for a broken model's perplexity
	}
	groups := float64(len(shifts))
	t := distuv.StudentsT{Sigma: 1, Nu: groups - 1}.Quantile(upperTail)
	half := t * norm * math.Sqrt(groups/(groups-1))
	return Estimate{value, &Interval{value - half, value + half}}
}
