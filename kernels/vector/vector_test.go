package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/moeval/moeval/kernels"
)

// trial is random operands of one length, each followed by a sentinel.
type trial struct {
	*testing.T
	a, b, c, d []float32
}

const sentinel = 12345

func eachTrial(t *testing.T, check func(trial)) {
	kernels.Each(func(tier kernels.Tier) {
		t.Run(tier.String(), func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			for _, length := range []int{1, 15, 16, 17, 48, 100, 1000} {
				var operands [4][]float32
				for index := range operands {
					for range length {
						operands[index] = append(operands[index], float32(8*random.NormFloat64()))
					}
					operands[index] = append(operands[index], sentinel)[:length]
				}
				check(trial{t, operands[0], operands[1], operands[2], operands[3]})
				for _, operand := range operands {
					if operand[:length+1][length] != sentinel {
						t.Fatalf("wrote past %d values", length)
					}
				}
			}
		})
	})
}

func (t trial) near(name string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Fatalf("%s of %d values is %g, want %g", name, len(t.a), got, want)
	}
}

func wider(values []float32) (wide []float64) {
	for _, value := range values {
		wide = append(wide, float64(value))
	}
	return wide
}

func TestLinearFunctions(t *testing.T) {
	eachTrial(t, func(t trial) {
		a, b, c, d := wider(t.a), wider(t.b), wider(t.c), wider(t.d)
		var ab, aa, bb float64
		for i := range a {
			ab, aa, bb = ab+a[i]*b[i], aa+a[i]*a[i], bb+b[i]*b[i]
		}
		xy, xx, yy := Products(t.a, t.b)
		t.near("products", math.Abs(xy-ab)+math.Abs(xx-aa)+math.Abs(yy-bb), 0, 1e-9)
		t.near("sum of squares", SumSquares(t.a), aa, 1e-9)
		t.near("largest", float64(Largest(t.a)), slices.Max(a), 0)

		normed := make([]float32, len(a))
		RMSNorm(normed, t.a, t.b, 0.5)
		Rotate(t.a, t.b, t.c, t.d)
		AddScaled(t.c, t.d, 0.25)
		Scale(t.d, -2)
		for i := range a {
			t.near("norm", float64(normed[i]), a[i]*b[i]/math.Sqrt(aa/float64(len(a))+0.5), 2e-5)
			t.near("rotated x", float64(t.a[i]), a[i]*c[i]-b[i]*d[i], 1e-4)
			t.near("rotated y", float64(t.b[i]), b[i]*c[i]+a[i]*d[i], 1e-4)
			t.near("scaled sum", float64(t.c[i]), c[i]+d[i]/4, 4e-6)
			t.near("scaled", float64(t.d[i]), -2*d[i], 0)
		}
	})
}

func TestExponentials(t *testing.T) {
	eachTrial(t, func(t trial) {
		t.a[0], t.c[0], t.c[len(t.c)/2] = -2000, 200, -200
		a, b, c, d := wider(t.a), wider(t.b), wider(t.c), wider(t.d)
		aShift, bShift := slices.Max(a), slices.Max(b)
		var aSum, bSum, weighted float64
		for i := range a {
			aSum += math.Exp(a[i] - aShift)
			bSum += math.Exp(b[i] - bShift)
			weighted += math.Exp(a[i]-aShift) * (a[i] - b[i])
		}
		x, y, w := Divergence(t.a, t.b, aShift, bShift)
		t.near("divergence", math.Abs(x/aSum-1)+math.Abs(y/bSum-1)+math.Abs(w/weighted-1), 0, 1e-12)

		sum, wantSum := Exponentiate(t.a, 0, 0.5), 0.0
		GateSiLU(t.c, t.d)
		for i := range a {
			want := math.Exp(a[i] / 2)
			wantSum += want
			t.near("exp", float64(t.a[i]), want, 2e-7*want+1e-37)
			want = c[i] / (1 + math.Exp(-c[i])) * d[i]
			t.near("SiLU", float64(t.c[i]), want, 4e-7*math.Abs(want)+1e-30)
		}
		t.near("sum of exp", float64(sum), wantSum, 2e-6*wantSum)
	})
}

func TestActivations(t *testing.T) {
	eachTrial(t, func(t trial) {
		t.a[0], t.b[0], t.b[len(t.b)/2], t.b[len(t.b)/3] = 500, 1e-6, -5000, 5000
		a, b, c, d := wider(t.a), wider(t.b), wider(t.c), wider(t.d)
		sums := slices.Clone(t.c)
		MultiplyAdd(sums, t.d, t.d)
		Sigmoid(t.a, -0.5)
		SoftClip(t.b, 4)
		Clamp(t.c, -3, 7)
		SiLU(t.d)
		for i := range a {
			t.near("multiply-add", float64(sums[i]), c[i]+d[i]*d[i], 2e-4)
			want := 1 / (1 + math.Exp(a[i]/2))
			t.near("sigmoid", float64(t.a[i]), want, 4e-7*want+1e-37)
			want = 4 * math.Tanh(b[i]/4)
			t.near("soft clip", float64(t.b[i]), want, 5e-7*math.Abs(want))
			t.near("clamp", float64(t.c[i]), min(max(c[i], -3), 7), 0)
			want = d[i] / (1 + math.Exp(-d[i]))
			t.near("SiLU", float64(t.d[i]), want, 4e-7*math.Abs(want))
		}
	})
}

func TestDeltaStep(t *testing.T) {
	eachTrial(t, func(t trial) {
		var lanes DeltaLanes
		state := make([]float32, len(t.a)*DeltaWidth)
		for index := range state {
			state[index], lanes.Correction[index%DeltaWidth] = float32(index%23-11), float32(index%DeltaWidth-30)/8
		}
		before := wider(state)
		DeltaStep(state, t.a, t.b, t.c, t.d, &lanes)
		for lane := range DeltaWidth {
			var output, recalled, size float64
			for row := range t.a {
				want := before[row*DeltaWidth+lane]*float64(t.a[row]) +
					float64(t.b[row])*float64(lanes.Correction[lane])
				t.near("state", float64(state[row*DeltaWidth+lane]), want, 1e-4)
				output, recalled, size = output+want*float64(t.c[row]), recalled+want*float64(t.d[row]), size+1000
			}
			t.near("output", float64(lanes.Output[lane]), output, 1e-6*size)
			t.near("recalled", float64(lanes.Recalled[lane]), recalled, 1e-6*size)
		}
	})
}

func TestNaNIsNeverLost(t *testing.T) {
	eachTrial(t, func(t trial) {
		for position := range min(len(t.a), 20) {
			bad := slices.Clone(t.a)
			bad[position] = float32(math.NaN())
			_, _, inRef := Divergence(bad, t.b, 100, 100)
			_, _, inCoder := Divergence(t.b, bad, 100, 100)
			gates := slices.Clone(bad)
			GateSiLU(gates, t.b)
			Clamp(gates, -1, 1)
			Sigmoid(gates, 1)
			SoftClip(gates, 4)
			for index, value := range []float64{inRef, inCoder, SumSquares(bad), float64(gates[position]),
				float64(Exponentiate(bad, 100, 1))} {
				if !math.IsNaN(value) {
					t.Fatalf("function %d turned a NaN at %d into %g", index, position, value)
				}
			}
		}
	})
}
