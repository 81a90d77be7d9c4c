package main

import "fmt"

func tiles() {
	floatTile()
	for _, group := range []int{32, 16} {
		for _, minimum := range []bool{false, true} {
			integerTile(dotMethod, group, minimum)
			integerTile(matrixMethod, group, minimum)
		}
	}
	pairLines()
	transpose()
	quantize()
	peak("floatPeak", fmla)
	peak("integerPeak", sdot)
	peak("matrixPeak", smmla)
}

// multiplyLines adds the products of up to four lines of weights to sums[token][vector]. Each line meets
// one lane of inputs[token]. With 24 sums and 6 inputs, two registers are left for the weights.
func multiplyLines(
	sums [][]vector, inputs []vector, weights scalar, first, count int, multiplyAdd func(d, n, m vector, lane int),
) {
	for lane := range count {
		for pair := 0; pair < len(sums[0]); pair += 2 {
			scoped(func() {
				for index, weight := range loaded(weights, (first+lane)*lineBytes+16*pair, 2) {
					for token, input := range inputs {
						multiplyAdd(sums[token][pair+index], weight, input, lane)
					}
				}
			})
		}
	}
}

// floatTile writes a tile of 6 tokens by 16 rows. It takes a cache line of each input at a time, then
// what is left in fours and singly; every sum meets the columns in order all the same.
func floatTile() {
	tile("floatTile", "equals floatTile.", 4, func(f *frame, sums [][]vector) {
		weights, inputs := f.weights("codes"), newVectors(tokens)
		for _, columns := range []int{16, 4, 1} {
			label(fmt.Sprintf("columns%d", columns))
			emit("CMP $%d, %s", 4*columns, f.left)
			emit("BLT after%d", columns)
			if columns == 16 {
				f.prefetchUpcoming()
			}
			for first := 0; first < columns; first += 4 {
				for token, input := range f.inputs {
					if columns == 1 {
						emit("FMOVS (%s), F%d", input, inputs[token])
					} else {
						load(input, 4*first, inputs[token])
					}
				}
				multiplyLines(sums, inputs, weights, first, min(columns, 4), fmlaLane)
			}
			advance(4*columns, f.inputs[:]...)
			advance(columns*lineBytes, weights)
			emit("SUB $%d, %s", 4*columns, f.left)
			emit("B columns%d", columns)
			label(fmt.Sprintf("after%d", columns))
		}
	})
}

// method is one way to multiply bytes. Both take each side signed, so the codes carry no bias.
type method struct {
	name, needs string
	multiply    func(f *frame, codes scalar, first, columns int) (products [][]vector)
	add         func(f *frame, sums, products [][]vector, factors []scalar, line int, stored string)
	// finish puts the sums in the order of tokens and rows.
	finish func(sums [][]vector)
}

var dotMethod = method{"integer", "SDOT", multiplyGroup, addGroup, func([][]vector) {}}

// integerTile writes a tile of 6 tokens by 8 rows: 12 registers of float32 sums, and 12 of a group's
// integer products.
func integerTile(m method, group int, minimum bool) {
	name, groups := fmt.Sprintf("%sTile%d", m.name, group), 32/group
	if minimum {
		name += "Minimum"
	}
	tile(name, "equals integerTile for such weights. It needs "+m.needs+".", 2, func(f *frame, sums [][]vector) {
		codes, factors := f.weights("codes"), []scalar{f.weights("scales")}
		if minimum {
			factors = append(factors, f.weights("minimums"))
		}
		countDown("records", f.left, "Record__size", func() {
			f.prefetchUpcoming()
			for part := range groups {
				stored := "Record_sum"
				if groups > 1 {
					stored = fmt.Sprintf("(Record_halfSums+%d)", 4*part)
				}
				scoped(func() {
					products := m.multiply(f, codes, part*group, group)
					m.add(f, sums, products, factors, part, stored)
				})
			}
			advance("Record__size", f.inputs[:]...)
			advance(8*lineBytes, codes)
			advance(groups*lineBytes, factors...)
		})
		m.finish(sums)
	})
}

// multiplyGroup returns the integer products of some of a record's columns, by token and vector.
func multiplyGroup(f *frame, codes scalar, first, columns int) (products [][]vector) {
	for range tokens {
		products = append(products, zeros(f.vectors))
	}
	scoped(func() {
		inputs := newVectors(tokens)
		for column := first; column < first+columns; column += 16 {
			for token, input := range f.inputs {
				emit("FMOVQ (Record_codes+%d)(%s), F%d", column, input, inputs[token])
			}
			multiplyLines(products, inputs, codes, column/4, 4, sdotLane)
		}
	})
	return products
}

// addGroup scales products and adds them to sums. factors points at the weights' scales and, if there are
// any, their minimums over 128, which multiply the record's field stored: -128 times its codes' sum.
func addGroup(f *frame, sums, products [][]vector, factors []scalar, line int, stored string) {
	scales, minimums := loaded(factors[0], line*lineBytes, f.vectors), []vector(nil)
	if len(factors) > 1 {
		minimums = loaded(factors[1], line*lineBytes, f.vectors)
	}
	field := newVector()
	for token, input := range f.inputs {
		for index, product := range products[token] {
			scvtf(product, product)
			fmul(product, product, scales[index])
		}
		if minimums != nil {
			emit("FMOVS %s(%s), F%d", stored, input, field)
			scvtf(field, field)
			for index, product := range products[token] {
				fmlaLane(product, minimums[index], field, 0)
			}
		}
		emit("FMOVS Record_scale(%s), F%d", input, field)
		for index, product := range products[token] {
			fmlaLane(sums[token][index], product, field, 0)
		}
	}
}

// peak writes a loop with enough separate sums to fill four pipelines of up to six cycles each.
func peak(name string, multiplyAdd func(d, n, m vector)) {
	function(name, "(rounds int)", "does 24 independent multiply-adds of registers in each round.")
	operands, sums := zeros(2), zeros(24)
	countDown("round", argument("rounds"), 1, func() {
		for _, sum := range sums {
			multiplyAdd(sum, operands[0], operands[1])
		}
	})
	emit("RET")
}
