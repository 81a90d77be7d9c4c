package divergence

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/moeval/moeval/kernels"
)

func logSoftmax(logits []float32) (logs []float64) {
	top, sum := float64(slices.Max(logits)), 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit) - top)
	}
	for _, logit := range logits {
		logs = append(logs, float64(logit)-top-math.Log(sum))
	}
	return logs
}

// order lists the ids from the most probable down, ties to the lower.
func order(logits []float32) (ids []int) {
	for id := range logits {
		ids = append(ids, id)
	}
	slices.SortStableFunc(ids, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	return ids
}

// reduce feeds a Pair bands of a size, and returns it with the rank of the ref's choice.
func reduce(ref, coder []float32, band int) (pair *Pair, rank int) {
	pair = new(Pair)
	for first := 0; first < len(ref); first += band {
		end := min(first+band, len(ref))
		pair.Add(first, ref[first:end], coder[first:end])
		pair.Add(end, nil, nil)
	}
	rank, known := pair.Rank()
	if !known {
		rank = 1
		for first := 0; first < len(ref); first += band {
			rank += pair.Ahead(first, coder[first:min(first+band, len(ref))])
		}
	}
	return pair, rank
}

func TestPairAgainstPlainSums(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		random, beyond := rand.New(rand.NewPCG(1, 2)), 0
		for trial := range 400 {
			ref := make([]float32, []int{1, 5, 13, 100, 1301}[trial%5])
			coder := slices.Clone(ref)
			spread, noise := []float64{0.5, 4, 300}[trial%3], []float64{1e-3, 0.3, 10}[random.IntN(3)]
			offset, tied := 1000*random.NormFloat64()*float64(trial%2), random.IntN(2) == 0
			for id := range ref {
				p := offset + spread*random.NormFloat64()
				q := p - offset/2 + noise*random.NormFloat64()
				if tied {
					p, q = math.Round(p), math.Round(q/4)
				}
				ref[id], coder[id] = float32(p), float32(q)
			}
			p, q, want := logSoftmax(ref), logSoftmax(coder), 0.0
			for id := range p {
				want += math.Exp(p[id]) * (p[id] - q[id])
			}
			refTop, coderOrder, target := order(ref)[0], order(coder), random.IntN(len(ref))
			wantRank := 1 + slices.Index(coderOrder, refTop)
			if wantRank > Ranked {
				beyond++
			}

			for _, band := range []int{1, 7, 16, 512, len(ref)} {
				pair, rank := reduce(ref, coder, band)
				gotRef, gotCoder := pair.Tops()
				if int(gotRef) != refTop || int(gotCoder) != coderOrder[0] || rank != wantRank {
					t.Fatalf("%s, trial %d, bands of %d: tops %d and %d and rank %d, want %d, %d and %d",
						tier, trial, band, gotRef, gotCoder, rank, refTop, coderOrder[0], wantRank)
				}
				got := []float64{
					pair.KLD(), pair.Ref.LogProbability(ref[target]), pair.Coder.LogProbability(coder[target]),
					math.Log(pair.RefTopProbability()),
				}
				for index, want := range []float64{want, p[target], q[target], p[refTop]} {
					if !(math.Abs(got[index]-want) <= 1e-10*(1+math.Abs(want))) || got[0] < 0 {
						t.Fatalf("%s, trial %d, bands of %d: figure %d is %v, want %v",
							tier, trial, band, index, got[index], want)
					}
				}
				if same, rank := reduce(ref, ref, band); same.KLD() != 0 || rank != 1 {
					t.Fatalf("%s, trial %d: equal logits give %v and rank %d", tier, trial, same.KLD(), rank)
				}
			}
		}
		if beyond < 20 {
			t.Errorf("only %d trials ranked beyond %d", beyond, Ranked)
		}
	})
}

func TestFaultStaysWithItsModel(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		for _, fault := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			for _, id := range []int{0, 17, 40, 69} {
				for side := range 2 {
					logits := [2][]float32{make([]float32, 70), make([]float32, 70)}
					logits[side][id] = float32(fault)
					pair, _ := reduce(logits[0], logits[1], 32)
					masses := [2]float64{pair.Ref.LogProbability(0), pair.Coder.LogProbability(0)}
					if kld := pair.KLD(); kld-kld == 0 || masses[side]-masses[side] == 0 ||
						math.Abs(masses[1-side]+math.Log(70)) > 1e-12 {
						t.Errorf("%s, %v at id %d of model %d: KLD %v, log-probabilities %v",
							tier, fault, id, side, kld, masses)
					}
				}
			}
		}
	})
}

func TestShare(t *testing.T) {
	var inside, outside, empty Mass
	inside.Add([]float32{700, 700})
	inside.Add([]float32{-5, 701})
	outside.Add([]float32{699})
	want := math.Exp(-1) / (math.Exp(-1) + 2 + math.E)
	if got := outside.Share(&inside); math.Abs(got-want) > 1e-12 || empty.Share(&inside) != 0 {
		t.Errorf("got %v and %v, want %v and 0", got, empty.Share(&inside), want)
	}
}

func TestCosine(t *testing.T) {
	for _, c := range [][4]float64{{0, 0, 0, 1}, {0, 0, 4, 0}, {0, 4, 0, 0}, {0.1, 0.1, 0.1, 1}, {3, 1, 25, 0.6},
		{-6, 4, 9, -1}, {6.0000001, 4, 9, 1}} {
		if got := Cosine(c[0], c[1], c[2]); got != c[3] {
			t.Errorf("Cosine%v = %v", c, got)
		}
	}
}
