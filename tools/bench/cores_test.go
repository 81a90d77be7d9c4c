package main

import (
	"testing"
	"time"

	"github.com/moeval/moeval/engine/device/cpu"
)

func TestReplayGivesEachPieceToTheFirstFreeWorker(t *testing.T) {
	const s = time.Second
	loop := cpu.Loop{Serial: s, Pieces: []time.Duration{3 * s, s, s, 4 * s}}
	// Of two workers, one takes 3 s, and the other 1, 1 and 4.
	for workers, want := range map[int]time.Duration{1: 10 * s, 2: 7 * s, 8: 5 * s} {
		if got := replay(loop, workers); got < want || got > want+barrierTime+4*claimTime {
			t.Errorf("%d workers take %v, want %v", workers, got, want)
		}
	}
}
