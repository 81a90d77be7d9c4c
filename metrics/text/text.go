// Package text scores a written answer against a gold one, from 0 to 1, as LongBench does. Where its Python
// code departs from the textbook measure, so does this, since published scores depend on it.
package text

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

const (
	asciiMarks = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	// chineseMarks has 》 but not 《, like LongBench's list.
	chineseMarks = "–—‘’‛“”„‟…‧、。〃》「」『』【】〔〕〖〗〘〙〚〛〜〝〞〟〰〾〿﹏！＂＃＄％＆＇（）＊＋，－／：；＜＝＞？＠［＼］＾＿｀｛｜｝～｟｠｡｢｣､"
)

// isSpace is Python's idea of white space, which takes in four separator controls.
func isSpace(character rune) bool {
	return unicode.IsSpace(character) || character >= 0x1c && character <= 0x1f
}

// lower is Python's str.lower, with its final sigma and dotted I.
func lower(text string) string { return cases.Lower(language.Und).String(text) }

func without(text, marks string) string {
	return strings.Map(func(character rune) rune {
		if strings.ContainsRune(marks, character) {
			return -1
		}
		return character
	}, text)
}

// runs cuts a text wherever inside changes its verdict, and hands each piece to visit with that verdict.
func runs(text string, inside func(rune) bool, visit func(piece string, inside bool)) {
	start, current := 0, false
	for offset, character := range text {
		if next := inside(character); next != current {
			if offset > start {
				visit(text[start:offset], current)
			}
			start, current = offset, next
		}
	}
	if start < len(text) {
		visit(text[start:], current)
	}
}

// F1 is the overlap of two texts' words, leaving out case, ASCII punctuation and English articles.
func F1(prediction, gold string) float64 {
	return overlap(englishWords(prediction), englishWords(gold))
}

func englishWords(text string) []string {
	var kept strings.Builder
	inWord := func(character rune) bool { return unicode.IsLetter(character) || unicode.IsNumber(character) }
	runs(without(lower(text), asciiMarks), inWord, func(piece string, _ bool) {
		if piece == "a" || piece == "an" || piece == "the" {
			piece = " "
		}
		kept.WriteString(piece)
	})
	return strings.FieldsFunc(kept.String(), isSpace)
}

// SegmentedF1 is F1 for Chinese, over the words that a Segmenter found.
func SegmentedF1(prediction, gold []string) float64 {
	return overlap(chineseWords(prediction), chineseWords(gold))
}

func chineseWords(segments []string) (words []string) {
	for _, segment := range segments {
		parts := strings.FieldsFunc(without(lower(segment), asciiMarks+chineseMarks), isSpace)
		if len(parts) > 0 {
			words = append(words, strings.Join(parts, ""))
		}
	}
	return words
}

func overlap(predicted, gold []string) float64 {
	unmatched, shared := map[string]int{}, 0
	for _, word := range gold {
		unmatched[word]++
	}
	for _, word := range predicted {
		if unmatched[word] > 0 {
			unmatched[word]--
			shared++
		}
	}
	if shared == 0 {
		return 0
	}
	return 2 * float64(shared) / float64(len(predicted)+len(gold))
}

// Classification shares one point among the classes that a prediction names, if the gold is one of them.
// A class that is part of the gold's name does not count, unless it comes straight after another such:
// LongBench removes them from a list while it walks that list, and so steps over the next entry.
func Classification(prediction, gold string, classes []string) float64 {
	var named []string
	for _, class := range classes {
		if strings.Contains(prediction, class) {
			named = append(named, class)
		}
	}
	for i := 0; i < len(named); i++ {
		if named[i] != gold && strings.Contains(gold, named[i]) {
			first := slices.Index(named, named[i])
			named = slices.Delete(named, first, first+1)
		}
	}
	if !slices.Contains(named, gold) {
		return 0
	}
	return 1 / float64(len(named))
}

// Count is the share of a prediction's runs of digits that are written exactly as the gold. It scores
// retrieval too, with the number of the right paragraph as the gold.
func Count(prediction, gold string) float64 {
	right, all := 0, 0
	runs(prediction, unicode.IsDigit, func(piece string, digits bool) {
		if digits {
			all++
			if piece == gold {
				right++
			}
		}
	})
	return float64(right) / float64(max(all, 1))
}

// FirstLine is the first line that is not empty, untrimmed.
func FirstLine(prediction string) string {
	line, _, _ := strings.Cut(strings.TrimLeft(prediction, "\n"), "\n")
	return line
}

// CodeLine is the first line, after any empty ones at the start, with no sign of a fence or a comment.
func CodeLine(prediction string) string {
	for line := range strings.SplitSeq(strings.TrimLeft(prediction, "\n"), "\n") {
		if !strings.ContainsAny(line, "`#") && !strings.Contains(line, "//") {
			return line
		}
	}
	return ""
}

// Similarity is one less the share of characters to insert or delete, in whole per cent: fuzzywuzzy's ratio
// with python-Levenshtein installed.
func Similarity(prediction, gold string) float64 {
	if prediction == gold {
		return 1
	}
	a, b := []rune(prediction), []rune(gold)
	lengths := make([]int, len(b)+1) // of the longest common subsequence with each prefix of b
	for _, character := range a {
		diagonal := 0
		for j, other := range b {
			best := max(lengths[j], lengths[j+1])
			if character == other {
				best = diagonal + 1
			}
			diagonal, lengths[j+1] = lengths[j+1], best
		}
	}
	total := len(a) + len(b)
	return math.RoundToEven(100*(1-float64(total-2*lengths[len(b)])/float64(total))) / 100
}
