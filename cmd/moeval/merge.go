package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/page"
)

func defineMerge(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "RUN...",
		Short: "Join the shards of a run into its result",
		Long: `Join the folders that --shard 0/N to N-1/N wrote. The result is that of the same run without --shard,
apart from its times. Neither the models nor the data are needed.`,
		Example: `  moeval kld --ref demo --coder quant:Q4_0 --shard 0/2 --out part-0
  moeval kld --ref demo --coder quant:Q4_0 --shard 1/2 --out part-1
  moeval merge part-0 part-1 --out whole`,
		Args: cobra.MinimumNArgs(1),
	}
	f.addOutput("COMMAND", "'mean_kld>0.05' holds")
	f.addCard()
	return help, prepareMerge
}

// prepareMerge has the driver go on as the first shard's command would have without --shard.
func prepareMerge(ctx context.Context, d *driver) (*plan, error) {
	dirs := d.arguments
	out, _ := os.Stat(d.out)
	for _, dir := range dirs {
		if info, _ := os.Stat(dir); os.SameFile(info, out) {
			return nil, usagef("--out %s is one of the folders to merge: choose another", d.out)
		}
	}
	shards, err := folder.ReadShards(dirs)
	if err != nil {
		return nil, err
	}
	parts, err := readParts(shards)
	if err != nil {
		return nil, err
	}
	first, table := shards[0].Run, evaluations()
	row := slices.IndexFunc(table, func(e evaluation) bool { return e.name == first.Command && e.merge != nil })
	if row < 0 {
		return nil, fmt.Errorf("%s is a shard of %q, which this moeval cannot merge", shards[0].Dir, first.Command)
	}
	p, err := table[row].merge(ctx, d, parts)
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		p.inputs = append(p.inputs, entriesOf(dir)...)
	}
	p.Record.Settings, p.Record.Fingerprints, p.Record.Warnings = first.Settings, first.Fingerprints, parts.Warnings()
	delete(p.Record.Settings, "shard")
	maps.Copy(p.Record.Settings, d.recorded())
	first.Version, first.Arguments = d.record.Version, d.record.Arguments
	for _, s := range shards {
		first.AddFellBack(s.Run.FellBack)
	}
	d.record = first
	return p, nil
}

func readParts(shards []folder.Shard) (task.Parts, error) {
	parts := make(task.Parts, len(shards))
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
			parts[index].Warnings = append(parts[index].Warnings,
				"some shards record only samples of their weights, and "+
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

// shardFindings are saved for merge, and have no figures.
func (d *driver) shardFindings(part *task.Part) findings {
	return findings{part.Warnings, func(record results.Run) output {
		part.Warnings = record.Warnings
		document := &folder.ShardDocument{
			Kind: folder.ShardKind, FormatVersion: folder.ShardFormatVersion, Command: record.Command,
			Index: part.Shard.Index, Count: part.Shard.Count, Sequences: len(part.Numbers),
			WallSeconds: part.Seconds, WeightsWritten: d.weights.lastChanged(false),
		}
		write := func(path string) (err error) {
			if err := saving.Write(path, true, part); err != nil {
				return err
			}
			document.Findings, err = folder.HashFile(path)
			return err
		}
		return output{
			document: document,
			save: func(claimed *folder.Claimed, _ func(string) error) error {
				return claimed.WriteShard(document, record, write)
			},
			print: func() error {
				_, err := fmt.Fprintf(d.stdout,
					"Shard %v, of %s, is saved in %s. 'moeval merge' gives the figures, from all %d.\n",
					part.Shard, page.Count(document.Sequences, "sequence"), printable(d.out), part.Shard.Count)
				return err
			},
		}
	}}
}
