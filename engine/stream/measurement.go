package stream

import (
	"cmp"
	"slices"
)

// Add takes in what was measured on other sequences. places gives each of them its number here, ascending. No
// floats are added, so the way in which sequences are cut into parts changes no bit. If parts come out of
// order, Sort must follow.
func (m *Measurement) Add(part Measurement, places []int) {
	m.Tokens = slices.Grow(m.Tokens, len(part.Tokens))
	for _, token := range part.Tokens {
		token.Sequence = int32(places[token.Sequence])
		m.Tokens = append(m.Tokens, token)
	}
	m.Uncompared, m.Fault = m.Uncompared || part.Uncompared, cmp.Or(m.Fault, part.Fault)
	place(&m.RefExcludedSums, part.RefExcludedSums, places)
	place(&m.CoderExcludedSums, part.CoderExcludedSums, places)
	place(&m.EmbeddingKLDSums, part.EmbeddingKLDSums, places)
	place(&m.HeadKLDSums, part.HeadKLDSums, places)
	for index, layer := range part.Layers {
		at(&m.Layers, index).add(layer, places)
	}
}

// Lists returns pointers to the slices that grow with the data, for a saving.Lister.
func (m *Measurement) Lists() []any {
	lists := []any{&m.Tokens}
	for index := range m.Layers {
		lists = append(lists, &m.Layers[index].StateCosineSums, &m.Layers[index].FeedForwardCosineSums)
	}
	return lists
}

// Sort puts the tokens in order of sequence.
func (m *Measurement) Sort() {
	slices.SortFunc(m.Tokens, func(a, b Token) int {
		return cmp.Or(int(a.Sequence-b.Sequence), int(a.Position-b.Position))
	})
}

// Excluded returns the mean probability that each model gives to ids outside the shared vocabulary.
func (m *Measurement) Excluded() (ref, coder float64) {
	for index := range m.RefExcludedSums {
		ref, coder = ref+m.RefExcludedSums[index], coder+m.CoderExcludedSums[index]
	}
	count := float64(max(len(m.Tokens), 1))
	return ref / count, coder / count
}

// at returns an entry of a list, which it lengthens if it must.
func at[T any](list *[]T, index int) *T {
	if missing := index + 1 - len(*list); missing > 0 {
		*list = append(*list, make([]T, missing)...)
	}
	return &(*list)[index]
}

// place puts each value of part at its index in places.
func place[T any](list *[]T, part []T, places []int) {
	for index, value := range part {
		*at(list, places[index]) = value
	}
}

func addEach[T int64 | float64](list *[]T, part []T) {
	for index, value := range part {
		*at(list, index) += value
	}
}

func (l *Layer) add(part Layer, places []int) {
	l.Time, l.FeedForwardTime = l.Time+part.Time, l.FeedForwardTime+part.FeedForwardTime
	place(&l.StateCosineSums, part.StateCosineSums, places)
	place(&l.FeedForwardCosineSums, part.FeedForwardCosineSums, places)
	for group, counts := range part.Groups {
		for parity := range 2 {
			addEach(&at(&l.Groups, group).Selections[parity], counts.Selections[parity])
			addEach(&at(&l.Groups, group).Predicted[parity], counts.Predicted[parity])
		}
	}
	if part.Detail == nil {
		return
	} else if l.Detail == nil { // every job's first wave compares the weights
		l.Detail = &Detail{
			Experts: part.Detail.Experts, RefExperts: part.Detail.RefExperts, Tensors: part.Detail.Tensors,
		}
	}
	l.Detail.add(part.Detail, places)
}

func (d *Detail) add(part *Detail, places []int) {
	d.Choices += part.Choices
	place(&d.RoutingWeightSums, part.RoutingWeightSums, places)
	place(&d.MissingWeightSums, part.MissingWeightSums, places)
	place(&d.AttributedKLDSums, part.AttributedKLDSums, places)
	d.Propagated.add(part.Propagated, places)
	d.Isolated.add(part.Isolated, places)
}

func (o *Outputs) add(part Outputs, places []int) {
	o.SharedChoices += part.SharedChoices
	o.Mixer.add(part.Mixer, places)
	o.FeedForward.add(part.FeedForward, places)
	o.State.add(part.State, places)
}

func (c *Closeness) add(part Closeness, places []int) {
	sequence := places[part.WorstSequence]
	if c.CosineSums == nil || part.Worst < c.Worst || part.Worst == c.Worst && sequence < c.WorstSequence {
		c.Worst, c.WorstSequence, c.WorstPosition = part.Worst, sequence, part.WorstPosition
	}
	place(&c.CosineSums, part.CosineSums, places)
	place(&c.SquaredErrorSums, part.SquaredErrorSums, places)
	place(&c.RefSquareSums, part.RefSquareSums, places)
}
