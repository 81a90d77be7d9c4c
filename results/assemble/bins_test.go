package assemble

import (
	"fmt"
	"math"
	"testing"

	"github.com/moeval/moeval/results"
)

func TestPositionEdges(t *testing.T) {
	for span, want := range map[[2]int64]string{
		{1, 2}:       "[1 2]",
		{1, 20}:      "[1 8 16 20]",
		{1, 128}:     "[1 8 16 24 32 48 64 96 128]",
		{1, 2048}:    "[1 8 16 32 64 128 256 512 1024 2048]",
		{257, 512}:   "[257 288 320 352 384 416 448 480 512]", // llama.cpp's protocol
		{1000, 1030}: "[1000 1008 1016 1024 1030]",
	} {
		if got := fmt.Sprint(positionEdges(span[0], span[1])); got != want {
			t.Errorf("%v: got %s, want %s", span, got, want)
		}
	}
}

// Sequence s has a KLD of s+1 before position 8, and from there of 10, though only the first goes on past 8.
func unevenTokens() (tokens []results.Token) {
	for sequence := range int32(8) {
		for position := int32(1); position <= 8 || sequence == 0 && position < 20; position++ {
			token := results.Token{Sequence: sequence, Position: position, KLD: float64(sequence + 1), RefTop1Prob: 0.5}
			if position >= 8 {
				token.KLD, token.RefTop1Prob = 10, 1
			}
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func TestBinsAgainstSumsByHand(t *testing.T) {
	// The means 1 to 8 have a variance of 6, and Student's t for 7 degrees of freedom is 2.364624.
	half := 2.364624 * math.Sqrt(6.0/8)
	for want, bins := range map[string][]results.Bin{
		"[{1 8 8 56 4.5 <nil>} {8 16 8 15 10 <nil>} {16 20 1 4 10 <nil>}]": ByPosition(unevenTokens()),
		"[{0.5 0.6 8 56 4.5 <nil>} {0.99 1 8 19 10 <nil>}]":                byConfidence(unevenTokens()),
	} {
		span := bins[0].MeanKLDCI
		if span == nil || math.Abs(span[0]-(4.5-half))+math.Abs(span[1]-(4.5+half)) > 1e-5 {
			t.Errorf("the first bin's interval is %v, want 4.5 ± %v", span, half)
		}
		bins[0].MeanKLDCI = nil
		if got := fmt.Sprint(bins); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBinOfFewSequencesHasNoInterval(t *testing.T) {
	if bin := ByPosition(FirstSequences(unevenTokens(), 7))[0]; bin.ScoredTokens != 49 || bin.MeanKLDCI != nil {
		t.Errorf("got %+v", bin)
	}
}

func TestConfidenceNeedsEveryToken(t *testing.T) {
	tokens := unevenTokens()
	tokens[len(tokens)-1].RefTop1Prob = 0
	if bins := byConfidence(tokens); bins != nil {
		t.Errorf("got %v from shards of which one lacks the confidences", bins)
	}
}
