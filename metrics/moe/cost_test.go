package moe_test

import (
	"math"
	"testing"

	"github.com/moeval/moeval/metrics/moe"
)

var laptop = moe.Device{
	ResidentGB: 7.5, PrefillTokensPerSecond: new(356.0), ComputeMilliseconds: new(12.0), OneReader: new(3.9),
	FourReaders: new(6.8),
}

// flashNext is Qwen3.8-Flash-Next in Q2_0, with some experts in each layer.
func flashNext(kept int) moe.Experts {
	return moe.Experts{Layers: 48, Count: 48 * kept, Bytes: float64(48*kept) * 3 * 2560 * 640 * 18 / 64}
}

// The figures were worked out apart from this code, to three decimals.
func TestWorkedFigures(t *testing.T) {
	for _, c := range []struct {
		kept            int
		hitRate, misses float64 // the second is rounded, and is what decoding was worked out from
		want            [8]float64
	}{
		{512, 0.854, 70.07, [8]float64{33.974, 26.474, 70.080, 265.994, 4.612, 27.147, 38.103, 6.719}},
		{320, 0.8876, 53.95, [8]float64{21.234, 13.734, 53.952, 302.840, 2.739, 32.130, 43.539, 5.880}},
		{256, 0.907, 44.65, [8]float64{16.987, 9.487, 44.640, 317.501, 2.114, 35.937, 47.445, 5.396}},
		{224, 0.9222, 37.34, [8]float64{14.864, 7.364, 37.344, 325.376, 1.802, 39.627, 51.044, 5.015}},
	} {
		experts := flashNext(c.kept)
		s := laptop.Speeds(experts, c.misses)
		for index, got := range []float64{
			experts.Bytes / moe.GB, laptop.NonresidentGB(experts), moe.Misses(480, c.hitRate),
			*s.PrefillTokensPerSecond, *s.PrefillFloorSeconds, *s.DecodeOneReader, *s.DecodeFourReaders,
			*s.DecodeSeconds,
		} {
			if math.Abs(got-c.want[index]) > 0.0005 {
				t.Errorf("%d experts, figure %d: %v, want %v", c.kept, index, got, c.want[index])
			}
		}
		if got := laptop.Capacity(experts); got != 113 {
			t.Errorf("a layer's cache holds %d, want 113", got)
		}
	}
}

func TestUnknownConstants(t *testing.T) {
	diskless := laptop
	diskless.OneReader, diskless.FourReaders = nil, nil
	if s := diskless.Speeds(flashNext(512), 1); s != (moe.Speeds{}) {
		t.Errorf("reads of unknown speed give %+v", s)
	}
	if s := diskless.Speeds(flashNext(100), 0); math.Abs(*s.PrefillTokensPerSecond-356) > 1e-9 ||
		math.Abs(*s.DecodeSeconds-256*0.012) > 1e-9 {
		t.Errorf("a model that fits has %v tok/s and %v s", *s.PrefillTokensPerSecond, *s.DecodeSeconds)
	}
	if s := (moe.Device{ResidentGB: 100}).Speeds(flashNext(100), 0); s != (moe.Speeds{}) {
		t.Errorf("compute of unknown speed gives %+v", s)
	}
}

func TestMemoryForExactlySoMany(t *testing.T) {
	for held := 1; held < 300; held++ {
		if got := (moe.Device{ResidentGB: float64(held) * 0.0663552}).Capacity(flashNext(512)); got != held {
			t.Errorf("room for %d holds %d", held, got)
		}
	}
}
