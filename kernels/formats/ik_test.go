package formats

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/kernels"
)

// The shape of a sample in tools/ik_fixtures.py. A row is longer than one of Decode's pieces.
const sampleRows, sampleColumns, sampleSums = 32, 2304, 4

func isIK(f *Format) bool { return slices.Contains(ikTable, f) }

// eachIKCase runs a test for each of ik_llama.cpp's types on every tier of this machine.
func eachIKCase(t *testing.T, test func(t *testing.T, f *Format)) {
	for _, f := range ikTable {
		kernels.Each(func(tier kernels.Tier) {
			t.Run(f.Name+"/"+tier.String(), func(t *testing.T) { test(t, f) })
		})
	}
}

// ikFixture reads a file that tools/ik_fixtures.py recorded.
func ikFixture(t *testing.T, f *Format, part string) []byte {
	t.Helper()
	archive, err := zip.OpenReader("testdata/ik.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = archive.Close() }()
	data, err := fs.ReadFile(archive, f.Name+"/"+part)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// decodedSample returns [sampleRows, sampleColumns] weights.
func decodedSample(t *testing.T, f *Format) []float32 {
	t.Helper()
	keep, set := ikFixture(t, f, "keep"), ikFixture(t, f, "set")
	sample := noise(f.Name, len(keep))
	for i := range sample {
		sample[i] = sample[i]&keep[i] | set[i]
	}
	weights, size := make([]float32, sampleRows*sampleColumns), f.BundleRows*f.Bytes(sampleColumns)
	for row := range sampleRows {
		f.DecodeRow(weights[row*sampleColumns:], sample[row/f.BundleRows*size:][:size], row%f.BundleRows)
	}
	return weights
}

func TestIKTypesHaveTheirIDsAndSizes(t *testing.T) {
	if len(ikTable) != 49 {
		t.Errorf("%d types, want the 49 that the fork's quantiser adds", len(ikTable))
	}
	for _, f := range ikTable {
		got, want := fmt.Sprint(f.GGMLType, f.Bytes(sampleColumns)), string(ikFixture(t, f, "layout"))
		if got != want {
			t.Errorf("%v has the id and row size %s, want %s", f, got, want)
		}
		if found, _ := ByGGMLType(f.GGMLType); found != f {
			t.Errorf("the id of %v finds %v", f, found)
		}
		if _, found := ByName(f.Name); found == f.ByRow() {
			t.Errorf("%v is found by name: %t", f, found)
		}
	}
}

func TestIKWeightsAreThoseOfItsKernels(t *testing.T) {
	signs := noise("signs", sampleSums*sampleColumns)
	eachIKCase(t, func(t *testing.T, f *Format) {
		weights := decodedSample(t, f)
		for index, want := range floatsOf(ikFixture(t, f, "sums")) {
			row, own := index/sampleSums, signs[index%sampleSums*sampleColumns:]
			var sum, squares float64
			for column, weight := range weights[row*sampleColumns:][:sampleColumns] {
				sum += float64(weight) * float64(1-2*int(own[column]&1))
				squares += float64(weight) * float64(weight)
			}
			// This allows for rounding to float32. One wrong code moves a sum by some 3e-4 of the norm.
			if !(math.Abs(sum-float64(want)) <= 1e-6*math.Sqrt(squares)) {
				t.Fatalf("row %d sums to %g, and in the kernels to %g", row, sum, want)
			}
		}
	})
}

func TestIKWeightsAreThoseOfItsDecoders(t *testing.T) {
	const unlikeKernels = "IQ6_K IQ2_KT IQ3_KT IQ1_BN IQ2_BN"
	const withoutDecoder = "BF16_R16 MXFP4_R8"
	eachIKCase(t, func(t *testing.T, f *Format) {
		if slices.Contains(strings.Fields(unlikeKernels+" "+withoutDecoder), f.Name) {
			return
		}
		weights := decodedSample(t, f)
		data := make([]byte, 4*len(weights))
		for i, weight := range weights {
			if weight != 0 { // the sign of a zero does not count
				store32(data[4*i:], math.Float32bits(weight))
			}
		}
		if got, want := digest(data), string(ikFixture(t, f, "decoded.sha256")); got != want {
			t.Errorf("digest %s, the decoder's is %s", got, want)
		}
	})
}

// Random bytes, unlike the samples, also have subnormal and infinite scales.
func TestRowsMatchPortable(t *testing.T) {
	eachIKCase(t, func(t *testing.T, f *Format) {
		for _, blocks := range []int{0, 1, 2, 9, 65} {
			weights, row := blocks*f.BlockWeights, blocks%f.BundleRows
			bundle := noise("rows", f.BundleRows*f.Bytes(weights)+1)[1:]
			want, got := make([]float32, weights), guard[float32](weights, 99)
			portably(func() { f.DecodeRow(want, bundle, row) })
			f.DecodeRow(got.roomy(), bundle, row)
			sameFloats(t, "weights", got.checked(t), want)
			if f.Group == 0 {
				continue
			}
			codes, scales := guard[int8](weights, 99), guard[float32](weights/f.Group, 99)
			integers := Integers{Codes: codes.roomy(), Scales: scales.roomy()}
			if f.HasMinimum {
				integers.Minimums = make([]float32, weights/f.Group)
			}
			f.UnpackRow(integers, bundle, row)
			integers.Codes, integers.Scales = codes.checked(t), scales.checked(t)
			expanded := make([]float32, weights)
			integers.Expand(expanded, f.Group)
			sameFloats(t, "integer form", expanded, want)
		}
	})
}

func TestRowsNeedNoAllocation(t *testing.T) {
	eachIKCase(t, func(t *testing.T, f *Format) {
		bundle, values := noise("allocation", f.BundleRows*f.Bytes(256)), make([]float32, 256)
		if allocations := testing.AllocsPerRun(50, func() { f.DecodeRow(values, bundle, 0) }); allocations > 0 {
			t.Errorf("%g allocations a run", allocations)
		}
	})
}
