package text

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

// The place of a character in its word, in the order in which jieba breaks ties: the later one wins.
const (
	begin = iota
	end
	middle
	single
	places

	placeLetters = "BEMS"
)

// impossible is jieba's logarithm of zero. It is finite, so that paths with fewer such steps win.
const impossible = -3.14e100

// Segmenter cuts Chinese into words as jieba 0.42.1 does by default: by the likeliest path through a
// dictionary, then by a hidden Markov model where that leaves single characters. It is safe for concurrent use.
type Segmenter struct {
	// words has the log-probability of each word, and minus infinity for what only begins a word.
	words   map[string]float64
	unknown float64 // the log-probability of a character that begins no word

	start      [places]float64
	transition [places][places]float64
	emission   [places]map[rune]float64
}

func isHan(character rune) bool { return character >= 0x4E00 && character <= 0x9FD5 }

func canBeInWord(c rune) bool {
	return isHan(c) || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' ||
		strings.ContainsRune("+#&._%-", c)
}

// Cut returns the words, marks and spaces of a text, which together make up all of it.
func (s *Segmenter) Cut(text string) (words []string) {
	runs(text, canBeInWord, func(piece string, inWords bool) {
		if inWords {
			words = s.appendLikeliest(words, piece)
			return
		}
		for _, character := range strings.Split(piece, "") {
			if last := len(words) - 1; character == "\n" && last >= 0 && words[last] == "\r" {
				words[last] = "\r\n"
			} else {
				words = append(words, character)
			}
		}
	})
	return words
}

func (s *Segmenter) appendLikeliest(words []string, phrase string) []string {
	var offsets []int // of each character, and of the end
	for offset := range phrase {
		offsets = append(offsets, offset)
	}
	count := len(offsets)
	offsets = append(offsets, len(phrase))

	// For the rest of the phrase from each character: its best log-probability, and where its first word ends.
	best, next := make([]float64, count+1), make([]int, count)
	for i := count - 1; i >= 0; i-- {
		best[i] = math.Inf(-1)
		for j := i + 1; j <= count; j++ {
			word, known := s.words[phrase[offsets[i]:offsets[j]]]
			if !known {
				break
			}
			if word+best[j] >= best[i] {
				best[i], next[i] = word+best[j], j
			}
		}
		if math.IsInf(best[i], -1) {
			best[i], next[i] = s.unknown+best[i+1], i+1
		}
	}

	singles := 0 // where the present run of one-character words began
	for i := 0; i < count; i = next[i] {
		if next[i] > i+1 {
			words = append(s.appendSingles(words, phrase[offsets[singles]:offsets[i]]),
				phrase[offsets[i]:offsets[next[i]]])
			singles = next[i]
		}
	}
	return s.appendSingles(words, phrase[offsets[singles]:])
}

var wordOrNumber = regexp.MustCompile(`[a-zA-Z0-9]+(\.[0-9]+)?%?|[^a-zA-Z0-9]+`)

// appendSingles looks for words that the dictionary lacks in a run of single characters.
func (s *Segmenter) appendSingles(words []string, run string) []string {
	if word, known := s.words[run]; known && !math.IsInf(word, -1) { // a word that lost to its own characters
		return append(words, strings.Split(run, "")...)
	}
	runs(run, isHan, func(piece string, han bool) {
		if han {
			words = s.appendGuessed(words, []rune(piece))
		} else {
			words = append(words, wordOrNumber.FindAllString(piece, -1)...)
		}
	})
	return words
}

// appendGuessed follows the Viterbi path of the characters' places in their words.
func (s *Segmenter) appendGuessed(words []string, characters []rune) []string {
	comesAfter := [places][2]int{
		begin: {end, single}, end: {begin, middle}, middle: {begin, middle}, single: {end, single},
	}
	before := make([][places]int, len(characters))
	var scores [places]float64
	for i, character := range characters {
		previous := scores
		for place := range places {
			emitted, known := s.emission[place][character]
			if !known {
				emitted = impossible
			}
			if i == 0 {
				scores[place] = s.start[place] + emitted
				continue
			}
			scores[place] = math.Inf(-1)
			for _, from := range comesAfter[place] {
				if score := previous[from] + s.transition[from][place] + emitted; score >= scores[place] {
					scores[place], before[i][place] = score, from
				}
			}
		}
	}
	place := single
	if scores[end] > scores[single] {
		place = end
	}
	first, stop := len(words), len(characters)
	for i := stop - 1; i >= 0; i-- {
		if place == begin || place == single || i == 0 {
			words, stop = append(words, string(characters[i:stop])), i
		}
		place = before[i][place]
	}
	slices.Reverse(words[first:])
	return words
}
