package cpu

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
)

// A product is shared out by rows of its weights and by ranges of its tokens. Each piece unpacks its weights, so few
// large pieces do the least work, but the last pieces must be small for the workers to finish together. So each piece
// takes a share of the work that is still left, as in guided self-scheduling. No cut changes a result.

// leastPieceTokens repay the unpacking of a piece's weights about three times over.
const leastPieceTokens = 16 * tiles.Tokens

// product is work that may be cut anywhere along its tokens.
type product struct {
	rowPieces, tokens int
	cost              float64 // of one token in one piece of rows, in any unit that the loop's products share
	least, most       int     // tokens in a piece; a most of 0 is no bound
}

// piece is the tokens first to end of a product, for one piece of its rows.
type piece struct{ product, rowPiece, first, end int }

// eachPiece runs products on all workers. Pieces with the same tokens are neighbours, so that they run at the same
// time and fetch those tokens from main memory once.
func (w *workspace) eachPiece(products []product, run func(worker *thread, p piece)) {
	if w.Idle() {
		return
	}
	w.pieces = cut(w.pieces[:0], products, len(w.workers))
	w.each(len(w.pieces), func(worker *thread, index int) { run(worker, w.pieces[index]) })
}

func cut(pieces []piece, products []product, workers int) []piece {
	var left float64
	for _, p := range products {
		left += p.cost * float64(p.rowPieces*p.tokens)
	}
	for index, p := range products {
		for first := 0; first < p.tokens; {
			// After these pieces, each of the other workers still has two such to do.
			share := left / p.cost / float64(p.rowPieces+2*(workers-1))
			count := device.Pieces(max(int(share), p.least), tiles.Tokens) * tiles.Tokens
			if rest := p.tokens - first; rest < count+p.least/2 {
				count = rest
			}
			if p.most > 0 {
				count = min(count, p.most)
			}
			for rowPiece := range p.rowPieces {
				pieces = append(pieces, piece{index, rowPiece, first, first + count})
			}
			first += count
			left -= p.cost * float64(p.rowPieces*count)
		}
	}
	return pieces
}
