package prune

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/metrics/moe"
)

func TestShardsThatKeepOtherExpertsDoNotMerge(t *testing.T) {
	var parts task.Parts
	for index := range 2 {
		var own finding
		own.Selections = []moe.Selection{{Experts: 4, Kept: []int32{int32(index), 3}}}
		sweep, err := json.Marshal(findings{Variants: []finding{own}})
		if err != nil {
			t.Fatal(err)
		}
		parts = append(parts, task.Part{
			Shard: task.Shard{Index: index, Count: 2}, Sweep: sweep, Passes: make([][2]task.Pass, 1),
		})
	}
	if _, err := Merge(parts); !strings.Contains(fmt.Sprint(err), "keeps other experts in shard 1/2") {
		t.Errorf("got %v", err)
	}
}
