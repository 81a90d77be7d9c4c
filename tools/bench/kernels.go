package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

// rate runs one loop on each thread at once, and returns their operations in a second. Other tenants of
// a machine can only slow a trial down, so the best one counts.
func rate(threads int, newLoop func() func() (operations float64)) (best float64) {
	const trials, duration = 8, 100 * time.Millisecond
	loops := make([]func() float64, threads)
	for index := range loops {
		loops[index] = newLoop()
	}
	for range trials {
		rates := make([]float64, threads)
		var group sync.WaitGroup
		for index, loop := range loops {
			group.Go(func() {
				start, operations := time.Now(), 0.0
				for time.Since(start) < duration {
					operations += loop()
				}
				rates[index] = operations / time.Since(start).Seconds()
			})
		}
		group.Wait()
		var sum float64
		for _, own := range rates {
			sum += own
		}
		best = max(best, sum)
	}
	return best
}

// byteCodes is the kind whose bare loop the whole job is held against.
var byteCodes = tiles.Kind{Group: 32}

func barePeak(kind tiles.Kind, threads int) float64 {
	return rate(threads, func() func() float64 { return func() float64 { return tiles.BareLoop(kind, 100_000) } })
}

// tileLoop multiplies a piece of an expert, as a run does: packed weights against a few hundred tokens.
func tileLoop(kind tiles.Kind) func() float64 {
	const rows, columns, tokens = 128, 2048, 384
	fill := func(values []float32) []float32 {
		for index := range values {
			values[index] = rand.Float32() - 0.5
		}
		return values
	}
	var band tiles.Band
	band.Reset(kind, columns)
	for row := range tiles.StripRows {
		fill(band.Floats(row))
		if kind.Integer() {
			integers := band.Integers(row)
			fill(integers.Scales)
			fill(integers.Minimums)
			for index := range integers.Codes {
				integers.Codes[index] = int8(rand.N(1 << (cmp.Or(kind.CodeBits, 8) - 1)))
			}
		}
	}
	var panel tiles.Panel
	panel.Reset(kind, rows, columns)
	for row := 0; row < rows; row += tiles.StripRows {
		panel.Pack(row, &band)
	}
	input := tiles.Input{
		Floats: fill(make([]float32, tokens*columns)), Records: make([]tiles.Record, tokens*columns/tiles.RecordValues),
		Stride: columns,
	}
	input.Shorts = make([]tiles.Short, tokens*tiles.Shorts(columns))
	input.Set(kind, 0, 0, input.Floats)
	product := tiles.Product{Count: tokens, Input: input, Output: make([]float32, tokens*rows), Stride: rows}
	return func() float64 {
		panel.Multiply(&product)
		return 2 * rows * columns * tokens
	}
}

// reportKernels prints each tile's share of the best bare loop for its operands.
func reportKernels(threads int) {
	fmt.Printf("%-44s %7s %9s %8s\n", "tile", "GOP/s", "bare loop", "of that")
	show := func(name string, kind tiles.Kind) {
		measured, peak := rate(threads, func() func() float64 { return tileLoop(kind) }), barePeak(kind, threads)
		fmt.Printf("%-44s %7.0f %9.0f %6.1f %%\n", name, measured/1e9, peak/1e9, 100*measured/peak)
	}
	show("float32", tiles.Kind{})
	if tiles.HasShortTiles() {
		show("16 bits", tiles.Kind{Short: true})
	}
	for _, name := range []string{"Q8_0", "Q6_K", "Q5_K", "Q4_K", "Q4_0", "Q2_K"} {
		format, _ := formats.ByName(name)
		show("8 bits, "+name, tiles.KindOf(format))
	}
}
