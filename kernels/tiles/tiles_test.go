package tiles

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/moeval/moeval/kernels"
)

var (
	byteKinds = []Kind{{Group: 32}, {Group: 32, HasMinimum: true}, {Group: 16}, {Group: 16, HasMinimum: true}}
	// The widest codes that each tile for small codes takes, and the narrowest that none does.
	smallKinds = []Kind{
		{Group: 32, CodeBits: 5}, {Group: 16, CodeBits: 6}, {Group: 32, HasMinimum: true, CodeBits: 4},
		{Group: 32, HasMinimum: true, CodeBits: 5}, {Group: 16, HasMinimum: true, CodeBits: 5},
		{Group: 32, CodeBits: 6}, {Group: 16, CodeBits: 7}, {Group: 16, HasMinimum: true, CodeBits: 6},
	}
	kinds = slices.Concat([]Kind{{}, {Short: true}}, byteKinds, smallKinds)
)

// codeRange is the least and the greatest code of a kind.
func codeRange(kind Kind) (least, most int) {
	switch {
	case kind.CodeBits == 0:
		return -128, 127
	case kind.HasMinimum:
		return 0, 1<<kind.CodeBits - 1
	}
	return -1 << (kind.CodeBits - 1), 1<<(kind.CodeBits-1) - 1
}

func normals(random *rand.Rand, count int) []float32 {
	values := make([]float32, count)
	for index := range values {
		values[index] = float32(random.NormFloat64())
	}
	return values
}

// randomPanel packs random weights, with codes over their whole range, and returns their values.
func randomPanel(random *rand.Rand, kind Kind, rows, columns int) (*Panel, [][]float64) {
	var panel Panel
	var band Band
	panel.Reset(kind, rows, columns)
	band.Reset(kind, columns)
	weights := make([][]float64, rows)
	for row := range weights {
		if kind.Integer() {
			integers := band.Integers(row % StripRows)
			copy(integers.Scales, normals(random, len(integers.Scales)))
			copy(integers.Minimums, normals(random, len(integers.Minimums)))
			for column := range columns {
				least, most := codeRange(kind)
				code := int8([]int{least + random.IntN(most-least+1), least, most}[row%3])
				integers.Codes[column] = code
				weight := float64(code) * float64(integers.Scales[column/kind.Group])
				if kind.HasMinimum {
					weight -= float64(integers.Minimums[column/kind.Group])
				}
				weights[row] = append(weights[row], weight)
			}
		} else {
			copy(band.Floats(row%StripRows), normals(random, columns))
			values := slices.Clone(band.Floats(row % StripRows))
			if kind.Short {
				values = rounded(floatWeightLimits, values)
			}
			for _, weight := range values {
				weights[row] = append(weights[row], float64(weight))
			}
		}
		if row%StripRows == StripRows-1 || row == rows-1 {
			panel.Pack(row/StripRows*StripRows, &band)
		}
	}
	return &panel, weights
}

// randomInput returns activations whose floats are exactly what an integer panel will see.
func randomInput(random *rand.Rand, kind Kind, rows, columns int) Input {
	input := Input{Floats: normals(random, rows*columns), Stride: columns}
	for column := range columns {
		input.Floats[column] = -1 // every code is -127: the worst case for 16-bit sums
	}
	if kind.Short {
		input.Shorts = make([]Short, rows*Shorts(columns))
		for row := range rows {
			values := input.Floats[row*columns:][:columns]
			RoundToShorts(input.From(row).Shorts, values)
			copy(values, rounded(activationLimits, values))
		}
	}
	if kind.Integer() {
		input.Records = make([]Record, rows*columns/RecordValues)
		Quantize(input.Records, input.Floats)
		for index := range input.Floats {
			record := &input.Records[index/RecordValues]
			input.Floats[index] = record.scale * float32(record.codes[index%RecordValues])
		}
	}
	return input
}

func TestMultiplyEqualsPlainSums(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		random := rand.New(rand.NewPCG(1, 2))
		for trial := range 4 * len(kinds) {
			kind := kinds[trial%len(kinds)]
			rows, count, columns := 1+random.IntN(200), 1+random.IntN(14), 1+random.IntN(1100)
			if kind.Integer() {
				columns = 32 * (1 + random.IntN(70))
			}
			panel, weights := randomPanel(random, kind, rows, columns)
			const margin = 70
			product := Product{
				Count: count, Input: randomInput(random, kind, count, columns), Stride: rows + margin,
				Output: normals(random, (count+1)*(rows+margin)), Factors: normals(random, count),
				Accumulate: trial/len(kinds)%2 == 0,
			}
			for token, row := range random.Perm(count) {
				product.InputRows = append(product.InputRows, int32(row))
				product.OutputRows = append(product.OutputRows, int32(count-1-token))
			}
			before := slices.Clone(product.Output)
			panel.Multiply(&product)

			for index, got := range product.Output {
				token, row := count-1-index/product.Stride, index%product.Stride
				if token < 0 || row >= rows {
					if got != before[index] {
						t.Fatalf("%v %v: wrote outside the output at %d", tier, kind, index)
					}
					continue
				}
				var want, size float64
				for column, weight := range weights[row] {
					term := weight * float64(
						product.Input.Floats[int(product.InputRows[token])*columns+column]) * float64(
						product.Factors[token])
					want, size = want+term, size+math.Abs(term)
				}
				if product.Accumulate {
					want, size = want+float64(before[index]), size+math.Abs(float64(before[index]))
				}
				if !(math.Abs(float64(got)-want) <= 1e-6*size) {
					t.Fatalf("%v %v [%d, %d]: token %d row %d is %g, want %g",
						tier, kind, rows, columns, token, row, got, want)
				}
			}
		}
	})
}

func TestTokensMayAddToOneOutput(t *testing.T) {
	const rows, columns = RowStep + 5, 8
	random := rand.New(rand.NewPCG(1, 2))
	panel, weights := randomPanel(random, Kind{}, rows, columns)
	input, output := randomInput(random, Kind{}, 2, columns), make([]float32, rows)
	panel.Multiply(&Product{
		Count: 2, Input: input, Output: output, Stride: rows, OutputRows: []int32{0, 0}, Accumulate: true,
	})
	for row, got := range output {
		var want float64
		for index, value := range input.Floats[:2*columns] {
			want += float64(value) * weights[row][index%columns]
		}
		if math.Abs(float64(got)-want) > 1e-4 {
			t.Errorf("row %d: got %v, want %v", row, got, want)
		}
	}
}

func TestOutputDoesNotDependOnTheBatchOrRegion(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		for _, kind := range kinds {
			const rows, columns, count = 200, 2112, 13
			random := rand.New(rand.NewPCG(3, 4))
			panel, _ := randomPanel(random, kind, rows, columns)
			input := randomInput(random, kind, count, columns)
			together, alone := make([]float32, count*rows), make([]float32, count*rows)
			panel.Cold = true
			panel.Multiply(&Product{Count: count, Input: input, Output: together, Stride: rows})
			panel.Cold = false
			for token := range count {
				for first := 0; first < rows; first += RowStep {
					region := Region{FirstRow: first, Rows: min(RowStep, rows-first), Columns: columns}
					panel.MultiplyRegion(&Product{Count: 1, Input: input.From(token), Output: alone[token*rows+first:]},
						region)
				}
			}
			if !slices.Equal(together, alone) {
				t.Errorf("%v %v: outputs differ", tier, kind)
			}
		}
	})
}

func TestNibblesGiveTheSameBitsAsBytes(t *testing.T) {
	nibbles := NewNibbles([16]int8{-128, -104, -83, -65, -49, -35, -22, -10, 0, 13, 25, 38, 53, 69, 89, 127})
	kernels.Each(func(tier kernels.Tier) {
		for _, kind := range byteKinds {
			const rows, columns = 80, 2112
			random, narrow := rand.New(rand.NewPCG(7, 8)), kind
			narrow.Nibbles = nibbles
			var panels [2]Panel
			var band Band
			panels[0].Reset(kind, rows, columns)
			panels[1].Reset(narrow, rows, columns)
			band.Reset(kind, columns)
			for first := 0; first < rows; first += StripRows {
				for row := range StripRows {
					integers := band.Integers(row)
					copy(integers.Scales, normals(random, len(integers.Scales)))
					copy(integers.Minimums, normals(random, len(integers.Minimums)))
					for column := range integers.Codes {
						integers.Codes[column] = nibbles.values[random.IntN(16)]
					}
				}
				panels[0].Pack(first, &band)
				if !band.Narrow(nibbles, StripRows) {
					t.Fatal("codes among the sixteen were refused")
				}
				panels[1].Pack(first, &band)
			}
			for _, count := range []int{1, 5, 8} {
				input, outputs := randomInput(random, kind, count, columns), [2][]float32{}
				panels[1].Cold = count > 5
				for index := range panels {
					outputs[index] = make([]float32, count*rows)
					panels[index].Multiply(&Product{Count: count, Input: input, Output: outputs[index], Stride: rows})
				}
				if !slices.Equal(outputs[0], outputs[1]) {
					t.Errorf("%v %v: the outputs for %d tokens differ", tier, kind, count)
				}
			}
			clear(band.Integers(0).Codes)
			band.Integers(0).Codes[columns-1] = 1
			if band.Narrow(nibbles, 1) {
				t.Error("a code outside the sixteen was accepted")
			}
		}
	})
}

func TestOutliersRecoverWhatRoundingLost(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		for _, kind := range kinds[2:] {
			const rows, columns, count, perRow = 70, 2240, 9, 2240 / RecordValues
			random := rand.New(rand.NewPCG(9, 10))
			panel, weights := randomPanel(random, kind, rows, columns)
			input := Input{
				Floats: normals(random, count*columns), Records: make([]Record, count*perRow), Stride: columns,
			}
			input.Outliers, input.OutlierCounts = make([]Outliers, count), make([]int32, count)
			for token := range count {
				values, records := input.Floats[token*columns:][:columns], input.Records[token*perRow:][:perRow]
				for range token % 5 { // in both blocks of columns
					values[columns-1-random.IntN(500)] = 300
				}
				if token == 4 {
					values[0] = 40 // a fifth outlier, which gives way to the larger ones
				}
				Quantize(records, values)
				input.OutlierCounts[token] = input.Outliers[token].Find(records, values)
			}
			together, alone := make([]float32, count*rows), make([]float32, count*rows)
			panel.Multiply(&Product{Count: count, Input: input, Output: together, Stride: rows})
			for token := range count {
				panel.Multiply(&Product{Count: 1, Input: input.From(token), Output: alone[token*rows:]})
				var squaredError, squaredWeights float64
				for row := 0; row < rows; row += 3 { // the rows with random codes
					var want float64
					for column, weight := range weights[row] {
						want += weight * float64(input.Floats[token*columns+column])
						squaredWeights += weight * weight
					}
					squaredError += math.Pow(float64(together[token*rows+row])-want, 2)
				}
				// Rounding errs by a step/√12 for each value: 0.005 for normal values, 0.012 with the fifth
				// outlier, and 0.08 if even one record holding 300 were left as it is.
				if perValue := math.Sqrt(squaredError / squaredWeights); !(perValue < 0.025) {
					t.Errorf("%v %v: token %d errs by %g for each value", tier, kind, token, perValue)
				}
			}
			if !slices.Equal(together, alone) || input.OutlierCounts[0] != 0 {
				t.Errorf("%v %v: outputs depend on the batch, or normal values have outliers", tier, kind)
			}
		}
	})
}

func TestQuantize(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		values := normals(rand.New(rand.NewPCG(5, 6)), 64*RecordValues)
		clear(values[:2*RecordValues])
		copy(values[RecordValues:], []float32{254, -127, 5, 0.9})
		for index := range RecordValues {
			values[2*RecordValues+index] = 3000 // their sum overflows float16
		}
		got, twin := make([]Record, 64), make([]Record, 64)
		Quantize(got, values)
		quantize(twin, values)
		byHand := Record{codes: [32]int8{127, -64, 2, 0}, scale: 2, sum: -128 * 65, halfSums: [2]int32{-128 * 65, 0}}
		byHand.laneSums[0] = [2]int16{-32 * 63, -32 * 2}
		if tier.IsArm() { // whose tiles do not read them
			byHand.laneSums = [2][2]int16{}
			for index := range twin {
				twin[index].laneSums = byHand.laneSums
			}
		}
		if !slices.Equal(got, twin) || got[0] != (Record{}) || got[1] != byHand || got[2].sum != -128*32*127 {
			t.Errorf("%v: records are %v", tier, got[:3])
		}
		for position := range RecordValues {
			for _, bad := range []float64{math.NaN(), math.Inf(-1)} {
				block := slices.Clone(values[5*RecordValues:][:RecordValues])
				block[position] = float32(bad)
				Quantize(got[:1], block)
				if got[0].scale-got[0].scale == 0 {
					t.Fatalf("%v: %v at %d gave the finite scale %g", tier, bad, position, got[0].scale)
				}
			}
		}
	})
}

func TestLayoutsMatchTheGenerator(t *testing.T) {
	var call task
	got := []uintptr{
		unsafe.Sizeof(Record{}), unsafe.Offsetof(call.factors), unsafe.Offsetof(call.codes),
		unsafe.Offsetof(call.accumulate),
	}
	if want := []uintptr{RecordBytes, 144, 168, 224}; !slices.Equal(got, want) {
		t.Errorf("sizes and offsets are %v, want %v", got, want)
	}
}

func BenchmarkMultiply(b *testing.B) {
	kernels.Each(func(tier kernels.Tier) {
		for _, kind := range kinds {
			name := fmt.Sprintf("%v/group=%d,minimum=%v,bits=%d", tier, kind.Group, kind.HasMinimum, kind.CodeBits)
			if kind.Short {
				name = fmt.Sprintf("%v/short", tier)
			}
			b.Run(name, func(b *testing.B) {
				const rows, columns, count = 128, 2048, 510
				random := rand.New(rand.NewPCG(7, 8))
				panel, _ := randomPanel(random, kind, rows, columns)
				product := Product{
					Count: count, Input: randomInput(random, kind, count, columns), Output: make([]float32, count*rows),
					Stride: rows,
				}
				for b.Loop() {
					panel.Multiply(&product)
				}
				b.ReportMetric(2*rows*columns*count*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GOP/s")
			})
		}
	})
}
