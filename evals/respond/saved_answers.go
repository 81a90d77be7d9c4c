package respond

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/moeval/moeval/results"
)

// Answers identifies the problems of responses that hold their own answers: ids alone, often places in a file,
// are shared by unrelated sets. The order of the responses does not count.
func Answers[T any](ids []string, answers []T) []results.DataFingerprint {
	byID := map[string]T{}
	for index, id := range ids {
		byID[id] = answers[index]
	}
	digest := sha256.New()
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		fmt.Fprintf(digest, "%q %#v\n", id, byID[id])
	}
	return []results.DataFingerprint{{Domain: results.FigureOwnAnswers, Source: "the responses' own answers",
		Fingerprint: fmt.Sprintf("%x", digest.Sum(nil))}}
}
