package evalstest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var timed = regexp.MustCompile(`(^|_)(sec|seconds|ms|us|time|tok_s|toks_per_sec|per_sec|hardware|throughput)($|_)`)

// Timeless lists every value of a document in JSON, a line for each, except those that a clock gave.
func Timeless(t testing.TB, text []byte) (lines []string) {
	t.Helper()
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	Must(t, decoder.Decode(&tree))
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				if !timed.MatchString(key) || strings.HasPrefix(key, "modelled") {
					walk(path+"."+key, value[key])
				}
			}
		case []any:
			for index, item := range value {
				walk(fmt.Sprint(path, ".", index), item)
			}
		default:
			lines = append(lines, fmt.Sprintf("%s = %v", path, value))
		}
	}
	walk("", tree)
	return lines
}

// SameLines reports the first line in which two lists differ.
func SameLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	got, want = append(slices.Clip(got), "the end"), append(slices.Clip(want), "the end")
	for index := range min(len(got), len(want)) {
		if got[index] != want[index] {
			t.Fatalf("%s: got %.300s\nwant %.300s", what, got[index], want[index])
		}
	}
}
