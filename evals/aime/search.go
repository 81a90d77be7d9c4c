package aime

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/results/assemble"
)

const (
	mostDigits = 3
	answers    = 3
	// beamWidth holds all ten first digits, and a little more for later ones.
	beamWidth = 12
	// A branch is dropped once it is this much less probable than the third answer. It could then not
	// be among the three itself, though it might have added to one as another spelling.
	negligible = 0.1
)

// digits is the tokens that begin with a digit.
type digits struct {
	ids  []int32
	runs []string // each token's leading digits
	ends []bool   // something else follows them within the token
}

func findDigits(tokenizer llm.Tokenizer, vocabulary int) (*digits, error) {
	d := &digits{}
	for id := range int32(vocabulary) {
		piece := string(tokenizer.Piece(id))
		if rest := strings.TrimLeft(piece, "0123456789"); rest != piece {
			d.ids = append(d.ids, id)
			d.runs = append(d.runs, piece[:len(piece)-len(rest)])
			d.ends = append(d.ends, rest != "")
		}
	}
	if d.ids == nil {
		return nil, errors.New("the ref's vocabulary has no digits, so it cannot answer")
	}
	return d, nil
}

// search finds one model's most probable integers. An integer's probability is that of its digits
// followed by anything else, summed over the ways to spell it: 70 and 070, or 1·17 and 117.
type search struct {
	digits *digits
	open   []branch
	found  map[int]float64
}

type branch struct {
	stream.Branch
	text        string
	probability float64
}

func newSearch(digits *digits) *search {
	return &search{digits: digits, open: []branch{{probability: 1}}, found: map[int]float64{}}
}

// Bounds implements stream.Search.
func (*search) Bounds() (width, depth int) { return beamWidth, mostDigits }

// Extend implements stream.Search.
func (s *search) Extend(logProbabilities [][]float64) []stream.Branch {
	var next []branch
	for parent, from := range s.open {
		ending := 1.0
		for index, logProbability := range logProbabilities[parent] {
			probability, text := math.Exp(logProbability), from.text+s.digits.runs[index]
			ending -= probability
			switch {
			case len(text) > mostDigits:
			case s.digits.ends[index]:
				s.count(text, from.probability*probability)
			default:
				step := stream.Branch{Parent: parent, Token: s.digits.ids[index]}
				next = append(next, branch{step, text, from.probability * probability})
			}
		}
		if from.text != "" {
			s.count(from.text, from.probability*max(ending, 0))
		}
	}

	if best := s.best(); len(best) == answers {
		least := negligible * best[answers-1].Probability
		next = slices.DeleteFunc(next, func(b branch) bool { return b.probability < least })
	}
	slices.SortStableFunc(next, func(a, b branch) int { return cmp.Compare(b.probability, a.probability) })
	s.open = next[:min(len(next), beamWidth)]
	branches := make([]stream.Branch, len(s.open))
	for index, open := range s.open {
		branches[index] = open.Branch
	}
	return branches
}

func (s *search) count(text string, probability float64) {
	value, _ := strconv.Atoi(text) // one to three digits
	s.found[value] += probability
}

// best returns the most probable integers so far. Ties go to the lower.
func (s *search) best() (best []assemble.Answer) {
	for value, probability := range s.found {
		best = append(best, assemble.Answer{Value: value, Probability: probability})
	}
	slices.SortFunc(best, func(a, b assemble.Answer) int {
		return cmp.Or(cmp.Compare(b.Probability, a.Probability), cmp.Compare(a.Value, b.Value))
	})
	return best[:min(len(best), answers)]
}

// Result implements stream.Search.
func (s *search) Result() []byte {
	text, _ := json.Marshal(s.found) // probabilities are finite
	return text
}

// Restore implements stream.Search.
func (s *search) Restore(result []byte) error { return json.Unmarshal(result, &s.found) }
