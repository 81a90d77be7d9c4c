package formats

import (
	"math"
	"slices"
	"testing"
)

func inOracle(f *Format) bool { return f != F32 && !isIK(f) }

func TestDecodeMatchesOracle(t *testing.T) {
	eachCase(t, inOracle, func(t *testing.T, f *Format) {
		sameFloats(t, "weights", decoded(f, fixture(t, f.Name+"/blocks")), floatsOf(fixture(t, f.Name+"/decoded")))
	})
}

// Random bytes reach what a quantiser never writes: negative, subnormal and infinite scales, unused
// codes, and every grid entry.
func TestDecodeMatchesGGMLOnRandomBytes(t *testing.T) {
	eachCase(t, inOracle, func(t *testing.T, f *Format) {
		values := decoded(f, noise(f.Name, f.Bytes(1<<19)))
		data := make([]byte, 4*len(values))
		for i, value := range values {
			store32(data[4*i:], canonical(value))
		}
		if got, want := digest(data), string(fixture(t, f.Name+"/noise.sha256")); got != want {
			t.Errorf("digest %s, ggml's is %s", got, want)
		}
	})
}

func TestUnpackMatchesOracle(t *testing.T) {
	eachCase(t, func(f *Format) bool { return isInteger(f) && inOracle(f) }, func(t *testing.T, f *Format) {
		want := floatsOf(fixture(t, f.Name+"/decoded"))
		integers := integersFor(f, len(want))
		f.Unpack(integers, fixture(t, f.Name+"/blocks"))
		got := make([]float32, len(want))
		for i, code := range integers.Codes {
			got[i] = float32(integers.Scales[i/f.Group]*float32(code)) - integers.Minimums[i/f.Group]
		}
		sameFloats(t, "weights", got, want)
	})
}

func TestEncodeMatchesGGML(t *testing.T) {
	edges, sweep := floatsOf(fixture(t, "edges")), sweep()
	eachCase(t, roundsWeights, func(t *testing.T, f *Format) {
		sameBytes(t, f, encoded(f, edges), fixture(t, f.Name+"/edges"))
		if got, want := digest(encoded(f, sweep)), string(fixture(t, f.Name+"/sweep.sha256")); got != want {
			t.Errorf("digest %s, ggml's is %s", got, want)
		}
	})
}

func TestEncodeKeepsFaultsVisible(t *testing.T) {
	faults := []uint32{0x7fc00000, 0xffc00000, 0x7f800001, 0x7fffffff, 0x7f800000, 0xff800000}
	eachCase(t, (*Format).CanEncode, func(t *testing.T, f *Format) {
		stride := 1
		if f.plain != nil {
			stride = f.BlockWeights/2 - 1 // A search is slow.
		}
		for _, background := range []float32{0, 0.75} {
			for _, fault := range faults {
				for at := 0; at < 3*f.BlockWeights; at += stride {
					values := make([]float32, 3*f.BlockWeights)
					repeat(values, background)
					values[at] = math.Float32frombits(fault)
					var importance []float32
					if at%7 == 1 {
						importance = slices.Repeat([]float32{2}, len(values))
					}
					for i, value := range decoded(f, encodedWith(f, values, importance)) {
						finite := math.Float32bits(value)&magnitudeMask < infinityBits
						if finite == (i/f.BlockWeights == at/f.BlockWeights) {
							t.Fatalf("with %#x at %d among %g, weight %d reads %g", fault, at, background, i, value)
						}
					}
				}
			}
		}
	})
}

func TestF32IsLittleEndian(t *testing.T) {
	stored := []byte{0, 0, 0xc0, 0x3f, 0, 0, 0, 0x80, 1, 0, 0, 0}
	values := []float32{1.5, float32(math.Copysign(0, -1)), 0x1p-149}
	sameFloats(t, "weights", decoded(F32, stored), values)
	sameBytes(t, F32, encoded(F32, values), stored)
}
