package main

// matrixMethod multiplies with I8MM, whose instruction takes two tokens by two rows by eight columns. Until finish,
// the register [2p+z][q] therefore holds the tokens 2p and 2p+1 at the rows 4q+2z and 4q+2z+1.
var matrixMethod = method{"matrix", "I8MM", multiplySquares, addSquares, finishSquares}

// pairLines writes the routine that gives a strip's codes the order that multiplySquares reads: in each two lines,
// the first gets eight columns of the rows 0 and 1 of every four, and the second those of the rows 2 and 3.
func pairLines() {
	function("pairLines", "(strip *uint32, lines int)", "interleaves a positive, even number of lines in pairs.")
	strip := argument("strip")
	countDown("pairs", argument("lines"), 2, func() {
		both, paired := loaded(strip, 0, 8), newVectors(8)
		for quad := range 4 {
			zip1(paired[quad], both[quad], both[4+quad])
			zip2(paired[4+quad], both[quad], both[4+quad])
		}
		store(strip, 0, paired...)
		advance(2*lineBytes, strip)
	})
	emit("RET")
}

func multiplySquares(f *frame, codes scalar, first, columns int) (products [][]vector) {
	for range tokens {
		products = append(products, zeros(f.vectors))
	}
	scoped(func() {
		inputs := newVectors(tokens) // [2p+h] has the half h of sixteen columns, for both tokens of a pair
		for column := first; column < first+columns; column += 16 {
			for even := 0; even < tokens; even += 2 {
				scoped(func() {
					own := newVector()
					emit("FMOVQ (Record_codes+%d)(%s), F%d", column, f.inputs[even], own)
					emit("FMOVQ (Record_codes+%d)(%s), F%d", column, f.inputs[even+1], inputs[even+1])
					for half, join := range trnDouble {
						join(inputs[even+half], own, inputs[even+1])
					}
				})
			}
			for line := range 4 {
				scoped(func() {
					for quad, weight := range loaded(codes, (column/4+line)*lineBytes, f.vectors) {
						for even := 0; even < tokens; even += 2 {
							smmla(products[even+line%2][quad], inputs[even+line/2], weight)
						}
					}
				})
			}
		}
	})
	return products
}

// addSquares does addGroup's arithmetic.
func addSquares(f *frame, sums, products [][]vector, factors []scalar, line int, stored string) {
	// eachSquare calls apply for the registers of a pair of tokens.
	eachSquare := func(apply func(z, quad int)) {
		for z := range 2 {
			for quad := range f.vectors {
				apply(z, quad)
			}
		}
	}
	// rowFactors loads a line of them, and returns [z][quad] with each two rows' twice over.
	rowFactors := func(source scalar) (spread [2][]vector) {
		spread = [2][]vector{newVectors(f.vectors), loaded(source, line*lineBytes, f.vectors)}
		eachSquare(func(z, quad int) { trnDouble[z](spread[z][quad], spread[1][quad], spread[1][quad]) })
		return spread
	}
	// tokenFactors returns a field of two tokens' records, each twice.
	tokenFactors := func(even int, field string) vector {
		both := newVectors(2)
		for index, register := range both {
			emit("FMOVS %s(%s), F%d", field, f.inputs[even+index], register)
		}
		zip1(both[0], both[0], both[1])
		zip1(both[0], both[0], both[0])
		return both[0]
	}
	scoped(func() {
		scales := rowFactors(factors[0])
		for even := 0; even < tokens; even += 2 {
			eachSquare(func(z, quad int) {
				product := products[even+z][quad]
				scvtf(product, product)
				fmul(product, product, scales[z][quad])
			})
		}
	})
	var minimums [2][]vector
	if len(factors) > 1 {
		minimums = rowFactors(factors[1])
	}
	for even := 0; even < tokens; even += 2 {
		scoped(func() {
			if len(factors) > 1 {
				sum := tokenFactors(even, stored)
				scvtf(sum, sum)
				eachSquare(func(z, quad int) { fmla(products[even+z][quad], minimums[z][quad], sum) })
			}
			scale := tokenFactors(even, "Record_scale")
			eachSquare(func(z, quad int) { fmla(sums[even+z][quad], products[even+z][quad], scale) })
		})
	}
}

func finishSquares(sums [][]vector) {
	spare := newVector()
	for even := 0; even < tokens; even += 2 {
		for quad, front := range sums[even] {
			back := sums[even+1][quad]
			trnDouble[0](spare, front, back)
			trnDouble[1](back, front, back)
			and(front, spare, spare) // a move
		}
	}
}
