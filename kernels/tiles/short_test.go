package tiles

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/moeval/moeval/kernels"
)

// rounded returns what the tiles see of values.
func rounded(limits shortLimits, values []float32) []float32 {
	shorts, seen := make([]Short, Shorts(len(values))), make([]float32, len(values))
	limits.round(shorts, values)
	for index := range seen {
		short := &shorts[index/ShortValues]
		seen[index] = short.scale * float32(short.codes[index%ShortValues])
	}
	return seen
}

// hardRows are those that come nearest to the limits of the codes and of their sums: some values of equal size
// among zeros, at sizes whose squares leave float32's range.
func hardRows(random *rand.Rand) (rows [][]float32) {
	for count := 1; count <= ShortValues; count++ {
		for _, size := range []float32{1, -1, 1e-24, 1e22, 1 + random.Float32()} {
			rows = append(rows, append(slices.Repeat([]float32{size}, count), make([]float32, ShortValues-count)...))
		}
	}
	return rows
}

func TestShortsCannotOverflow(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		random := rand.New(rand.NewPCG(1, 2))
		extremes := func(limits shortLimits) (largest, norm float64) {
			for _, row := range append(hardRows(random), normals(random, ShortValues)) {
				var short [1]Short
				limits.round(short[:], row)
				var squares float64
				for _, code := range short[0].codes {
					largest = max(largest, math.Abs(float64(code)))
					squares += float64(code) * float64(code)
				}
				norm = max(norm, math.Sqrt(squares))
			}
			return largest, norm
		}
		largest, norm := extremes(activationLimits)
		for _, limits := range []shortLimits{weightLimits, floatWeightLimits} {
			ownLargest, ownNorm := extremes(limits)
			if largest+ownLargest > math.MaxInt16 || norm*ownNorm > math.MaxInt32 {
				t.Errorf("%v: codes sum to %g, and products to %g", tier, largest+ownLargest, norm*ownNorm)
			}
		}
	})
}

func TestShortTilesAreRightAtTheLimits(t *testing.T) {
	eachShortTile(func(tier kernels.Tier) {
		rows := slices.DeleteFunc(hardRows(rand.New(rand.NewPCG(3, 4))), func(row []float32) bool { return row[0] > 2 })
		var panel Panel
		var band Band
		panel.Reset(Kind{Short: true}, len(rows), ShortValues)
		band.Reset(Kind{Group: 32}, ShortValues)
		input := Input{Shorts: make([]Short, len(rows)), Stride: ShortValues}
		for index, row := range rows {
			RoundToShorts(input.Shorts[index:], row)
			copy(band.Floats(index%StripRows), row)
			panel.Pack(index/StripRows*StripRows, &band)
		}
		output := make([]float32, len(rows)*len(rows))
		panel.Multiply(&Product{Count: len(rows), Input: input, Output: output, Stride: len(rows)})
		for index, got := range output {
			var want float64
			for column, value := range rows[index/len(rows)] {
				want += float64(value) * float64(rows[index%len(rows)][column])
			}
			if !(math.Abs(float64(got)-want) <= 2e-4*math.Abs(want)+1e-40) {
				t.Fatalf("%v: row %d by row %d is %g, want %g", tier, index/len(rows), index%len(rows), got, want)
			}
		}
	})
}

func TestShortsLoseLittle(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		values := normals(rand.New(rand.NewPCG(5, 6)), 100*ShortValues+7)
		brainFloats := make([]float32, len(values))
		for index, value := range values {
			brainFloats[index] = math.Float32frombits(math.Float32bits(value) &^ 0xffff)
		}
		// A step of 1 has a squared error of 1/12, beside a mean square of norm²/64 if the largest code allows.
		for _, c := range []struct {
			limits shortLimits
			values []float32
			most   float64
		}{{activationLimits, values, 2e-9}, {weightLimits, values, 5.5e-9}, {floatWeightLimits, brainFloats, 5e-10}} {
			var lost, squares float64
			for index, seen := range rounded(c.limits, c.values) {
				value := float64(c.values[index])
				lost += (float64(seen) - value) * (float64(seen) - value)
				squares += value * value
			}
			if !(lost/squares <= c.most) {
				t.Errorf("%v %v: the squared error is %g of the square", tier, c.limits, lost/squares)
			}
		}
	})
}

func TestShortsKeepAFault(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		for _, limits := range []shortLimits{activationLimits, weightLimits, floatWeightLimits} {
			for position := range ShortValues {
				for _, bad := range []float64{math.NaN(), math.Inf(-1), math.Inf(1)} {
					values := slices.Repeat([]float32{1}, ShortValues)
					values[position] = float32(bad)
					if seen := rounded(limits, values); !math.IsNaN(float64(seen[0])) {
						t.Fatalf("%v: %v at %d gave %v", tier, bad, position, seen[0])
					}
				}
			}
			if seen := rounded(limits, make([]float32, ShortValues)); slices.Max(seen) != 0 || slices.Min(seen) != 0 {
				t.Errorf("%v: zeros gave %v", tier, seen)
			}
		}
	})
}

func BenchmarkPackShorts(b *testing.B) {
	kernels.Each(func(tier kernels.Tier) {
		b.Run(tier.String(), func(b *testing.B) {
			const columns = 2048
			var panel Panel
			var band Band
			panel.Reset(Kind{Short: true}, StripRows, columns)
			band.Reset(Kind{}, columns)
			for row := range StripRows {
				copy(band.Floats(row), normals(rand.New(rand.NewPCG(7, 8)), columns))
			}
			for b.Loop() {
				panel.Pack(0, &band)
			}
			b.ReportMetric(StripRows*columns*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "weights/ns")
		})
	})
}

// The integers are the same however they are multiplied, so the processor's maker changes no figure.
func TestShortTilesGiveTheSameBits(t *testing.T) {
	outputs := map[kernels.Tier][]float32{}
	eachShortTile(func(tier kernels.Tier) {
		const rows, columns, count = 70, 2200, 8
		random, kind := rand.New(rand.NewPCG(9, 10)), Kind{Short: true}
		panel, _ := randomPanel(random, kind, rows, columns)
		output := make([]float32, count*rows)
		panel.Multiply(&Product{
			Count: count, Input: randomInput(random, kind, count, columns), Output: output, Stride: rows,
		})
		if earlier, seen := outputs[tier]; seen && !slices.Equal(earlier, output) {
			t.Errorf("%v: the outputs differ", tier)
		}
		outputs[tier] = output
	})
}
