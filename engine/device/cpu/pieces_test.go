package cpu

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPiecesCoverEachTokenOfEachRowPieceOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		products := make([]product, 1+random.IntN(5))
		for index := range products {
			products[index] = product{
				rowPieces: 1 + random.IntN(20), tokens: random.IntN(5000), cost: 0.1 + random.Float64(),
				least: 1 + random.IntN(200), most: random.IntN(2) * 192,
			}
		}
		reached := map[[2]int]int{}
		for _, p := range cut(nil, products, 1+random.IntN(130)) {
			at, most := [2]int{p.product, p.rowPiece}, products[p.product].most
			if p.first != reached[at] || p.end <= p.first || most > 0 && p.end-p.first > most {
				t.Fatalf("%+v follows token %d of %+v", p, reached[at], products[p.product])
			}
			reached[at] = p.end
		}
		for index, p := range products {
			for rowPiece := range p.rowPieces {
				if end := reached[[2]int{index, rowPiece}]; end != p.tokens {
					t.Fatalf("the pieces of %+v end at %d", p, end)
				}
			}
		}
	}
}

// A piece is taken to cost its tokens, and 32 more for unpacking its weights.
func TestPiecesKeepManyWorkersBusy(t *testing.T) {
	for _, workers := range []int{1, 2, 16, 64, 128} {
		for _, rowPieces := range []int{4, 16, 40} {
			tokens := max(8192, 512*workers)
			free := make([]int, workers)
			all := product{rowPieces: rowPieces, tokens: tokens, cost: 1, least: leastPieceTokens}
			for _, p := range cut(nil, []product{all}, workers) {
				free[slices.Index(free, slices.Min(free))] += p.end - p.first + 32
			}
			if efficiency := float64(rowPieces*tokens) / float64(workers*slices.Max(free)); efficiency < 0.85 {
				t.Errorf("%d workers on %d pieces of rows are %.2f efficient", workers, rowPieces, efficiency)
			}
		}
	}
}
