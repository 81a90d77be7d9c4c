package metrics

import (
	"math"
	"testing"
)

// The package assemble compares every statistic with NumPy's. These are the edges.
func TestEqualModelsAndFewTokens(t *testing.T) {
	var tokens []LlamaCppToken
	for i := range 11 {
		tokens = append(tokens, LlamaCppToken{CoderLoss: 0.3 * float64(i), RefLoss: 0.3 * float64(i), SameTop: true})
	}
	token := func(index int) LlamaCppToken { return tokens[index] }
	s := LlamaCpp(len(tokens), token)
	for _, figure := range []LlamaCppFigure{s.LogRatio, s.Difference, s.KLD, s.DeltaP, s.RMSDeltaP} {
		if figure != (LlamaCppFigure{}) {
			t.Errorf("equal models differ by %+v", figure)
		}
	}
	if s.Ratio != (LlamaCppFigure{1, 0}) || s.SameTop != (LlamaCppFigure{1, 0}) || math.Abs(s.Correlation-1) > 1e-14 {
		t.Errorf("got %+v", s)
	}
	s = LlamaCpp(10, token)
	if !math.IsNaN(s.KLD.Error) || !math.IsNaN(s.Correlation) {
		t.Errorf("ten tokens have errors: %+v", s)
	}
}
