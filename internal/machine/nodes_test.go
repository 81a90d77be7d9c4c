package machine

import (
	"reflect"
	"testing"
	"testing/fstest"
)

func TestThreadsAreDealtToNodesByTheirAllowedCPUs(t *testing.T) {
	folder := fstest.MapFS{
		"online":        {Data: []byte("0-1,3-4\n")},
		"node0/cpulist": {Data: []byte("0-3,8-9\n")},
		"node1/cpulist": {Data: []byte("\n")}, // memory alone
		"node3/cpulist": {Data: []byte("4-6\n")},
		"node4/cpulist": {Data: []byte("7\n")},
	}
	nodes := readNodes(folder, func(cpu int) bool { return cpu != 7 })
	if want := []Node{{0, []int{0, 1, 2, 3, 8, 9}}, {3, []int{4, 5, 6}}}; !reflect.DeepEqual(nodes, want) {
		t.Fatalf("the nodes are %v, want %v", nodes, want)
	}
	for thread, want := range []int{0, 0, 0, 0, 3, 3} {
		if got := NodeOf(nodes, thread, 6).Number; got != want {
			t.Errorf("thread %d is on node %d, want %d", thread, got, want)
		}
	}
	if nodes := readNodes(fstest.MapFS{}, func(int) bool { return true }); nodes != nil {
		t.Errorf("a system without NUMA has %v", nodes)
	}
}

func TestASmallRunIsLeftToTheSystem(t *testing.T) {
	two := []Node{{0, []int{0, 1, 2, 3}}, {1, []int{4, 5, 6, 7}}}
	if NodesFor(two, 3) != nil || len(NodesFor(two, 4)) != 2 || NodesFor(two[:1], 4) != nil {
		t.Error("only a run with half of a machine of several nodes is to be placed")
	}
}
