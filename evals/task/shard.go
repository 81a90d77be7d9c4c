package task

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/results"
)

// Shard is one of Count. The zero Shard is a run that is not cut.
type Shard struct {
	Index int `saved:"Index"`
	Count int `saved:"Count"`
}

const mostShards = 1 << 16

// ParseShard reads I/N.
func ParseShard(text string) (Shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	if indexErr != nil || countErr != nil || index < 0 || index >= count || count > mostShards {
		return Shard{}, fmt.Errorf(
			"a shard is I/N, where I counts from 0 to N-1, such as 0/3, and N is at most %d, not %q", mostShards, text)
	}
	return Shard{index, count}, nil
}

func (s Shard) String() string { return strconv.Itoa(s.Index) + "/" + strconv.Itoa(s.Count) }

// Cut reports whether there is to be a merge.
func (s Shard) Cut() bool { return s.Count > 0 }

// Owns deals things out in turn, so that every shard gets a like mix.
func (s Shard) Owns(number int) bool { return !s.Cut() || number%s.Count == s.Index }

// Keep leaves a job the shard's own sequences, and returns their numbers among all.
func (s Shard) Keep(job *stream.Job) (numbers []int) {
	all := job.Sequences
	job.Sequences, job.Places = nil, nil
	for number, place := range stream.PlacesOf(all) {
		if s.Owns(number) {
			job.Sequences = append(job.Sequences, all[number])
			job.Places = append(job.Places, place)
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// Share is the most that this shard may get of some sequences.
func (s Shard) Share(all stream.Size) stream.Size {
	// Rows differ in length, and are dealt out by their number.
	share := func(count int64) int64 { return min(count, (count+count/4)/int64(max(s.Count, 1))+1) }
	return stream.Size{Sequences: share(all.Sequences), Tokens: share(all.Tokens), Scored: share(all.Scored)}
}

// Part is all that merge needs of a shard, which is neither the models nor the data.
type Part struct {
	Shard Shard `saved:"Shard"`
	// Numbers orders the shard's sequences among those of all shards.
	Numbers  []int    `saved:"Numbers"`
	Seconds  float64  `saved:"Seconds"`
	Warnings []string `saved:"Warnings"`
	// Unmeasured says that a comparison had to go without its figures of divergence.
	Unmeasured bool `saved:"Unmeasured"`

	// One of these three describes the run, in JSON, which unlike gob keeps a pointer to a zero.
	Comparison []byte `saved:"Comparison"`
	Sweep      []byte `saved:"Sweep"`
	Profiling  []byte `saved:"Profiling"`

	Sequences    []stream.Sequence    `saved:"Sequences"`
	Domains      []string             `saved:"Domains"`
	Measurements []stream.Measurement `saved:"Measurements"`
	Pieces       map[int32][]byte     `saved:"Pieces"` // the bytes of each token that a comparison may show
	Passes       [][2]Pass            `saved:"Passes"`
	Routes       []stream.Routes      `saved:"Routes"`
}

// Lists implements saving.Lister.
func (p *Part) Lists() []any {
	lists := []any{&p.Numbers, &p.Sequences, &p.Domains}
	for index := range p.Measurements {
		lists = append(lists, p.Measurements[index].Lists()...)
	}
	for index := range p.Passes {
		lists = append(lists, &p.Passes[index][0].Tokens, &p.Passes[index][1].Tokens)
	}
	for index := range p.Routes {
		lists = append(lists, p.Routes[index].Lists()...)
	}
	return lists
}

// Pass is one model's scored tokens, with the misses of its cache of experts in each sequence.
type Pass struct {
	Tokens []results.Token `saved:"Tokens"`
	Misses []int64         `saved:"Misses"`
}

// Parts are all the shards of one run, in their order.
type Parts []Part

// Seconds is the time that they took together.
func (parts Parts) Seconds() (seconds float64) {
	for _, part := range parts {
		seconds += part.Seconds
	}
	return seconds
}

// Warnings has each one once.
func (parts Parts) Warnings() (warnings []string) {
	for _, part := range parts {
		for _, warning := range part.Warnings {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}
