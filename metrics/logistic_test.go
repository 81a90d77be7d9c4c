package metrics

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFitRecoversTheOddsThatDrewTheLabels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	truth := func(x []float64) float64 { return 0.5 + 0.01*(x[0]-1000) - 0.7*x[1] }
	var examples [][]float64
	var labels []bool
	for range 40_000 {
		x := []float64{1000 + 100*random.NormFloat64(), random.NormFloat64(), 0.1, random.Float64()}
		examples, labels = append(examples, x), append(labels, random.Float64() < 1/(1+math.Exp(-truth(x))))
	}
	model := FitLogistic(examples, labels)
	// A weight's standard error is about 0.012, and no feature here is four deviations from its mean.
	for _, x := range examples[:100] {
		if got := model.Logit(x); !(math.Abs(got-truth(x)) < 0.1) {
			t.Fatalf("the logit of %v is %v, want %v", x, got, truth(x))
		}
	}
}

func TestFitOfOneLabelAndOfSeparableLabels(t *testing.T) {
	examples := [][]float64{{1}, {2}, {3}, {400}}
	// With one label the weight is 0, and the bias b solves 1 - sigmoid(b) = λb.
	b := FitLogistic(examples, slices.Repeat([]bool{true}, 4)).Logit([]float64{7})
	if !(math.Abs(1/(1+math.Exp(b))-LogisticPenalty*b) < 1e-9) {
		t.Errorf("the logit is %v", b)
	}
	model := FitLogistic(examples, []bool{false, false, false, true})
	if low, high := model.Logit(examples[2]), model.Logit(examples[3]); !(low < -3 && high > 3) {
		t.Errorf("the logits are %v and %v", low, high)
	}
}
