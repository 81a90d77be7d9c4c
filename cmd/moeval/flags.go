package main

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/internal/machine"
)

// runFlags are the flags that every run takes.
type runFlags struct {
	arguments []string // as typed

	ref                    string
	coders, data, failIf   []string
	context, limit         int
	precision, memory, out string
	threads                int
	tiers                  []float64
	seed                   uint64
	json, force            bool
	calibration            []string
	calibrationLimit       int
	profile                string
	long                   longFlags

	// These count only if the command registers them.
	generation generationFlags
	servers    serverFlags
}

// register adds the flags. A command with a default ref and coder does not require them.
func (f *runFlags) register(command *cobra.Command, dataUsage string) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.coders, "coder", f.coders, "the `model` to measure: a file, a folder, org/name[@rev][:QUANT], a server's URL, quant:Q4_0[,experts], prune:K[,CRITERION] or tiered:HOT,WARM,COLD; repeatable")
	flags.StringVar(&f.ref, "ref", f.ref, "the `model` that it was made from: a GGUF file, a Hugging Face folder, org/name[@rev][:QUANT], a server's URL, or demo")
	flags.StringArrayVar(&f.data, "data", f.data, dataUsage)
	flags.IntVar(&f.context, "ctx", 0, "`tokens` in a window (default: 2048 for text, 512 under --protocol llama.cpp, else the model's limit)")
	flags.IntVar(&f.limit, "limit", 0, "take the first `N` sequences or problems of each --data")
	flags.StringVar(&f.precision, "precision", "auto",
		"`auto`: mean KLD within 2 % of exact's; exact: float32; fast: 8-bit activations, which overstates good coders")
	flags.Float64SliceVar(&f.tiers, "tiers", nil, "`percentages` of experts that are hot and warm (default 15,30)")
	flags.Lookup("tiers").DefValue = "" // or the help would add the empty list
	flags.StringArrayVar(&f.calibration, "calibration", nil, "`FILE` of text or chats on which prune: and tiered: rank the experts; repeatable (default: sample)")
	flags.IntVar(&f.calibrationLimit, "calibration-limit", 0, "take the first `N` sequences of each --calibration")
	flags.StringVar(&f.profile, "profile", "", "`FILE` from 'moeval experts', which ranks the experts and gives their tiers")
	flags.IntVar(&f.threads, "threads", 0, "`number` of threads (default: the cores that the process may use)")
	flags.StringVar(&f.memory, "memory", "", "`size` to stay within, such as 8G (default: half of what the process may use)")
	flags.StringVar(&f.out, "out", "", "`folder` for the results (default runs/COMMAND-TIMESTAMP)")
	flags.BoolVar(&f.force, "force", false, "replace the run that --out already holds")
	flags.BoolVar(&f.json, "json", false, "print result.json in place of the summary")
	flags.Uint64Var(&f.seed, "seed", 0, "`number` that seeds sampling, random pruning, and the resampling behind the intervals of KLD percentiles")
	flags.StringArrayVar(&f.failIf, "fail-if", nil, "exit with status 3 if a `condition` such as 'mean_kld>0.05' holds; repeatable")

	f.long.register(command)

	offer(command, "precision", "auto", "exact", "fast")
	if err := command.MarkFlagDirname("out"); err != nil {
		panic(err) // the flag was added just above
	}
}

// registerWithout is register for a command that has no use for some of the flags, such as "coder".
func (f *runFlags) registerWithout(command *cobra.Command, dataUsage string, omitted ...string) {
	all := &cobra.Command{}
	f.register(all, dataUsage)
	command.Flags().SortFlags = false
	all.Flags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(omitted, flag.Name) {
			command.Flags().AddFlag(flag)
		}
	})
}

// offered is the annotation that holds a flag's values for the shell.
const offered = "moeval_offered"

// offer lets the shell complete a flag's values.
func offer(command *cobra.Command, flag string, values ...string) {
	if err := command.Flags().SetAnnotation(flag, offered, values); err != nil {
		panic(err) // no such flag
	}
}

// registerOffers is only for the shell's requests: cobra keeps what is registered until the process ends.
func registerOffers(root *cobra.Command) {
	for _, command := range root.Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if values := flag.Annotations[offered]; values != nil {
				complete := cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
				_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // fails only if it has one already
			}
		})
	}
}

// settings checks the flags and resolves their defaults.
func (f *runFlags) settings(command *cobra.Command) (s evals.Settings, err error) {
	given, paired := command.Flags().Changed, command.Flags().Lookup("coder") != nil
	switch {
	case !paired && f.ref == "":
		return s, usagef("name the model with --ref")
	case paired && (f.ref == "" || len(f.coders) == 0 || slices.Contains(f.coders, "")):
		return s, usagef("name both models: --coder is the one to measure, and --ref the one that it was made from")
	case !slices.Contains([]string{"auto", "exact", "fast"}, f.precision):
		return s, usagef("--precision is auto, exact or fast, not %q", f.precision)
	case given("ctx") && f.context < 3:
		return s, usagef("--ctx must be at least 3")
	case given("limit") && f.limit < 1:
		return s, usagef("--limit must be at least 1")
	case given("calibration-limit") && f.calibrationLimit < 1:
		return s, usagef("--calibration-limit must be at least 1")
	case given("profile") && (f.profile == "" || given("calibration") || given("calibration-limit")):
		return s, usagef("--profile names a file, and takes the place of --calibration")
	case given("threads") && (f.threads < 1 || f.threads > mostThreads):
		return s, usagef("--threads must be from 1 to %d", mostThreads)
	case given("tiers") && (len(f.tiers) != 2 || !(f.tiers[0] >= 0 && f.tiers[1] >= 0 && f.tiers[0]+f.tiers[1] <= 100)):
		return s, usagef("--tiers takes two percentages that sum to at most 100, such as 15,30")
	}
	s = evals.Settings{
		Ref: f.ref, Coders: f.coders, Context: f.context, Limit: f.limit, Seed: f.seed,
		Exact: f.precision == "exact", Fast: f.precision == "fast",
		Threads: cmp.Or(f.threads, machine.Cores()), Memory: machine.Memory() / 2, TierPercents: &[2]float64{15, 30},
	}
	if s.Long, err = f.long.options(command); err != nil {
		return s, err
	}
	if given("tiers") {
		s.TierPercents = (*[2]float64)(f.tiers)
	}
	if given("memory") {
		if s.Memory, err = machine.ParseBytes(f.memory); err != nil {
			return s, usagef("--memory: %w", err)
		} else if s.Memory == 0 {
			return s, usagef("--memory must be above 0")
		}
	}
	if s.Data, err = parseAllData(f.data); err != nil {
		return s, err
	}
	s.Calibration = evals.Calibration{Limit: f.calibrationLimit, Profile: f.profile}
	if s.Calibration.Data, err = parseAllData(f.calibration); err != nil {
		return s, err
	}
	if s.Generation, err = f.generation.settings(command, s.HasServer()); err != nil {
		return s, err
	}
	s.Servers, err = f.servers.settings(command, s.HasServer())
	return s, err
}

// refuse returns a usage error if any of some flags was given.
func refuse(command *cobra.Command, why string, flags ...string) error {
	if at := slices.IndexFunc(flags, command.Flags().Changed); at >= 0 {
		return usagef("--%s %s", flags[at], why)
	}
	return nil
}

func parseAllData(texts []string) (all []evals.Data, err error) {
	for _, text := range texts {
		data := parseData(text)
		if data.Path == "" {
			return nil, usagef("%q names no file of data", text)
		}
		all = append(all, data)
	}
	return all, nil
}

const mostThreads = 4096

// parseData reads [NAME=]FILE. A file whose own name holds "=" is taken whole.
func parseData(text string) evals.Data {
	domain, path, named := strings.Cut(text, "=")
	if _, err := os.Stat(text); !named || err == nil || strings.ContainsAny(domain, `/\`) {
		return evals.Data{Path: text}
	}
	return evals.Data{Domain: domain, Path: path}
}

func unlessZero[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

// resolved lists the settings for run.json, by their flags' names.
func (f *runFlags) resolved(s evals.Settings, context int) map[string]any {
	resolved := map[string]any{
		"ref": s.Ref, "coder": s.Coders, "data": f.data, "ctx": unlessZero(context), "limit": unlessZero(s.Limit),
		"precision": f.precision, "tiers": s.TierPercents[:], "seed": s.Seed, "threads": s.Threads, "memory": s.Memory,
		"fail-if": f.failIf,
	}
	if f.generation.modes != nil {
		resolved["mode"] = f.generation.mode
	}
	return resolved
}
