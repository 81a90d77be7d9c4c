package kv_test

import (
	"slices"
	"strings"
	"testing"
)

func TestTables(t *testing.T) {
	rows := map[string][]string{}
	for _, table := range example("m").Tables() {
		if rows[table.Name] != nil {
			t.Errorf("%s is a repeated name, or one that --force would leave behind", table.Name)
		}
		for _, row := range table.Rows {
			var cells []string
			for _, cell := range row {
				cells = append(cells, cell.Text)
			}
			rows[table.Name] = append(rows[table.Name], strings.Join(cells, "|"))
		}
	}
	for _, want := range [][2]string{
		{"kv-profiles", "1,024|shortlist_base|0.350|0.0400|[0.0280, 0.0520]|96.00|not exercised"},
		{"kv-profiles", "2,048|shortlist_base|0.350|0.0900|[0.0630, 0.117]|91.00|"},
		{"kv-profiles", "2,048|systems|1.01|2.00e-5|[1.40e-5, 2.60e-5]|99.99|no saving"},
		{"kv-steps", "2,048|dense|14.0|16.0|4.00|4.10 MB|"}, // it has no pages, which is not 0 %
		{"kv-steps", "2,048|shortlist_base|12.2|14.2|2.21|466 kB|65.00 %"},
		{"kv-tasks", "1,024|shortlist_base|3/4 not exercised|0/4 uninformative|4/4 not exercised"},
		{"kv-tasks", "2,048|shortlist_base|3/4 (2 strictly)|0/4 uninformative|2/4 (1 strictly)"},
		{"kv-task-rates", "2,048|shortlist_base|passkey|4|50.0|[15.0, 85.0]|25.0|[4.6, 69.9]|2|"},
		{"kv-selector", "systems|200|95.00 %|80.00 %|1.00 %|83.00 %|+2.0 %"},
		{"kv-settings", "exact|4-bit, all pages|codec=affine4+storage=uniform+read=all"},
	} {
		if !slices.Contains(rows[want[0]], want[1]) {
			t.Errorf("%s lacks %s:\n%s", want[0], want[1], strings.Join(rows[want[0]], "\n"))
		}
	}
}

func TestSkippedPartsHaveNoTables(t *testing.T) {
	d := example("m")
	d.CompactTask, d.LongBenchMini, d.Selectors = nil, nil, nil
	var names []string
	for _, table := range d.Tables() {
		names = append(names, table.Name)
	}
	want := []string{"kv-profiles", "kv-steps", "kv-settings", "kv-divergence", "kv-bytes", "kv-packing"}
	if !slices.Equal(names, want) {
		t.Errorf("got %q", names)
	}
}
