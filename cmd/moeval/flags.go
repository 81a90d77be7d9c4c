package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/kernels"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/gate"
	"github.com/moeval/moeval/results/page"
)

// flags are one command's options, and the settings that they write into.
type flags struct {
	task.Settings
	command   string
	arguments []string // those that are no flags
	options   []*option

	// coderGroups has the words after each --coder, and names the name that some of those models were given.
	coderGroups [][]string
	names       map[string]string
	donorGroups [][]string // the words after each --from

	gpu       gpuChoice
	gpuMemory int64 // bytes; 0 for the default

	out         string
	force, json bool
	gates       []gate.Gate
}

const (
	mostThreads = 4096
	mostSamples = 10000
	mostTokens  = 1 << 24

	textUsage = "`[NAME=]FILE`: text or chats to score, reported apart under NAME; repeatable " +
		"(default: sample, a built-in text)"
)

// add declares an option. By default run.json records its variable, under its name.
func (f *flags) add(target any, name, usage string) *option {
	o := newOption(target, name, usage)
	f.options = append(f.options, o)
	return o
}

// drop takes back options that a command has no use for.
func (f *flags) drop(names ...string) {
	f.options = slices.DeleteFunc(f.options, func(o *option) bool { return slices.Contains(names, o.Name) })
}

// has reports whether an option has been declared.
func (f *flags) has(name string) bool {
	return slices.ContainsFunc(f.options, func(o *option) bool { return o.Name == name })
}

// option finds one that has been declared.
func (f *flags) option(name string) *option {
	return f.options[slices.IndexFunc(f.options, func(o *option) bool { return o.Name == name })]
}

// reword gives an option a command's own usage.
func (f *flags) reword(name, usage string) *option {
	o := f.option(name)
	o.Usage = usage
	return o
}

// attach gives a command the options, in the order of their declaration.
func (f *flags) attach(command *cobra.Command) {
	command.Flags().SortFlags = false
	for _, o := range f.options {
		command.Flags().AddFlag(o.Flag)
	}
}

// resolve takes every option's steps, in the order of their declaration.
func (f *flags) resolve() error {
	for _, o := range f.options {
		for _, step := range o.steps {
			if err := step(); err != nil {
				return err
			}
		}
	}
	return nil
}

// recorded gives run.json's settings.
func (f *flags) recorded() map[string]any {
	settings := map[string]any{}
	for _, o := range f.options {
		if o.recorded() {
			settings[o.Name] = o.value()
		}
	}
	return settings
}

// addComparison declares the options of a run on a ref and its coders. data is the default of --data.
func (f *flags) addComparison(dataUsage string, data ...string) {
	f.addCoders("the model to measure").
		always(func() error {
			if f.Ref == "" || len(f.Coders) == 0 {
				return usagef(
					"name both models: --coder is the one to measure, and --ref the one that it was made from")
			}
			return nil
		})
	f.addRef("the reference `model`, which the coder was made from: " +
		"a GGUF file, a Hugging Face folder, org/name[@rev][:QUANT], a server's URL, or demo")
	f.add(&f.Imatrix, "imatrix", "`FILE`: llama.cpp's importance matrix, as GGUF or .dat, by which quant: and tiered: "+
		"coders round").
		naming(namesFile | namesRows).ifSet()
	f.addRun(dataUsage, data...)
	f.addRefCache()
	f.addStream()
	f.addCard()
}

func (f *flags) addCoders(role string) *option {
	return f.add(&f.Coders, "coder", "`[NAME=]MODEL`: "+role+": a GGUF file, a folder, org/name[@rev][:QUANT], "+
		page.If(f.command != results.MixCommand, "a server's URL, ")+
		"quant:Q4_0[,experts], quant:@RECIPE, prune:K[,CRITERION] or tiered:HOT,WARM,COLD. "+
		"For several, repeat it, or give a pattern, a folder of GGUF files or org/name:*").
		naming(namesFile | namesServer)
}

// addOneModel declares the options of a run on the ref alone.
func (f *flags) addOneModel(role, dataUsage string) {
	f.addRef("the `model`" + role + ": a GGUF file, a Hugging Face folder, org/name[@rev][:QUANT], or demo").
		always(func() error {
			if f.Ref == "" {
				return usagef("name the model with --ref")
			}
			return nil
		})
	f.addRun(dataUsage)
	f.addStream()
}

func (f *flags) addRef(usage string) *option {
	return f.add(&f.Ref, "ref", usage).naming(namesFile | namesServer)
}

func (f *flags) addRun(dataUsage string, data ...string) {
	f.addSources(&f.Data, "data", dataUsage, data...)
	f.add(&f.Context, "ctx",
		"context length, in tokens (default: 2048 for plain text, else the model's limit)").
		atLeast(task.LeastContext)
	f.add(&f.Limit, "limit", "use only the first N windows, rows or problems of each --data").atLeast(1).orNull()
	f.addPrecision()
	f.addWeightsOnly()
	f.addTiers()
	f.addSources(&f.Calibration.Data, "calibration",
		"`FILE`: text or chats on which a prune: or tiered: coder ranks the experts; repeatable (default: sample)").
		unrecorded()
	f.add(&f.Calibration.Limit, "calibration-limit", "use only the first N sequences of each --calibration").
		atLeast(1).orNull().unrecorded()
	uncalibrated := func() bool { return f.Calibration.Data == nil && f.Calibration.Limit == 0 }
	f.add(&f.Calibration.Profile, "profile",
		"`PATH`: a run of 'moeval experts' or 'moeval prune', whose ranking and tiers take the place of --calibration").
		naming(namesFolder).must(uncalibrated, "names a file, and takes the place of --calibration").ifSet()
	f.addThreads("threads to compute on")
	f.addMemory()
	f.addGPU()
	f.add(&f.Seed, "seed", "seed of sampling, of random pruning and of the intervals of KLD percentiles")
	f.addOutput(f.command, "'mean_kld>0.05' holds")
	f.addShard()
}

// addSources declares a list of [NAME=]FILE, which run.json has as it was typed.
func (f *flags) addSources(target *[]task.Source, name, usage string, texts ...string) *option {
	return f.add(&texts, name, usage).naming(namesFolder | namesRows | namesDomain).always(func() error {
		for _, text := range texts {
			source := parseSource(text)
			if source.Path == "" {
				return usagef("%q names no file of data", text)
			}
			*target = append(*target, source)
		}
		return nil
	})
}

// parseSource reads [NAME=]FILE. A file whose own name holds "=" is taken whole.
func parseSource(text string) task.Source {
	domain, path, named := strings.Cut(text, "=")
	if _, err := os.Stat(text); !named || err == nil || strings.ContainsAny(domain, `/\`) {
		return task.Source{Path: text}
	}
	return task.Source{Domain: domain, Path: path}
}

func (f *flags) addPrecision() *option {
	return f.add(&f.Precision, "precision", "`MODE`: exact computes in float32; auto may round, but keeps the mean "+
		"KLD within 2 % of exact's; fast uses 8-bit activations, which overstates a good quant's KLD").
		oneOf(task.Auto, task.Exact, task.Fast)
}

func (f *flags) addWeightsOnly() *option {
	return f.add(&f.WeightsOnly, "weights-only", "do not round activations, even where a checkpoint quantises them").
		ifSet()
}

func (f *flags) addTiers() {
	tiers := f.TierPercents[:]
	possible := func() bool { return len(tiers) == 2 && assemble.CheckTiers((*[2]float64)(tiers)) == nil }
	f.add(&tiers, "tiers", "`HOT,WARM`: percentages of the experts that count as hot and as warm (default: 15,30)").
		showing("").
		must(possible, "takes two percentages that sum to at most 100, such as 15,30").
		then(func() error {
			f.TierPercents = [2]float64(tiers)
			return nil
		})
}

func (f *flags) addThreads(usage string) *option {
	usage += " (default: the cores that the process may use)"
	return f.add(&f.Threads, "threads", usage).showing("0").within(1, mostThreads)
}

func (f *flags) addMemory() *option {
	return f.addSize(&f.Memory, "memory",
		"`SIZE`: memory to stay within, such as 8G (default: half of what the process may use)").
		must(func() bool { return f.Memory > 0 }, "must be above 0")
}

// addSize declares a number of bytes, which may have a unit.
func (f *flags) addSize(target *int64, name, usage string) *option {
	return addParsed(f, target, name, usage, machine.ParseBytes)
}

// addParsed declares an option whose text is read by a function.
func addParsed[T any](f *flags, target *T, name, usage string, parse func(string) (T, error)) *option {
	var text string
	return f.add(&text, name, usage).recordedAs(func() any { return *target }).then(func() (err error) {
		*target, err = parse(text)
		if err != nil {
			return usagef("--%s: %w", name, err)
		}
		return nil
	})
}

// addOutput declares the options that the driver itself reads. example ends the usage of --fail-if.
func (f *flags) addOutput(command, example string) {
	out := f.add(&f.out, "out", "`DIR`: folder for the results (default: runs/"+command+"-TIMESTAMP)").ifSet()
	out.Annotations = map[string][]string{cobra.BashCompSubdirsInDir: {}}
	f.add(&f.force, "force", "replace the run that --out already holds").unrecorded()
	f.add(&f.json, "json", "print result.json in place of the summary").unrecorded()
	var conditions []string
	f.add(&conditions, "fail-if", gateUsage(example)).then(func() error {
		for _, text := range conditions {
			condition, err := gate.Parse(text)
			if err != nil {
				return usageError{err}
			}
			f.gates = append(f.gates, condition)
		}
		return nil
	})
}

func gateUsage(example string) string {
	return "exit with status 3 if a `condition` such as " + example + "; repeatable"
}

func (f *flags) addShard() {
	isCut := func() bool { return f.Shard.Cut() }
	addParsed(f, &f.Shard, "shard",
		"do only part `I/N` of the work, where I counts from 0; 'moeval merge' joins the parts", task.ParseShard).
		recordedAs(func() any { return f.Shard.String() }).
		recordedIf(isCut).
		then(func() error {
			if f.gates != nil {
				return usagef("--fail-if needs the whole run's figures, so give it to 'moeval merge'")
			}
			return nil
		})
}

func (f *flags) addRefCache() {
	cache := new(stream.RefCache)
	f.add(&cache.Dir, "ref-cache",
		"`DIR`: keep the ref's final states and responses here, so that later runs on the same data need not "+
			"compute them").
		ifSet().
		then(func() error {
			if exists(cache.Dir) && !isFolder(cache.Dir) {
				return usagef("--ref-cache: %s is no folder", cache.Dir)
			}
			cache.Identity = currentVersion() + " " + kernels.Active().String() + " "
			cache.Compare = slices.ContainsFunc(f.option("fail-if").given(), func(condition string) bool {
				return strings.Contains(condition, "layer") || strings.Contains(condition, "moe_")
			})
			f.RefCache = cache
			return nil
		})
	f.add(&cache.Layers, "ref-cache-layers",
		"keep the outputs of the ref's layers there too, without which a later run has no cosines").
		onlyIf(func() bool { return cache.Dir != "" }, "needs --ref-cache DIR")
}

func (f *flags) addStream() *option {
	return f.add(&f.Stream, "stream", "read models from the Hugging Face Hub as they are needed, and store nothing").
		ifSet()
}

// addServers declares how servers are asked.
func (f *flags) addServers() {
	timeout := llm.DefaultTimeout
	f.addForServers(&f.Concurrency, "concurrency", "the most requests in flight to each server").
		within(1, mostThreads)
	f.addForServers(&timeout, "request-timeout", "`time` that a server may go without answering, such as 90s or 10m "+
		"(default: 1h for every 16384 tokens that a response may have)").
		then(func() error {
			f.Timeout = timeout // only the default grows with a response's limit
			return nil
		})
	f.addForServers(&f.Retries, "retries", "times to repeat a request that has failed but may yet succeed").
		must(func() bool { return f.Retries >= 0 }, "must not be below 0")
	f.addForServers(&f.TopLogProbabilities, "top-logprobs",
		"tokens that a server lists at each position; more give a tighter bound on the KLD (default: 20)").
		showing("0").unrecorded().
		must(func() bool { return f.TopLogProbabilities >= 5 }, "must be at least 5, for top-5 agreement")
}

func (f *flags) addForServers(target any, name, usage string) *option {
	return f.add(target, name, usage).onlyIf(f.HasServer, "is for a server, and no model is named by a URL")
}

// addExpertFormat declares --expert-format, which gives a format's own name and its bits for a weight.
func (f *flags) addExpertFormat(name *string, bits *float64, usage string) {
	var names []string
	for _, format := range formats.All() {
		names = append(names, format.Name)
	}
	f.add(name, "expert-format", usage).offer(names...).orNull().then(func() error {
		format, known := formats.ByName(*name)
		if !known {
			return usagef("--expert-format %q is no ggml format of one size: use one of %s",
				*name, strings.Join(names, ", "))
		}
		*name, *bits = format.Name, format.Bits()
		return nil
	})
}
