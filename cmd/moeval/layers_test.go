package main

import (
	"slices"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
)

func TestLayers(t *testing.T) {
	short := isolate(t)
	layers := func(more ...string) []string { return append([]string{"layers"}, short(more...)[1:]...) }
	for _, list := range []string{"a", "3-1", "-1", "1,,2"} {
		evalstest.Contains(t, moeval(t, statusUsage, layers("--layers", list)...).stderr, "--layers takes")
	}
	moeval(t, statusUsage, layers("--fail-if", "checkpoint_layers.0.attributed_kld>0")...)
	nothingWritten(t)

	printed := moeval(t, statusGate, layers("--layers", "3, 0-1", "--attribute", "--out", "run", "--fail-if",
		"checkpoint_layers.3.attributed_kld>0")...)
	evalstest.Contains(t, printed.stdout, "Costliest layers", "KLD alone", "experts.*.")
	folder, err := results.Read("run")
	evalstest.Must(t, err)
	var detailed []int
	for _, layer := range folder.Document.KLD.Layers {
		if layer.LayerDetail != nil {
			detailed = append(detailed, layer.Layer)
		}
	}
	if !slices.Equal(detailed, []int{0, 1, 3}) || folder.Document.KLD.Attribution == nil {
		t.Errorf("the saved run details the layers %v", detailed)
	}
}
