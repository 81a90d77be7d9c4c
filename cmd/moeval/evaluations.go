package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	campaigndoc "github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/compare"
	expertsdoc "github.com/moeval/moeval/results/experts"
	kvdoc "github.com/moeval/moeval/results/kv"
	mixdoc "github.com/moeval/moeval/results/mix"
	prunedoc "github.com/moeval/moeval/results/prune"
	"github.com/moeval/moeval/results/schema"
)

// evaluation is a command that the driver runs.
type evaluation struct {
	name string
	// define declares its flags, and returns its help and the function that prepares it.
	define func(*flags) (cobra.Command, preparer)
	// merge joins its shards. It is nil if the command takes no --shard.
	merge func(context.Context, *driver, task.Parts) (*plan, error)
	// schemas describe the files that only it writes. docs/schemas is generated from them.
	schemas []schema.Document
}

// evaluations is the one table of them.
func evaluations() []evaluation {
	type schemas = []schema.Document
	return []evaluation{
		{"demo", defineDemo, mergeComparison, nil},
		{results.KLD, defineKLD, mergeComparison, nil},
		{"layers", defineLayers, mergeComparison, nil},
		{results.AIME2025, defineAIME, mergeComparison, nil},
		{results.LiveCodeBench, defineLiveCodeBench, mergeComparison, nil},
		{"suite", defineSuite, mergeComparison, nil},
		{results.LongBench, defineLongBench, mergeComparison, nil},
		{"grade", defineGrade, nil, schemas{schema.Grades}},
		{"experts", defineExperts, mergeExperts, schemas{expertsdoc.Schema, expertsdoc.ProfileSchema}},
		{"prune", definePrune, mergePrune, schemas{prunedoc.Schema}},
		{results.MixCommand, defineMix, nil, schemas{mixdoc.Schema, mixdoc.SensitivitiesSchema}},
		{"kv", defineKV, nil, schemas{kvdoc.Schema}},
		{"campaign", defineCampaign, nil,
			schemas{campaigndoc.Schema, campaigndoc.ExchangeSchema, campaigndoc.BestSchema}},
		{"merge", defineMerge, nil, nil},
		{"compare", defineCompare, nil, schemas{compare.Schema[prunedoc.Listing, kvdoc.Listing]()}},
	}
}

// command makes the evaluation's command. typed is the whole command line.
func (e evaluation) command(defaults task.Settings, typed []string) *cobra.Command {
	f := &flags{Settings: defaults, command: e.name}
	command, prepare := e.define(f)
	command.Use = strings.TrimSpace(e.name + " " + command.Use)
	if f.has("coder") {
		command.Args = func(command *cobra.Command, _ []string) error { return f.groupCoders(command, typed) }
	} else if command.Args == nil {
		command.Args = cobra.NoArgs
	}
	f.attach(&command)
	command.RunE = work(func(command *cobra.Command, arguments []string) error {
		f.arguments = arguments
		return newDriver(command, f, typed).drive(command.Context(), prepare)
	})
	return &command
}
