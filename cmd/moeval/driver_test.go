package main

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

type flock struct {
	Sheep int `json:"sheep"`
}

// defineCount is a whole evaluation, whose page has a fault.
func defineCount(f *flags) (cobra.Command, preparer) {
	var document flock
	f.add(&document.Sheep, "sheep", "`number` to count").atLeast(1)
	f.addOutput("count", "'sheep>1' holds")
	present := func(results.Run) output {
		return output{document: document, page: func() page.Page { panic("no page") }}
	}
	return cobra.Command{}, func(context.Context, *driver) (*plan, error) {
		return finished(findings{[]string{"one strayed"}, present}, document), nil
	}
}

func TestARowIsAllThatTheDriverNeeds(t *testing.T) {
	isolate(t)
	var stdout, stderr bytes.Buffer
	command := evaluation{name: "count", define: defineCount}.command(task.Defaults(), nil)
	command.SetArgs([]string{"--sheep", "3", "--out", "run", "--json", "--fail-if", "sheep>2"})
	command.SetOut(&stdout)
	command.SetErr(&stderr)
	command.SilenceUsage = true
	err := command.ExecuteContext(t.Context())
	if failed, _ := errors.AsType[failure](err); failed.status != statusGate {
		t.Fatalf("got %v, want the gate to hold", err)
	}
	evalstest.Contains(t, stderr.String(), "warning: one strayed", "the results are saved in run", "no page")
	if saved := readText(t, "run", "result.json"); saved != stdout.String() || decode[flock](t, saved).Sheep != 3 {
		t.Errorf("saved %s, and printed %s", saved, &stdout)
	}
	record := decode[results.Run](t, readText(t, "run", "run.json"))
	want := map[string]any{"sheep": 3.0, "out": "run", "fail-if": []any{"sheep>2"}}
	if !reflect.DeepEqual(record.Settings, want) || !slices.Equal(record.Warnings, []string{"one strayed"}) {
		t.Errorf("run.json has %v and %q", record.Settings, record.Warnings)
	}
}
