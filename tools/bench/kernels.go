package main

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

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

func barePeak(integer bool, threads int) float64 {
	return rate(threads, func() func() float64 { return func() float64 { return tiles.BareLoop(integer, 100_000) } })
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
				integers.Codes[index] = int8(rand.Uint32())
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
	tiles.Quantize(input.Records, input.Floats)
	product := tiles.Product{Count: tokens, Input: input, Output: make([]float32, tokens*rows), Stride: rows}
	return func() float64 {
		panel.Multiply(&product)
		return 2 * rows * columns * tokens
	}
}

// reportKernels prints each tile's share of its peak, and returns the 8-bit peak.
func reportKernels(threads int) float64 {
	integerPeak, floatPeak := barePeak(true, threads), barePeak(false, threads)
	fmt.Printf("%-44s %7s %8s\n", "kernel", "GOP/s", "of peak")
	fmt.Printf("%-44s %7.0f\n%-44s %7.0f\n", "bare int8 loop", integerPeak/1e9, "bare float32 loop", floatPeak/1e9)
	for _, tile := range []struct {
		name string
		kind tiles.Kind
	}{
		{"float32 (BF16, F16, F32, exact)", tiles.Kind{}},
		{"int8, scale per 32 (Q8_0, Q4_0, IQ4_XS)", tiles.Kind{Group: 32}},
		{"int8, scale and minimum per 32 (Q4_K, Q5_K)", tiles.Kind{Group: 32, HasMinimum: true}},
		{"int8, scale per 16 (Q6_K, Q3_K)", tiles.Kind{Group: 16}},
		{"int8, scale and minimum per 16 (Q2_K)", tiles.Kind{Group: 16, HasMinimum: true}},
	} {
		peak := floatPeak
		if tile.kind.Integer() {
			peak = integerPeak
		}
		measured := rate(threads, func() func() float64 { return tileLoop(tile.kind) })
		fmt.Printf("%-44s %7.0f %6.1f %%\n", tile.name, measured/1e9, 100*measured/peak)
	}
	return integerPeak
}
