package text

import "strings"

// RougeL is the ROUGE-L F score of the Python package `rouge` 1.0.1. It pools the words of one longest common
// subsequence for each pair of sentences, and counts distinct words throughout.
//
// That package traces each subsequence by recursion, and LongBench scores 0 when Python's stack overflows.
// overflow is true, with a score of 0, if a trace takes more than maxSteps steps.
func RougeL(prediction, gold string, maxSteps int) (score float64, overflow bool) {
	ids := map[string]int32{}
	predicted, predictedWords := sentences(prediction, ids)
	wanted, wantedWords := sentences(gold, ids)
	t := tracer{shared: map[int32]bool{}, maxSteps: maxSteps}
	for _, goldSentence := range wanted {
		for _, sentence := range predicted {
			if !t.trace(goldSentence, sentence) {
				return 0, true
			}
		}
	}
	if len(t.shared) == 0 {
		return 0, false
	}
	precision, recall := float64(len(t.shared))/float64(predictedWords), float64(len(t.shared))/float64(wantedWords)
	return 2 * (precision * recall / (precision + recall + 1e-8)), false
}

// sentences cuts a text at full stops and numbers its words. A blank sentence has one empty word.
func sentences(text string, ids map[string]int32) (all [][]int32, distinct int) {
	seen := map[string]bool{}
	for piece := range strings.FieldsFuncSeq(text, func(character rune) bool { return character == '.' }) {
		words := strings.FieldsFunc(piece, isSpace)
		if len(words) == 0 {
			words = []string{""}
		}
		sentence := make([]int32, len(words))
		for i, word := range words {
			if _, known := ids[word]; !known {
				ids[word] = int32(len(ids))
			}
			sentence[i], seen[word] = ids[word], true
		}
		all = append(all, sentence)
	}
	return all, len(seen)
}

type tracer struct {
	shared   map[int32]bool
	maxSteps int
	lengths  []int32 // [gold prefix][predicted prefix], reused
}

// trace adds the words of one longest common subsequence to shared. It is false if that takes too many steps.
func (t *tracer) trace(gold, predicted []int32) bool {
	if min(len(gold), len(predicted)) > t.maxSteps { // a trace crosses one of them whole
		return false
	}
	width := len(predicted) + 1
	t.lengths = append(t.lengths[:0], make([]int32, (len(gold)+1)*width)...)
	for i, goldWord := range gold {
		above, row := t.lengths[i*width:], t.lengths[(i+1)*width:]
		for j, word := range predicted {
			if word == goldWord {
				row[j+1] = above[j] + 1
			} else {
				row[j+1] = max(above[j+1], row[j])
			}
		}
	}
	steps := 0
	for i, j := len(gold), len(predicted); i > 0 && j > 0; steps++ {
		switch {
		case gold[i-1] == predicted[j-1]:
			t.shared[gold[i-1]] = true
			i, j = i-1, j-1
		case t.lengths[(i-1)*width+j] > t.lengths[i*width+j-1]:
			i--
		default:
			j--
		}
	}
	return steps <= t.maxSteps
}
