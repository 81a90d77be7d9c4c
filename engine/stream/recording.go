package stream

import (
	"fmt"
	"slices"
	"sync"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/metrics/divergence"
)

// This file compares coders with a ref whose predictions are on disk. They lie token by token, whereas a head is
// applied to all tokens a band of the vocabulary at a time. So the scored tokens go through the heads in tiles: each
// tile's records are read in one sweep, and serve all coders.

// Recording is a ref's predictions. Sequences have their Place's Number, and records count a sequence's scored tokens
// from 0. It is safe for concurrent use.
type Recording interface {
	// RecordBytes is the room that Read needs, which is a multiple of 4.
	RecordBytes() int
	// Read returns a record, whose codes are in the room.
	Read(room []byte, sequence, record int) (divergence.Record, error)
	// Prefetch advises that a record will be read soon.
	Prefetch(sequence, record int)
}

// RecordedModel returns a ref that is a recording. Its network has no layers and no weights, so that no coder is
// Aligned with it. Its job must have the recording's sequences, coders whose heads have so many ids, and no Analysis,
// Searches, Best or RefCache.
func RecordedModel(name string, recording Recording, vocabulary int) Model {
	ids := &device.Matrix{Rows: vocabulary}
	return Model{Name: name, Network: &blocks.Network{Embedding: ids, Head: ids}, Recording: recording}
}

func (j *Job) recorded() bool { return j.Models[0].Recording != nil }

// leastTileTokens is the tile of a job that has no memory to spare.
const leastTileTokens = 48

// widenTiles gives a tile a quarter of the memory that one sequence leaves, since the heads are unpacked again for
// each. The rest is for the waves.
func (j *Job) widenTiles() {
	if !j.recorded() {
		return
	}
	spare := max(j.Memory-j.planFrom(len(j.Sequences), len(j.Sequences)).Bytes, 0)
	fitting := spare / 4 / int64(j.Models[0].Recording.RecordBytes())
	j.spareTileTokens = int(min(fitting, int64(WaveTokens(j.Threads, 0, 0))))
}

// compareWithRecording is the device's CompareHeads for the wave's scored tokens.
func (w *wave) compareWithRecording(
	coders []device.Head, rows, targets []int32, tokens []Token, progress func(float64),
) (tallies []device.Tally) {
	defer w.dev.Release(w.dev.Mark())
	tile := min(leastTileTokens+w.job.spareTileTokens, len(rows))
	room := saving.Bytes(w.dev.Indices(tile * w.job.Models[0].Recording.RecordBytes() / 4))
	if w.dev.Idle() {
		return w.dev.CompareRecords(nil, coders, rows, targets) // which takes no less memory than any tile
	}
	tallies = make([]device.Tally, 0, len(rows)*len(coders))
	var readingAhead sync.WaitGroup
	defer readingAhead.Wait()
	for first := 0; first < len(rows) && !w.dev.Idle(); first += tile {
		progress(float64(first) / float64(len(rows)))
		end := min(first+tile, len(rows))
		records := w.readRecords(room, tokens[first:end])
		readingAhead.Wait()
		readingAhead.Go(func() { w.prefetchRecords(tokens[end:min(end+tile, len(rows))]) })

		tileHeads, tileRows := narrowed(coders, rows[first:end])
		tallies = append(tallies, w.dev.CompareRecords(records, tileHeads, tileRows, targets[first:end])...)
		for index := first; index < end && !w.dev.Idle(); index++ {
			w.checkRecord(&tallies[index*len(coders)], tokens[index])
		}
	}
	return tallies
}

// narrowed cuts the heads' hidden states to the span of some ascending rows, and numbers those within it.
func narrowed(heads []device.Head, rows []int32) ([]device.Head, []int32) {
	first, last := rows[0], rows[len(rows)-1]
	heads, rows = slices.Clone(heads), slices.Clone(rows)
	for index := range heads {
		heads[index].Hidden = heads[index].Hidden.Slice(int(first), int(last-first+1))
	}
	for index := range rows {
		rows[index] -= first
	}
	return heads, rows
}

// recordOf says where the recording has one of the wave's scored tokens.
func (w *wave) recordOf(token Token) (sequence, record int) {
	record, _ = slices.BinarySearch(w.sequences[token.Sequence].Scored, token.Position)
	return w.places[token.Sequence].Number, record
}

func (w *wave) readRecords(room []byte, tokens []Token) []divergence.Record {
	recording := w.job.Models[0].Recording
	size := recording.RecordBytes()
	records, failures := make([]divergence.Record, len(tokens)), make([]error, len(tokens))
	w.job.InParallel(len(tokens), func(_, index int) {
		if !w.dev.Idle() {
			sequence, record := w.recordOf(tokens[index])
			records[index], failures[index] = recording.Read(room[index*size:][:size], sequence, record)
		}
	})
	// The earliest fault is the one that tells how much of the file can be used.
	for _, err := range failures {
		w.dev.Fail(err)
	}
	return records
}

func (w *wave) prefetchRecords(tokens []Token) {
	for index := 0; index < len(tokens) && !w.dev.Idle(); index++ {
		w.job.Models[0].Recording.Prefetch(w.recordOf(tokens[index]))
	}
}

// checkRecord stands in for the checksum that a recording lacks.
func (w *wave) checkRecord(tally *device.Tally, token Token) {
	ref := w.job.Models[0]
	if !(divergence.Recorded{Pair: &tally.Pair}).Plausible(ref.Network.Head.Rows) {
		w.dev.Fail(fmt.Errorf("%s: is damaged: its probabilities for token %d of sequence %d do not add up to 1",
			ref.Name, token.Position, w.places[token.Sequence].Number))
	}
}

// takeRecorded sets the figures of a token that depend on whether the ref is a recording.
func (t *Token) takeRecorded(tally *device.Tally) {
	pair := divergence.Recorded{Pair: &tally.Pair}
	t.KLD, t.RefLogProbability = pair.KLD(), float64(tally.RefTarget)
	t.RefTopProbability = float32(pair.RefTopProbability())
}
