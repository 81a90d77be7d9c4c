//go:build gpu

package gpu

import (
	"math"

	"github.com/moeval/moeval/engine/device"
)

const (
	// deltaKeySize is the limit of delta.comp.
	deltaKeySize = 128
	// deltaTokens of a segment go in one dispatch at most. They come one after another, however large the card is.
	deltaTokens = 512
	// deltaSegmentWords describe a segment in the shader's table.
	deltaSegmentWords = 4
)

// deltaRun is one call of Recur.
type deltaRun struct {
	device.DeltaRule
	w     *workspace
	batch *device.Batch
	// The values are replaced by the outputs.
	queries, keys, values, bias, rates, keyHeads device.Tensor

	heads, workPerToken int
	step                int // tokens of each segment in a dispatch
}

func (w *workspace) Recur(batch *device.Batch, rule device.DeltaRule) {
	if rule.KeySize > deltaKeySize {
		defer w.fallBack("Recur", &rule)()
		w.host.Recur(batch, rule)
		return
	}
	defer w.Release(w.Mark())
	r := w.newDeltaRun(batch, rule)
	for first := 0; first < len(batch.Segments); {
		first = r.round(first)
	}
	w.Normalise(r.values, r.values, rule.Norm)
	w.activateGates(rule.Activation, rule.Gates, r.values)
}

func (w *workspace) newDeltaRun(batch *device.Batch, rule device.DeltaRule) *deltaRun {
	const workPerStateValue = 8 // four multiply-adds, and about as much for their operands
	r, c := &deltaRun{DeltaRule: rule, w: w, batch: batch, heads: len(rule.KeyHeadOf)}, w.newConvolver(batch)
	r.workPerToken = workPerStateValue * r.heads * deltaKeySize * (rule.StateSize() / rule.KeySize)
	r.step = min(max(int(w.mostWork())/r.workPerToken, 1), deltaTokens)
	r.queries, r.keys, r.values = c.apply(rule.Queries), c.apply(rule.Keys), c.apply(rule.Values)
	r.bias, r.rates = w.small(rule.DecayBias), w.small(rule.DecayRate)

	// An RMS norm gives a length of √size. Keys get 1, and queries 1 / √size.
	const epsilon = 1e-6 // beside the sum of squares
	size := float64(rule.KeySize)
	norm := device.Norm{Size: rule.KeySize, Epsilon: epsilon / size}
	w.normaliseScaled(r.keys, r.keys, norm, float32(1/math.Sqrt(size)))
	w.normaliseScaled(r.queries, r.queries, norm, float32(1/size))

	keyHeads := make([]int32, r.heads)
	for head, keyHead := range rule.KeyHeadOf {
		keyHeads[head] = int32(keyHead)
	}
	r.keyHeads = table(w, 1, r.heads, keyHeads)
	return r
}

// round runs as many segments from first on as can go side by side, and returns the number of the next. A segment's
// state has a slot in scratch only if it must outlive a dispatch.
func (r *deltaRun) round(first int) (next int) {
	const noSlot = -1
	w, tokens, longest := r.w, 0, 0
	mostSlots := w.backend.tuning.BandBytes / (4 * r.heads * r.StateSize())
	var entries []int32
	var owners []int // of the slots
	for next = first; next < min(len(r.batch.Segments), first+mostGroups); next++ {
		s, slot := r.batch.Segments[next], noSlot
		tokens += min(s.Length, r.step)
		if next > first && (float64(tokens*r.workPerToken) > w.mostWork() || len(owners) >= max(mostSlots, 1)) {
			break
		}
		if continues(s) || s.Length > r.step || r.After[next].Rows > 0 {
			slot, owners = len(owners), append(owners, next)
		}
		entries = append(entries, int32(s.Start), int32(s.Length), int32(s.Earlier), int32(slot))
		longest = max(longest, s.Length)
	}
	defer w.Release(w.Mark())
	segments := table(w, next-first, deltaSegmentWords, entries)
	states := w.Tensor(len(owners)*r.heads, r.StateSize())
	if w.Idle() {
		return next
	}

	for slot, number := range owners {
		if continues(r.batch.Segments[number]) {
			w.transfer(copyOne, states.Slice(slot*r.heads, r.heads), r.Before[number], 0)
		}
	}
	for offset := 0; offset < max(longest, 1); offset += r.step {
		r.advance(r.batch.Segments[first:next], segments, states, offset)
	}
	for slot, number := range owners {
		if after := r.After[number]; after.Rows > 0 {
			w.transfer(copyOne, after, states.Slice(slot*r.heads, r.heads), 0)
		}
	}
	return next
}

// advance takes each of a round's segments one step, from an offset on. entries is their table.
func (r *deltaRun) advance(segments []device.Segment, entries, states device.Tensor, offset int) {
	tokens := 0
	for _, s := range segments {
		tokens += min(max(s.Length-offset, 0), r.step)
	}
	r.w.run(dispatch{
		shader: "delta", groups: [3]int{r.heads * device.Pieces(r.ValueSize, device.StateStep), len(segments), 1},
		work: float64(tokens * r.workPerToken),
		tensors: []binding{
			writes(r.values), writes(states), reads(r.queries), reads(r.keys), reads(r.Betas), reads(r.Decays),
			reads(r.bias), reads(r.rates), reads(r.keyHeads), reads(entries),
		},
		push: []any{offset, r.step, r.heads, r.KeySize, r.ValueSize, r.Decays.Width / r.heads, r.LowerBound},
	})
}

// deltaRule draws three value heads on two key heads, with so many decays for each. It wants no state afterwards.
func (t *trial) deltaRule(batch *device.Batch, keySize, valueSize, decays int) device.DeltaRule {
	const heads, keyHeads = 3, 2
	rows := len(batch.Tokens)
	rule := device.DeltaRule{
		KeySize: keySize, ValueSize: valueSize, KeyHeadOf: []int{1, 0, 1},
		Queries: t.convolved(batch, keyHeads*keySize, 1), Keys: t.convolved(batch, keyHeads*keySize, 1),
		Values: t.convolved(batch, heads*valueSize, 1),
		Betas:  t.random(rows, heads), Decays: t.random(rows, heads*decays), Gates: t.random(rows, heads*valueSize),
		DecayBias: t.matrix("F32", 1, heads*decays), DecayRate: matrixOf("F32", 1, heads, []float32{0.01, 0.3, 2}),
		Norm:   device.Norm{Weights: t.matrix("F32", 1, valueSize), Epsilon: 1e-3},
		Before: make([]device.Tensor, len(batch.Segments)), After: make([]device.Tensor, len(batch.Segments)),
	}
	for number, segment := range batch.Segments {
		if continues(segment) {
			rule.Before[number] = t.random(heads, rule.StateSize())
		}
	}
	return rule
}

var _ = register(check{name: "Recur", tolerance: 5e-5, run: func(t *trial) {
	batch := batchOfSegments(device.Segment{Length: 11}, device.Segment{Length: 3, Earlier: 5})
	gdn, kda := t.deltaRule(batch, deltaKeySize, 67, 1), t.deltaRule(batch, 10, device.StateStep, 10)
	gdn.After[0], kda.After[1] = t.Tensor(3, gdn.StateSize()), t.Tensor(3, kda.StateSize())
	kda.LowerBound, kda.Activation.Kind = -5, device.SigmoidGate
	t.set(gdn.Betas, 12, 0, math.Inf(1))
	t.set(kda.Decays, 9, 14, math.Inf(-1))
	t.Recur(batch, gdn)
	t.Recur(batch, kda)
	t.keep(gdn.Gates, gdn.After[0], kda.Gates, kda.After[1])
}})
