package ordered

import (
	"math"
	"testing"
)

func TestMarshal(t *testing.T) {
	value := struct {
		Z      []float64      `json:"z"`
		Absent int            `json:"absent,omitempty"`
		Hidden int            `json:"-"`
		Null   *float64       `json:"null"`
		Empty  []int          `json:"empty"`
		Map    map[string]any `json:"map"`
	}{
		Z: []float64{100, math.Copysign(0, -1), 1.0 / 3, 1e-7, 2e20}, Map: map[string]any{
			"b": uint64(1 << 63), "a": "<&>\n",
		},
	}
	want := `{
  "z": [100.0, 0.0, 0.3333333333333333, 1e-07, 2e+20],
  "null": null,
  "empty": [],
  "map": {
    "a": "<&>\n",
    "b": 9223372036854775808
  }
}
`
	got, err := Marshal(value)
	if err != nil || string(got) != want {
		t.Fatalf("got %s (%v)", got, err)
	}
	tree, err := Parse(got)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := Marshal(tree); err != nil || string(again) != want {
		t.Errorf("parsed and written again: %s (%v)", again, err)
	}
	for _, bad := range []any{math.NaN(), []float64{math.Inf(1)}, Object{{"a", nil}, {"a", nil}}} {
		if text, err := Marshal(bad); err == nil {
			t.Errorf("wrote %s", text)
		}
	}
}
