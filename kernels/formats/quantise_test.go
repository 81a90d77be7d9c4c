package formats

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"sync"
	"testing"
)

const seededRows, seededColumns = 16, 1024

// sample matches the function of that name in tools/quantiser_errors.py.
func sample(name string) (values, importance []float32) {
	for draws := range slices.Chunk(noise(name, 5*seededRows*seededColumns), 5) {
		value := float32(int(draws[0])+int(draws[1])+int(draws[2])+int(draws[3])-510) / 4096
		if name == "tails" && draws[4] < 8 {
			value *= 4
		}
		if name == "offset" {
			value += 0.0625
		}
		values = append(values, value)
	}
	for column, draw := range noise(name+" importance", seededColumns) {
		importance = append(importance, float32((int(draw)+16)*(int(draw)+16)))
		if name == "dominated" && column%256 == 77 {
			importance[column] *= 65536
		}
	}
	return values, slices.Repeat(importance, seededRows)
}

func isSearched(f *Format) bool { return f.weighted != nil }

func encodedWith(f *Format, values, importance []float32) []byte {
	blocks := make([]byte, f.Bytes(len(values)))
	f.EncodeWeighted(blocks, values, importance)
	return blocks
}

func squaredError(f *Format, blocks []byte, values, importance []float32) (sum float64) {
	for i, value := range decoded(f, blocks) {
		miss, factor := float64(value)-float64(values[i]), 1.0
		if importance != nil {
			factor = float64(importance[i])
		}
		sum += factor * miss * miss
	}
	return sum
}

func scaled(values []float32, factor float32) []float32 {
	values = slices.Clone(values)
	for i := range values {
		values[i] *= factor
	}
	return values
}

func TestQuantisersLeaveNoMoreErrorThanGGML(t *testing.T) {
	data, err := os.ReadFile("testdata/quantiser_errors.json")
	if err != nil {
		t.Fatal(err)
	}
	var records []struct {
		Type, Sample    string
		Plain, Weighted float64
	}
	if err := json.Unmarshal(data, &records); err != nil {
		t.Fatal(err)
	}
	recorded := map[*Format]bool{}
	for _, ggml := range records {
		f := named(ggml.Type)
		recorded[f] = true
		values, importance := sample(ggml.Sample)
		plain := squaredError(f, encoded(f, values), values, nil) / ggml.Plain
		weighted := squaredError(f, encodedWith(f, values, importance), values, importance) / ggml.Weighted
		if !(plain <= 1.01 && weighted <= 1.01) {
			t.Errorf("%v on %s: %.3f times ggml's error, and %.3f with an imatrix", f, ggml.Sample, plain, weighted)
		}
	}
	for _, f := range All() {
		if isSearched(f) && !recorded[f] {
			t.Errorf("%v has no record", f)
		}
	}
}

func TestEncodeWeightedMatchesPortable(t *testing.T) {
	tails, _ := sample("tails")
	_, dominated := sample("dominated")
	const columns = 1024
	everySize, anyBits := sweep(), floatsOf(noise("importance", 4*columns))
	// The sweep's runs of 64 grow by powers of two: these are subnormal, around the least half and around the greatest.
	rows := [][]float32{tails, everySize, everySize[64*100:], everySize[64*138:], make([]float32, columns)}
	eachCase(t, isSearched, func(t *testing.T, f *Format) {
		for i, row := range rows {
			values := row[:columns-f.BlockWeights] // which leaves a batch of small blocks short
			importance := [][]float32{dominated, anyBits}[i%2][:len(values)]
			for column, value := range importance {
				importance[column] = abs(value)
			}
			var want []byte
			portably(func() { want = encodedWith(f, values, importance) })
			got := guard[byte](len(want), 0xa5)
			f.EncodeWeighted(got.roomy(), values, importance)
			sameBytes(t, f, got.checked(t), want)
		}
	})
}

// The digest says nothing of quality. It is what amd64 writes, and arm64 differs if a product is left to be fused.
func TestQuantisersAgreeAcrossProcessors(t *testing.T) {
	const amd64 = "5c98cc42c5d4716d7f44f967c24bc8d2d02392f33e8760b53ab911b61a35aa4e"
	var blocks []byte
	for _, name := range []string{"tails", "dominated"} {
		values, importance := sample(name)
		for _, f := range All() {
			if isSearched(f) {
				blocks = slices.Concat(blocks, encoded(f, values), encodedWith(f, values, importance))
			}
		}
	}
	if got, want := digest(blocks), amd64; got != want {
		t.Errorf("digest %s, amd64's is %s", got, want)
	}
}

func TestQuantisedBlocksAreIndependent(t *testing.T) {
	values, importance := sample("dominated")
	eachCase(t, isSearched, func(t *testing.T, f *Format) {
		const columns = 512
		importance := slices.Clone(importance[:columns])
		clear(importance[32:64])
		got := make([]byte, f.Bytes(columns))
		var group sync.WaitGroup
		for start := 0; start < columns; start += f.BlockWeights {
			end := start + f.BlockWeights
			group.Go(func() { f.EncodeWeighted(got[f.Bytes(start):], values[start:end], importance[start:end]) })
		}
		group.Wait()
		sameBytes(t, f, got, encodedWith(f, values[:columns], importance))
	})
}

func TestImportanceHasNoUnit(t *testing.T) {
	values, importance := sample("bell")
	values, importance = values[:256], importance[:256]
	eachCase(t, isSearched, func(t *testing.T, f *Format) {
		want := encodedWith(f, values, importance)
		for _, factor := range []float32{0x1p-100, 0x1p100} {
			sameBytes(t, f, encodedWith(f, values, scaled(importance, factor)), want)
		}
	})
}

// A column that calibration never saw may matter on other text.
func TestZeroImportanceStillRoundsWell(t *testing.T) {
	values, importance := sample("bell")
	values, importance = values[:1024], importance[:1024]
	for start := 0; start < len(importance); start += 64 {
		clear(importance[start:][:32])
	}
	eachCase(t, isSearched, func(t *testing.T, f *Format) {
		plain := squaredError(f, encoded(f, values), values, nil)
		for _, importance := range [][]float32{make([]float32, len(values)), importance} {
			if got := squaredError(f, encodedWith(f, values, importance), values, nil); !(got < 1.3*plain) {
				t.Errorf("an error of %g, and %g without an imatrix", got, plain)
			}
		}
	})
}

func TestQuantisersTakeAnySize(t *testing.T) {
	bell, columns := sample("bell")
	bell = bell[:256]
	ramp := make([]float32, 256)
	for i := range ramp {
		ramp[i] = float32(i-128) / 1024
	}
	shapes := [][]float32{bell, ramp, slices.Repeat([]float32{0.1}, 256), slices.Repeat([]float32{-0.1}, 256)}
	eachCase(t, isSearched, func(t *testing.T, f *Format) {
		for _, importance := range [][]float32{nil, columns[:256]} {
			for shape, values := range shapes {
				// No weight is off by half of the largest, or by more than a few of a half's least steps.
				for _, size := range []float32{0, 0x1p-140, 0x1p-70, 0x1p-22, 0x1p-12, 1, 0x1p17} {
					values := scaled(values, size)
					for i, got := range decoded(f, encodedWith(f, values, importance)) {
						if !(abs(got-values[i]) <= size/16+min(size, 0x1p-20)) {
							t.Fatalf("shape %d of size %g: %g reads %g", shape, size, values[i], got)
						}
					}
				}
			}
			for _, size := range []float32{0x1p33, 0x1p60, math.MaxFloat32} {
				for _, got := range decoded(f, encodedWith(f, scaled(bell, size), importance)) {
					if abs(got) <= math.MaxFloat32 {
						t.Fatalf("a weight of size %g, which no block holds, reads %g", size, got)
					}
				}
			}
		}
	})
}

func TestTypesWithoutSearchIgnoreImportance(t *testing.T) {
	values, importance := sample("dominated")
	eachCase(t, func(f *Format) bool { return f.CanEncode() && !isSearched(f) }, func(t *testing.T, f *Format) {
		sameBytes(t, f, encodedWith(f, values[:256], importance[:256]), encoded(f, values[:256]))
	})
}
