package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

// evaluation is a command that the driver runs.
type evaluation struct {
	name string
	// define declares its flags, and returns its help and the function that prepares it.
	define func(*flags) (cobra.Command, preparer)
	// merge joins its shards. It is nil if the command takes no --shard.
	merge func(context.Context, *driver, task.Parts) (*plan, error)
}

// evaluations is the one table of them.
func evaluations() []evaluation {
	return []evaluation{
		{"demo", defineDemo, mergeComparison},
		{results.KLD, defineKLD, mergeComparison},
		{"layers", defineLayers, mergeComparison},
		{results.AIME2025, defineAIME, mergeComparison},
		{results.LiveCodeBench, defineLiveCodeBench, mergeComparison},
		{"suite", defineSuite, mergeComparison},
		{results.LongBench, defineLongBench, mergeComparison},
		{"grade", defineGrade, nil},
		{"experts", defineExperts, mergeExperts},
		{"prune", definePrune, mergePrune},
		{"kv", defineKV, nil},
		{"campaign", defineCampaign, nil},
		{"merge", defineMerge, nil},
		{"compare", defineCompare, nil},
	}
}

// command makes the evaluation's command. typed is the whole command line.
func (e evaluation) command(defaults task.Settings, typed []string) *cobra.Command {
	f := &flags{Settings: defaults, command: e.name}
	command, prepare := e.define(f)
	command.Use = strings.TrimSpace(e.name + " " + command.Use)
	if command.Args == nil {
		command.Args = cobra.NoArgs
	}
	command.Flags().SortFlags = false
	for _, o := range f.options {
		command.Flags().AddFlag(o.Flag)
	}
	command.RunE = work(func(command *cobra.Command, arguments []string) error {
		f.arguments = arguments
		return newDriver(command, f, typed).drive(command.Context(), prepare)
	})
	return &command
}
