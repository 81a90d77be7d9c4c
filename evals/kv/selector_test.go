package kv

import (
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/paging"
)

func TestTheReportIsOfHeldOutPrompts(t *testing.T) {
	page := func(rms float64, unsafe bool) paging.Example {
		return paging.Example{Features: paging.Features{8: rms}, Unsafe: unsafe, PackedBytes: 5, EscapedBytes: 16}
	}
	training := []paging.Example{page(1, false), page(2, false), page(9, true)}
	// Right, right, unsafe and wasteful, wasteful.
	heldOut := []paging.Example{page(1, false), page(9, true), page(1, true), page(9, false), page(9, false)}
	s, err := fit([][]paging.Example{training, training, training, heldOut, training})
	if err != nil {
		t.Fatal(err)
	}
	got, own, oracle := s.Report, 2*5+3*16.0, 3*5+2*16.0
	want := SelectorReport{
		Logistic: got.Logistic, TrainingPrompts: 4, HeldOutPrompts: 1, TrainingPages: 12, HeldOutPages: 5,
		Accuracy: 0.4, MajorityAccuracy: 0.6, UnsafeRate: 0.2, Escaped: 0.6, OracleEscaped: 0.4,
		ExtraBytes: own/oracle - 1,
	}
	if got != want || s.Logit(&heldOut[1].Features) <= 0 {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if _, err := fit(append(slices.Repeat([][]paging.Example{training}, 3), nil)); err == nil {
		t.Error("a selector was reported with no held-out page")
	}
}
