package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/longrun"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/gate"
	"github.com/moeval/moeval/results/wording"
)

func newMerge(arguments []string) *cobra.Command {
	f := &runFlags{arguments: arguments}
	command := &cobra.Command{
		Use:   "merge RUN...",
		Short: "Join the shards of a run into its result",
		Long: `Join the folders that --shard 0/N to N-1/N wrote. The result is that of the same run without --shard, apart
from its times. Neither the models nor the data are needed.`,
		Example: `  moeval kld --ref demo --coder quant:Q4_0 --shard 0/2 --out part-0
  moeval kld --ref demo --coder quant:Q4_0 --shard 1/2 --out part-1
  moeval merge part-0 part-1 --out whole`,
		Args: cobra.MinimumNArgs(1),
		RunE: work(func(command *cobra.Command, dirs []string) error { return merge(newExecution(command, f), dirs) }),
	}
	flags := command.Flags()
	flags.StringVar(&f.out, "out", "", "`folder` for the results (default runs/COMMAND-TIMESTAMP)")
	flags.BoolVar(&f.force, "force", false, "replace the run that --out already holds")
	flags.BoolVar(&f.json, "json", false, "print result.json in place of the summary")
	flags.StringArrayVar(&f.failIf, "fail-if", nil, "exit with status 3 if a `condition` such as 'mean_kld>0.05' holds; repeatable")
	return command
}

// saveShard takes the place of saving and printing results.
func (e *execution) saveShard(claimed *folder.Claimed) error {
	part, record := e.flags.long.Part, e.record
	part.Warnings = append(part.Warnings, e.changes...)
	record.Warnings = part.Warnings
	e.warn(part.Warnings...)
	document := &folder.ShardDocument{
		Kind: folder.ShardKind, FormatVersion: folder.ShardFormatVersion, Command: record.Command,
		Index: part.Shard.Index, Count: part.Shard.Count, Sequences: len(part.Numbers), WallSeconds: part.Seconds, WeightsWritten: e.weights.lastChanged(false),
	}
	err := claimed.WriteShard(document, record, func(path string) (err error) {
		if err = saving.Write(path, true, part); err == nil {
			document.Findings, err = folder.HashFile(path)
		}
		return err
	})
	if e.progress.Clear(); err == nil {
		err = claimed.Finish()
	}
	if err != nil {
		return err
	} else if e.flags.json {
		return printJSON(e.command, document)
	}
	_, err = fmt.Fprintf(e.command.OutOrStdout(), "Shard %v, of %s, is saved in %s. 'moeval merge' gives the figures, from all %d.\n",
		part.Shard, wording.Count(document.Sequences, "sequence"), printable(e.flags.out), part.Shard.Count)
	return err
}

func readParts(shards []folder.Shard) ([]longrun.Part, error) {
	parts := make([]longrun.Part, len(shards))
	for index, s := range shards {
		path := filepath.Join(s.Dir, results.ShardFile)
		if err := saving.Read(path, &parts[index]); err != nil {
			return nil, err
		} else if sum, err := folder.HashFile(path); err != nil || sum != s.Findings {
			return nil, cmp.Or(err, fmt.Errorf("%s does not belong to the shard in that folder", path))
		}
		mixed := results.MixedEngines("the first shard ran", shards[0].Run.Engine(), s.Run.Engine())
		parts[index].Warnings = append(parts[index].Warnings, mixed...)
		if slices.ContainsFunc(shards, func(other folder.Shard) bool { return mayHaveOtherWeights(s, other) }) {
			parts[index].Warnings = append(parts[index].Warnings, "some shards record only samples of their weights, and "+
				"files were written or copied after a shard began: if they were edited, the figures mix two models")
		}
	}
	return parts, nil
}

// mayHaveOtherWeights goes by times, for shards of the first release, which have no checksums.
func mayHaveOtherWeights(s, other folder.Shard) bool {
	unrecorded := s.Run.Fingerprints.Weights == nil || other.Run.Fingerprints.Weights == nil
	return unrecorded && s.WeightsWritten.After(other.Run.Started)
}

func merge(e *execution, dirs []string) error {
	defer e.progress.Clear()
	gates, gatesErr := parseGates(e.flags.failIf)
	own, err := e.newRecord()
	if err := cmp.Or(gatesErr, err); err != nil {
		return err
	}
	if out, err := os.Stat(e.flags.out); err == nil && slices.ContainsFunc(dirs, func(dir string) bool {
		info, _ := os.Stat(dir)
		return os.SameFile(info, out)
	}) {
		return usagef("--out %s is one of the folders to merge: choose another", e.flags.out)
	}
	shards, err := folder.ReadShards(dirs)
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		e.inputs = append(e.inputs, entriesOf(dir)...)
	}
	parts, err := readParts(shards)
	if err != nil {
		return err
	}
	merged, err := evals.Merge(e.command.Context(), parts, machine.Cores())
	if err != nil {
		return err
	}
	record := shards[0].Run
	record.Version, record.Arguments, record.Warnings, record.Settings = own.Version, own.Arguments, merged.Warnings, maps.Clone(record.Settings)
	delete(record.Settings, "shard")
	record.Settings["fail-if"] = e.flags.failIf
	return e.saveMerged(merged, record, gates)
}

func (e *execution) saveMerged(merged longrun.Merged, record results.Run, gates []gate.Gate) (err error) {
	switch {
	case merged.Sweep != nil:
		err = checkGates(merged.Sweep.Rows, gates)
	case merged.Routing != nil:
		err = checkGates(merged.Routing, gates)
	default:
		err = e.checkOutlines(merged.Folders, gates)
		for _, content := range merged.Folders {
			e.flags.coders = append(e.flags.coders, content.Document.Model)
		}
	}
	if err != nil {
		return err
	}
	claimed, err := e.claim(record)
	if err != nil {
		return err
	}
	defer e.release(claimed)
	e.warn(record.Warnings...)
	switch {
	case merged.Sweep != nil:
		if err := e.saveSweep(claimed, *merged.Sweep, record); err != nil {
			return err
		}
		return cmp.Or(claimed.Finish(), applyGates(gates, gated{document: merged.Sweep.Rows}))
	case merged.Routing != nil:
		return e.saveProfile(claimed, *merged.Routing, merged.Profile, record, gates)
	}
	return e.saveFolders(claimed, merged.Folders, record, gates)
}
