package stream

import "github.com/moeval/moeval/engine/device"

// scored lists the rows that predict a scored token, those tokens' ids, and their places.
func (w *wave) scored() (rows, targets []int32, tokens []Token) {
	for index, sequence := range w.sequences {
		for _, position := range sequence.Scored {
			rows = append(rows, int32(w.passes[0].batch.Segments[index].Start)+position-1)
			targets = append(targets, sequence.Tokens[position])
			tokens = append(tokens, Token{Sequence: int32(index), Position: position})
		}
	}
	return rows, targets, tokens
}

// score applies the heads to the rows that predict a scored token.
func (w *wave) score(heads []device.Head, progress func(float64)) {
	rows, targets, tokens := w.scored()
	var tallies []device.Tally
	if w.job.recorded() {
		tallies = w.compareWithRecording(heads[1:], rows, targets, tokens, progress)
	} else {
		tallies = w.dev.CompareHeads(heads[0], heads[1:], rows, targets, progress)
	}
	for number := 0; 1+number < len(heads) && !w.dev.Idle(); number++ {
		if !w.hasFailed(w.passes[1+number]) {
			w.record(number, heads[1+number], rows, tokens, tallies)
		}
	}
}

// record adds one coder's scored tokens to its measurement. The tallies are those of all coders.
func (w *wave) record(number int, head device.Head, rows []int32, tokens []Token, tallies []device.Tally) {
	coder, measurement := w.passes[1+number], &w.Measurements[number]
	var unranked []int
	var unrankedRows []int32
	var unrankedTallies []*device.Tally
	for index := range tokens {
		t, token := &tallies[index*len(w.Measurements)+number], &tokens[index]
		token.KLD = t.KLD()
		token.RefLogProbability = t.Ref.LogProbability(t.RefTarget)
		token.CoderLogProbability = t.Coder.LogProbability(t.CoderTarget)
		token.RefTop, token.CoderTop = t.Tops()
		token.RefTopProbability = float32(t.RefTopProbability())
		if w.job.recorded() {
			token.takeRecorded(t)
		}
		refExcluded, coderExcluded := t.RefExcluded.Share(&t.Ref), t.CoderExcluded.Share(&t.Coder)
		if !finite(token.KLD + refExcluded + coderExcluded) {
			faulty := coder
			if !finite(token.RefLogProbability + refExcluded) {
				faulty = w.passes[0]
			}
			w.failHead(faulty, int(rows[index]))
			return
		}
		measurement.RefExcludedSums[token.Sequence] += refExcluded
		measurement.CoderExcludedSums[token.Sequence] += coderExcluded
		rank, known := t.Rank()
		token.Rank = int32(rank)
		if !known {
			unranked = append(unranked, index)
			unrankedRows = append(unrankedRows, rows[index])
			unrankedTallies = append(unrankedTallies, t)
		}
	}
	// The few tokens that the coder ranks far down are worth a second pass over its head.
	for at, ahead := range w.dev.CountAhead(head, unrankedRows, unrankedTallies) {
		tokens[unranked[at]].Rank = int32(1 + ahead)
	}
	measurement.Tokens = append(measurement.Tokens, tokens...)
}

// summarise is the device's Summarise, with a check that every row's logits are finite.
func (w *wave) summarise(
	p *pass, head device.Head, rows []int32, top int, asked [][]int32, progress func(float64),
) []device.Summary {
	summaries := w.dev.Summarise(head, rows, top, asked, progress)
	for index := 0; index < len(summaries) && !w.dev.Idle(); index++ {
		if !finite(summaries[index].Mass.LogProbability(0)) {
			w.failHead(p, int(rows[index]))
		}
	}
	return summaries
}
