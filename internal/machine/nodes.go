package machine

import (
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// Node is a NUMA node: cores, and the memory that is nearest to them.
type Node struct {
	Number int
	CPUs   []int
}

// readNodes lists the nodes that have any of the allowed CPUs, from a Linux system's folder of nodes.
func readNodes(folder fs.FS, allowed func(cpu int) bool) (nodes []Node) {
	online, _ := fs.ReadFile(folder, "online")
	for _, number := range parseRanges(string(online)) {
		list, _ := fs.ReadFile(folder, "node"+strconv.Itoa(number)+"/cpulist")
		cpus := slices.DeleteFunc(parseRanges(string(list)), func(cpu int) bool { return !allowed(cpu) })
		if len(cpus) > 0 {
			nodes = append(nodes, Node{number, cpus})
		}
	}
	return nodes
}

// parseRanges reads a list such as "0-3,8".
func parseRanges(text string) (numbers []int) {
	for part := range strings.SplitSeq(strings.TrimSpace(text), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		for ; firstErr == nil && lastErr == nil && first <= last; first++ {
			numbers = append(numbers, first)
		}
	}
	return numbers
}

// NodesFor returns the nodes that so many threads should be spread over, or nil to leave them to the system. A run
// with less than half of the machine may have others beside it, which would all crowd onto the same nodes.
func NodesFor(nodes []Node, threads int) []Node {
	if len(nodes) < 2 || 2*threads < countCPUs(nodes) {
		return nil
	}
	return nodes
}

func countCPUs(nodes []Node) (total int) {
	for _, node := range nodes {
		total += len(node.CPUs)
	}
	return total
}

// NodeOf deals threads out to nodes in proportion to their CPUs.
func NodeOf(nodes []Node, thread, threads int) Node {
	place := thread * countCPUs(nodes) / threads
	for _, node := range nodes {
		if place < len(node.CPUs) {
			return node
		}
		place -= len(node.CPUs)
	}
	return Node{}
}
