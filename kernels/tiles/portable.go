package tiles

import "unsafe"

// portableTile is the twin of every assembly tile.
func portableTile(t *task, kind Kind) {
	for first := 0; first < t.rows; first += StripRows {
		distance := first / StripRows * t.stripBytes
		for token := range t.tokens {
			var sums [StripRows]float32
			switch {
			case kind.Integer():
				integerTile(&sums, t, kind, token, distance)
			case kind.Short:
				shortTile(&sums, t, token, distance)
			default:
				floatTile(&sums, t, token, distance)
			}
			output := unsafe.Slice((*float32)(t.outputs[token]), t.rows)[first:][:StripRows]
			for row, sum := range sums {
				sum *= t.factors[token]
				if t.accumulate != 0 {
					sum += output[row]
				}
				output[row] = sum
			}
		}
	}
}

// lines views count lines of a strip, each with one word of every row.
func lines[Word any](first unsafe.Pointer, distance, count int) [][StripRows]Word {
	return unsafe.Slice((*[StripRows]Word)(unsafe.Add(first, distance)), count)
}

func floatTile(sums *[StripRows]float32, t *task, token, distance int) {
	input := unsafe.Slice((*float32)(t.inputs[token]), t.inputBytes/4)
	weights := lines[float32](t.codes, distance, len(input))
	// Eight sums at a time are as many as the compiler keeps in registers.
	for row := 0; row < StripRows; row += 8 {
		var a, b, c, d, e, f, g, h float32
		for column, value := range input {
			w := (*[8]float32)(weights[column][row:])
			a, b, c, d = a+value*w[0], b+value*w[1], c+value*w[2], d+value*w[3]
			e, f, g, h = e+value*w[4], f+value*w[5], g+value*w[6], h+value*w[7]
		}
		*(*[8]float32)(sums[row:]) = [8]float32{a, b, c, d, e, f, g, h}
	}
}

func shortTile(sums *[StripRows]float32, t *task, token, distance int) {
	shorts := unsafe.Slice((*Short)(t.inputs[token]), t.inputBytes/ShortBytes)
	codes := lines[[2]int16](t.codes, distance, len(shorts)*shortWords)
	scales := lines[float32](t.codes, distance, len(shorts)*shortWords)
	for index := range shorts {
		var products [StripRows]int32
		for word := range ShortValues / 2 {
			a, b := int32(shorts[index].codes[2*word]), int32(shorts[index].codes[2*word+1])
			for row, w := range &codes[index*shortWords+word] {
				products[row] += a*int32(w[0]) + b*int32(w[1])
			}
		}
		for row, scale := range &scales[index*shortWords+ShortValues/2] {
			sums[row] += float32(products[row]) * scale * shorts[index].scale
		}
	}
}

func integerTile(sums *[StripRows]float32, t *task, kind Kind, token, distance int) {
	records := unsafe.Slice((*Record)(t.inputs[token]), t.inputBytes/RecordBytes)
	parts := RecordValues / kind.Group
	groups := len(records) * parts
	codeLines, _ := kind.words(groups * kind.Group)
	codes, scales := lines[[4]int8](t.codes, distance, codeLines), lines[float32](t.scales, distance, groups)
	for group := range groups {
		record, part := &records[group/parts], group%parts
		var products [StripRows]int32
		for word := range kind.Group / 4 {
			x := record.codes[part*kind.Group+4*word:][:4]
			a, b, c, d := int32(x[0]), int32(x[1]), int32(x[2]), int32(x[3])
			var line *[StripRows][4]int8
			at := group*kind.Group/4 + word
			if kind.Nibbles == nil {
				line = &codes[at]
			} else {
				widened := kind.Nibbles.widen(&codes[at/2], at%2)
				line = &widened
			}
			for row := range line {
				w := &line[row]
				products[row] += a*int32(w[0]) + b*int32(w[1]) + c*int32(w[2]) + d*int32(w[3])
			}
		}
		stored := record.sum
		if parts > 1 {
			stored = record.halfSums[part]
		}
		for row, product := range products {
			value := float32(product) * scales[group][row]
			if kind.HasMinimum {
				value += float32(stored) * lines[float32](t.minimums, distance, groups)[group][row]
			}
			sums[row] += value * record.scale
		}
	}
}
