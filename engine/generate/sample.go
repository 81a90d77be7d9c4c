package generate

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/kernels/vector"
)

// sample draws a token from finite logits, which it overwrites, with a number from 0 to 1. The tokens
// that qualify are laid out by id, so that two similar models given the same number tend to draw the
// same token. candidates is scratch of the logits' length.
func sample(logits []float32, candidates []int32, settings llm.Sampling, uniform float64) int32 {
	top := vector.Largest(logits)
	if settings.Temperature == 0 || settings.TopK == 1 {
		return int32(slices.Index(logits, top))
	}
	vector.Exponentiate(logits, top, float32(min(1/settings.Temperature, 1e30)))
	candidates = qualify(logits, candidates[:0], settings)
	if settings.MinP > 0 {
		least := float32(settings.MinP) * vector.Largest(logits)
		candidates = slices.DeleteFunc(candidates, func(id int32) bool { return logits[id] < least })
	}
	left := uniform * sum(logits, candidates)
	for _, id := range candidates {
		left -= float64(logits[id])
		if left < 0 {
			return id
		}
	}
	return candidates[len(candidates)-1]
}

// penalise makes the tokens that have been seen less likely, for a penalty above 1.
func penalise(logits []float32, seen map[int32]bool, penalty float32) {
	for id := range seen {
		switch {
		case int(id) >= len(logits): // a prompt may hold a token that the head lacks
		case logits[id] < 0:
			logits[id] *= penalty
		default:
			logits[id] /= penalty
		}
	}
}

func sum(weights []float32, ids []int32) (total float64) {
	for _, id := range ids {
		total += float64(weights[id])
	}
	return total
}

// qualify returns the ids that top-k and top-p leave, ascending. The largest weight is 1.
func qualify(weights []float32, ids []int32, settings llm.Sampling) []int32 {
	nucleus := settings.TopP > 0 && settings.TopP < 1
	limited := settings.TopK > 0 && settings.TopK < len(weights)
	var total float64
	if nucleus && !limited {
		for _, weight := range weights {
			total += float64(weight)
		}
	}
	// Sorting the whole vocabulary for each token would cost more than the model. So only the weights
	// above a floor are taken, and the floor is lowered until they are enough.
	floor := float32(1.0 / 64)
	if !nucleus && !limited {
		floor = 0
	}
	for ; ; floor *= floor * 16 {
		ids = ids[:0]
		for id, weight := range weights {
			if weight > floor {
				ids = append(ids, int32(id))
			}
		}
		if floor == 0 || limited && len(ids) >= settings.TopK || !limited && sum(weights, ids) >= settings.TopP*total {
			break
		}
	}
	if !nucleus && !limited {
		return ids
	}

	slices.SortStableFunc(ids, func(a, b int32) int { return cmp.Compare(weights[b], weights[a]) })
	if limited {
		ids = ids[:min(settings.TopK, len(ids))]
		total = sum(weights, ids)
	}
	for count, left := 0, settings.TopP*total; nucleus && count < len(ids); count++ {
		left -= float64(weights[ids[count]])
		if left <= 0 {
			ids = ids[:count+1]
		}
	}
	slices.Sort(ids)
	return ids
}
