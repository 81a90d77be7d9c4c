package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine/server/probe"
	"github.com/moeval/moeval/evals/campaign"
	"github.com/moeval/moeval/results"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

type campaignFlags struct {
	runFlags
	own                          campaign.Options
	list, dryRun, updateBest     bool
	cell, backend, control, best string
	crossHost                    []string
}

func (f *campaignFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.own.Program, "server", "", "the `PROGRAM` to start for each block of each cell, with the manifest's arguments")
	flags.StringVar(&f.own.URL, "url", "", "`URL` of a server that is already running, in place of --server")
	flags.StringVar(&f.own.Dialect, "dialect", "", "`name` of the server's kind: "+strings.Join(probe.Dialects, ", ")+" (default: detected)")
	flags.StringVar(&f.own.Models, "models", "", "`folder` in which the manifest's models are looked for, by their file names")
	flags.BoolVar(&f.list, "list", false, "list the chosen cells, and run nothing")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the commands that would start the servers, and run nothing")
	flags.StringVar(&f.cell, "cell", "", "choose the cells in whose id a `REGEX` finds a match")
	flags.StringVar(&f.backend, "backend", "", "choose the cells whose back ends, such as CPU or CPU+CUDA, a `REGEX` matches whole")
	flags.StringSliceVar(&f.own.Only, "only", nil, "run only these `blocks`, of "+strings.Join(campaigndoc.BlockNames, ", "))
	flags.StringVar(&f.own.ISA, "isa", "", "the instruction `set` whose time-outs hold, such as AVX2 or AVX512 (default: this machine's)")
	flags.StringVar(&f.own.ControlURL, "control-url", "", "`URL` of a running server without speculation, whose tokens must be matched")
	flags.StringVar(&f.control, "control", "", "`PATH` of the control's recorded tokens, such as an earlier campaign's folder")
	flags.StringArrayVar(&f.crossHost, "cross-host-url", nil, "`[ID=]URL` of the running server of a cross_host_e2e entry, or of all; repeatable")
	flags.StringVar(&f.best, "best", "", "`FILE` of the best rates so far, to which the benchmark is held")
	flags.BoolVar(&f.updateBest, "update-best", false, "raise the rates in --best, and create it if need be")
	flags.Float64Var(&f.own.Tolerance, "tolerance", 10, "`percentage` by which a rate may fall below its best")
	flags.Float64Var(&f.own.MinAgreement, "min-agreement", 80, "`percentage` of the server's greedy tokens that must be the first choice of --ref")
	f.registerWithout(command, "", append(refCacheFlags, "coder", "data", "ctx", "limit", "tiers", "calibration", "calibration-limit", "profile", "seed", "shard")...)
	flags.Lookup("ref").Usage = "the `model` that scores the server's tokens in the built-in engine: a GGUF file, a Hugging Face folder or org/name[@rev][:QUANT]"
	flags.Lookup("fail-if").Usage = "exit with status 3 if a `condition` such as 'decode_tok_s<20' holds; repeatable"
	offer(command, "dialect", probe.Dialects...)
	offer(command, "only", campaigndoc.BlockNames...)
	offer(command, "isa", "AVX2", "AVX512")
}

func (f *campaignFlags) plans() bool { return f.list || f.dryRun }

// check refuses flags that contradict each other or would be ignored.
func (f *campaignFlags) check(command *cobra.Command) (err error) {
	unknown := slices.IndexFunc(f.own.Only, func(name string) bool { return !slices.Contains(campaigndoc.BlockNames, name) })
	switch o := f.own; {
	case o.Program != "" && o.URL != "":
		return usagef("give --server to start a server or --url for a running one, not both")
	case o.Program == "" && o.URL == "" && f.crossHost == nil && !f.plans():
		return usagef("name the server: --server PROGRAM starts one for each cell, and --url uses a running one; --list and --dry-run need none")
	case f.list && f.dryRun:
		return usagef("give --list or --dry-run, not both")
	case o.Dialect != "" && !slices.Contains(probe.Dialects, o.Dialect):
		return usagef("--dialect is one of %s, not %q", strings.Join(probe.Dialects, ", "), o.Dialect)
	case unknown >= 0:
		return usagef("--only takes %s, not %q", strings.Join(campaigndoc.BlockNames, ", "), o.Only[unknown])
	case o.ControlURL != "" && f.control != "":
		return usagef("give --control-url or --control, not both")
	case !(o.Tolerance >= 0 && o.Tolerance < 100):
		return usagef("--tolerance is a percentage from 0 to below 100")
	case !(o.MinAgreement >= 0 && o.MinAgreement <= 100):
		return usagef("--min-agreement is a percentage from 0 to 100")
	}
	if f.ref == "" {
		err = refuse(command, "is for the built-in engine, which only --ref uses", "min-agreement", "threads", "memory", "precision", "stream")
	}
	if f.best == "" {
		err = cmp.Or(err, refuse(command, "needs --best FILE", "update-best", "tolerance"))
	}
	return cmp.Or(err, f.checkURLs())
}

func (f *campaignFlags) checkURLs() error {
	var names []string
	for _, given := range [][2]string{{"url", f.own.URL}, {"control-url", f.own.ControlURL}} {
		if given[1] != "" {
			client, err := probe.New(given[1])
			if err != nil {
				return usagef("--%s: %w", given[0], err)
			}
			names = append(names, client.Name())
		}
	}
	if len(names) == 2 && names[0] == names[1] {
		return usagef("--control-url names the server that is under test, which cannot be its own control")
	}
	return nil
}

// options reads the flags, and the files that they name.
func (f *campaignFlags) options(record results.Run) (o campaign.Options, err error) {
	o = f.own
	o.Processor, o.NewBest = record.CPU, f.updateBest
	o.ISA = strings.ToUpper(cmp.Or(o.ISA, map[string]string{"vnni": "avx512"}[record.Kernels], record.Kernels))
	if f.cell != "" {
		if o.Cell, err = regexp.Compile(f.cell); err != nil {
			return o, usagef("--cell: %w", err)
		}
	}
	if f.backend != "" {
		// The + between back ends stands for itself, as well as for a repeat.
		if _, err = regexp.Compile(f.backend); err == nil {
			o.Backend, err = regexp.Compile("(?i)^(?:" + regexp.QuoteMeta(f.backend) + "|" + f.backend + ")$")
		}
		if err != nil {
			return o, usagef("--backend: %w", err)
		}
	}
	o.CrossHost = map[string]string{}
	for _, text := range f.crossHost {
		id, location, named := strings.Cut(text, "=")
		if !named || strings.Contains(id, "://") {
			id, location = "", text
		}
		if _, err := probe.New(location); err != nil {
			return o, usagef("--cross-host-url: %w", err)
		} else if o.CrossHost[id] != "" {
			return o, usagef("--cross-host-url is given twice for the same entries: write ID=URL for each")
		}
		o.CrossHost[id] = location
	}
	return o, f.readFiles(&o)
}

func (f *campaignFlags) readFiles(o *campaign.Options) (err error) {
	if o.Program != "" && !f.plans() {
		if _, err := exec.LookPath(o.Program); err != nil {
			return usagef("--server names one program, without arguments, and this one cannot be run: %w", err)
		}
	}
	if o.Models != "" && !f.plans() && !isFolder(o.Models) {
		return usagef("--models: %s is no folder", o.Models)
	}
	if f.control != "" {
		if o.Recorded, err = campaigndoc.ReadRecorded(f.control); err != nil {
			return err
		}
	}
	switch {
	case f.best == "":
	case exists(f.best):
		o.Best, err = campaigndoc.ReadBest(f.best)
	case !f.updateBest:
		err = usagef("--best: there is no file %s; --update-best creates it", f.best)
	case !isFolder(filepath.Dir(f.best)):
		err = usagef("--best: there is no folder %s", filepath.Dir(f.best))
	default:
		o.Best = campaigndoc.NewBest()
	}
	return err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
