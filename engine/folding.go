package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/container"
)

// This file lists a checkpoint's tensors in few lines.

// FoldedTensors is stored tensors of one type and shape, whose names differ only in the numbers of layers or experts.
type FoldedTensors struct {
	// Name has sets in place of those numbers, as in blk.{0-2,5}.ffn_down.weight. Every combination of them is stored.
	Name string `json:"name"`
	// Numbers lists each set of the name, single numbers included. The first is usually the layers.
	Numbers [][]int `json:"numbers"`
	Type    string  `json:"type"`
	Shape   []int   `json:"shape"` // outermost first
	Tensors int     `json:"tensors"`
	Bytes   int64   `json:"bytes"` // of all of them

	pattern string
}

// numberMark stands for any number among the parts of a name. Being a number, it can be no other part.
const numberMark = "0"

// splitName takes the numbers out of a name's dotted parts.
func splitName(name string) (pattern string, numbers []int) {
	parts := strings.Split(name, ".")
	for index, part := range parts {
		if number, err := strconv.ParseUint(part, 10, 31); err == nil && strconv.Itoa(int(number)) == part {
			parts[index], numbers = numberMark, append(numbers, int(number))
		}
	}
	return strings.Join(parts, "."), numbers
}

// joinName puts a set in the place of each number.
func joinName(pattern string, sets [][]int) string {
	parts := strings.Split(pattern, ".")
	for index, part := range parts {
		if part == numberMark {
			parts[index], sets = formatSet(sets[0]), sets[1:]
		}
	}
	return strings.Join(parts, ".")
}

// formatSet writes ascending numbers as 7, or as {0-2,5}.
func formatSet(numbers []int) string {
	if len(numbers) == 1 {
		return strconv.Itoa(numbers[0])
	}
	var runs []string
	for start, end := 0, 1; start < len(numbers); start, end = end, end+1 {
		for end < len(numbers) && numbers[end] == numbers[end-1]+1 {
			end++
		}
		run := strconv.Itoa(numbers[start])
		if end-start > 1 {
			run += "-" + strconv.Itoa(numbers[end-1])
		}
		runs = append(runs, run)
	}
	return "{" + strings.Join(runs, ",") + "}"
}

// foldNumbers covers distinct tuples of one length by products of sets, each tuple once.
func foldNumbers(tuples [][]int) (products [][][]int) {
	if len(tuples[0]) == 0 {
		return [][][]int{{}}
	}
	rests := map[int][][]int{}
	for _, tuple := range tuples {
		rests[tuple[0]] = append(rests[tuple[0]], tuple[1:])
	}
	places := map[string]int{} // among the products, by their later sets
	for _, first := range slices.Sorted(maps.Keys(rests)) {
		for _, later := range foldNumbers(rests[first]) {
			key := fmt.Sprint(later)
			if place, known := places[key]; known {
				products[place][0] = append(products[place][0], first)
			} else {
				places[key] = len(products)
				products = append(products, append([][]int{{first}}, later...))
			}
		}
	}
	return products
}

// foldTensors puts the tensors that belong to no layer first, and then goes by name.
func foldTensors(tensors map[string]*container.Tensor) (rows []FoldedTensors) {
	type kind struct{ pattern, encoding, shape string }
	tuples, examples := map[kind][][]int{}, map[kind]*container.Tensor{}
	for name, tensor := range tensors {
		pattern, numbers := splitName(name)
		own := kind{pattern, tensor.Type, fmt.Sprint(tensor.Shape)}
		tuples[own], examples[own] = append(tuples[own], numbers), tensor
	}
	for own, example := range examples {
		for _, sets := range foldNumbers(tuples[own]) {
			count := 1
			for _, set := range sets {
				count *= len(set)
			}
			rows = append(rows, FoldedTensors{
				Name: joinName(own.pattern, sets), Numbers: sets, Type: example.Type, Shape: example.Shape,
				Tensors: count, Bytes: int64(count) * example.Bytes, pattern: own.pattern,
			})
		}
	}
	slices.SortFunc(rows, func(a, b FoldedTensors) int {
		return cmp.Or(min(len(a.Numbers), 1)-min(len(b.Numbers), 1), strings.Compare(a.pattern, b.pattern),
			slices.CompareFunc(a.Numbers, b.Numbers, slices.Compare))
	})
	return rows
}
