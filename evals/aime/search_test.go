package aime

import (
	"math"
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/results/assemble"
)

// pieces is a tokenizer that only has a vocabulary.
type pieces struct {
	llm.Tokenizer
	texts []string
}

func (p pieces) Size() int             { return len(p.texts) }
func (p pieces) Piece(id int32) []byte { return []byte(p.texts[id]) }

// distribution gives the probabilities of pieces after each text. What is left over goes to "}".
type distribution map[string]map[string]float64

func (d distribution) search(t *testing.T) []assemble.Answer {
	vocabulary := pieces{texts: []string{
		"}", " 7", "x1", "0", "1", "2", "7", "9", "17", "70", "117", "2025", "9}", "42.", "1000",
	}}
	digits, err := findDigits(vocabulary, vocabulary.Size())
	if err != nil {
		t.Fatal(err)
	}
	s := newSearch(digits)
	for step, open := 0, []string{""}; len(open) > 0; step++ {
		if step > mostDigits {
			t.Fatalf("the search goes on after %q", open)
		}
		rows := make([][]float64, len(open))
		for index, text := range open {
			for _, id := range digits.ids {
				rows[index] = append(rows[index], math.Log(d[text][vocabulary.texts[id]]+1e-300))
			}
		}
		var next []string
		for _, branch := range s.Extend(rows) {
			next = append(next, open[branch.Parent]+vocabulary.texts[branch.Token])
		}
		open = next
	}
	return s.best()
}

func TestSearch(t *testing.T) {
	for name, c := range map[string]struct {
		distribution
		values        [3]int
		probabilities [3]float64
	}{
		"the likeliest first digit need not start the answer": {
			distribution{"": {"1": 0.5, "2": 0.3, "7": 0.2}, "1": {"0": 0.3, "1": 0.25, "2": 0.45}},
			[3]int{2, 12, 7}, [3]float64{0.3, 0.225, 0.2},
		},
		"spellings add up": {
			distribution{"": {"117": 0.2, "1": 0.4, "9": 0.3}, "1": {"17": 0.25, "1": 0.25}, "11": {"7": 1}},
			[3]int{117, 9, 1}, [3]float64{0.4, 0.3, 0.2},
		},
		"leading zeros": {
			distribution{"": {"0": 0.5, "70": 0.2, "9": 0.3}, "0": {"70": 0.4, "0": 0.6}, "00": {"7": 0.75}},
			[3]int{70, 9, 7}, [3]float64{0.4, 0.3, 0.225},
		},
		"four digits are no answer": {
			distribution{
				"": {"2025": 0.4, "1000": 0.1, "117": 0.3, "70": 0.1, "2": 0.05}, "117": {"0": 0.8, "9}": 0.1},
				"70": {"17": 0.2},
			},
			[3]int{70, 2, 117}, [3]float64{0.08, 0.05, 0.03},
		},
		"a token can end the integer": {
			distribution{"": {"42.": 0.4, "1": 0.35, "9}": 0.1, "9": 0.1}, "1": {"9}": 1}},
			[3]int{42, 19, 9}, [3]float64{0.4, 0.35, 0.2},
		},
		"ties go to the lower": {
			distribution{"": {"9": 0.25, "0": 0.25, "70": 0.25, "2": 0.25}},
			[3]int{0, 2, 9}, [3]float64{0.25, 0.25, 0.25},
		},
	} {
		got := c.search(t)
		for index := range answers {
			if len(got) != answers || got[index].Value != c.values[index] ||
				math.Abs(got[index].Probability-c.probabilities[index]) > 1e-12 {
				t.Errorf("%s: got %v, want %v with %v", name, got, c.values, c.probabilities)
				break
			}
		}
	}
}

func TestDigitsMustBeInEveryModel(t *testing.T) {
	vocabulary := pieces{texts: []string{"a", "1", "22"}}
	if found, err := findDigits(vocabulary, 2); err != nil || len(found.ids) != 1 {
		t.Errorf("got %+v, %v", found, err)
	}
	if _, err := findDigits(vocabulary, 1); err == nil {
		t.Error("a vocabulary without digits was accepted")
	}
}
