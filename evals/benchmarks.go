package evals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/aime"
	"github.com/moeval/moeval/evals/livecodebench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// CodeOptions choose LiveCodeBench's problems, and say how solutions are run.
type CodeOptions struct {
	// Window is whole months, such as "2024.10-2025.05", or "all". "" is that range for the official data,
	// and all of any other.
	Window        string
	PerDifficulty int // problems of each; 0 for all

	Python      string        // a path or a name; "" finds one
	TimeLimit   time.Duration // for each test; 0 for the official one
	Unsandboxed bool          // run solutions with the user's own rights
}

// LiveCodeBench's own settings.
const (
	codeSamples   = 10
	codeTimeLimit = 6 * time.Second
)

// AIME2025 prepares to evaluate the problems in Data; without any, the official ones from the Hub.
func AIME2025(ctx context.Context, settings Settings) (*Comparison, error) {
	if err := settings.checkBenchmark(); err != nil {
		return nil, err
	}
	settings.budget = budget.New(settings.Memory)
	sets, err := settings.readAIME(ctx, settings.Data)
	if err != nil {
		return nil, err
	}
	return prepare(ctx, settings, func(c *Comparison, request task.Request) error {
		if settings.Generation == nil {
			return aime.Probe(c.work, request, sets)
		}
		benchmark := assemble.Benchmark{Name: results.AIME2025, DataSource: aime.Record(c.work, sets)}
		return c.generate(ctx, benchmark, aime.NewTask(sets, settings.Limit), aime.Samples, nil)
	})
}

func (s Settings) checkBenchmark() error {
	if s.Generation == nil && s.HasServer() {
		return errors.New("a probe needs the weights, and cannot go through a server: use --mode generate, or name the models' files")
	}
	return s.check()
}

func (s Settings) readAIME(ctx context.Context, data []Data) ([]aime.Set, error) {
	if len(data) > 0 {
		return aime.Read(Settings{Data: data}.sources(), s.Limit, s.budget)
	}
	path, err := datasets.DownloadAIME2025(ctx, s.Download)
	if err != nil {
		return nil, err
	}
	sets, err := aime.Read([]task.Source{{Path: path}}, s.Limit, s.budget)
	if err == nil {
		sets[0].Path = "official"
	}
	return sets, err
}

// LiveCodeBench prepares to evaluate the problems in Data; without any, the official ones from the Hub.
func LiveCodeBench(ctx context.Context, settings Settings, options CodeOptions) (*Comparison, error) {
	if err := settings.checkBenchmark(); err != nil {
		return nil, err
	}
	settings.budget = budget.New(settings.Memory)
	set, err := options.load(ctx, settings.Data, settings)
	if err == nil && settings.Generation != nil {
		err = options.prepare(ctx, set)
	}
	if err != nil {
		return nil, err
	}
	return prepare(ctx, settings, func(c *Comparison, request task.Request) error {
		c.recordCode(set)
		c.warnOfNames(results.LiveCodeBench, "difficulties")
		if settings.Generation == nil {
			return livecodebench.Probe(c.work, request, set)
		}
		set.ShareMemory(settings.Memory)
		c.resolved["time-limit"] = cmp.Or(options.TimeLimit, codeTimeLimit).Seconds()
		c.resolved["python"], c.resolved["no-sandbox"] = options.Python, options.Unsandboxed
		benchmark := assemble.Benchmark{Name: results.LiveCodeBench, DataSource: set.Source(), Window: set.Window()}
		return c.generate(ctx, benchmark, set, codeSamples, func(generation *assemble.Generation) {
			generation.Sandbox = set.Layers()
			for index := range generation.Attempts {
				generation.Attempts[index].Platform = generation.Attempts[index].Labels["platform"]
			}
		})
	})
}

func paths(data []Data) (paths []string) {
	for _, source := range data {
		paths = append(paths, source.Path)
	}
	return paths
}

func (o CodeOptions) load(ctx context.Context, data []Data, s Settings) (*livecodebench.Set, error) {
	if o.PerDifficulty < 0 || o.TimeLimit < 0 {
		return nil, errors.New("the number of problems and the time limit must not be below 0")
	}
	return livecodebench.Load(ctx, livecodebench.Options{
		Paths: paths(data), Window: o.Window, PerDifficulty: o.PerDifficulty, Limit: s.Limit, Download: s.Download, Memory: s.budget,
	})
}

func (o CodeOptions) prepare(ctx context.Context, set *livecodebench.Set) error {
	return set.Prepare(ctx, livecodebench.Execution{Python: o.Python, Timeout: cmp.Or(o.TimeLimit, codeTimeLimit), Unsandboxed: o.Unsandboxed})
}

// CheckWindow returns the error that a malformed Window would give.
func (o CodeOptions) CheckWindow() error { return livecodebench.CheckWindow(o.Window) }

func (c *Comparison) recordCode(set *livecodebench.Set) {
	c.work.Data = append(c.work.Data, results.DataFingerprint{Domain: results.LiveCodeBench, Source: set.Source(), Fingerprint: set.Fingerprint()})
	c.work.Warnings = append(c.work.Warnings, set.Warnings()...)
	c.resolved["window"] = set.Window()
}

// warnOfNames is for a benchmark that has domains of its own.
func (c *Comparison) warnOfNames(benchmark, domains string) {
	for _, data := range c.settings.Data {
		if data.Domain != "" && data.Domain != benchmark {
			c.work.Warnf("the name in --data %s=%s is not used: the domains of %s are its %s"+caveat.Harmless,
				data.Domain, data.Path, benchmark, domains)
		}
	}
}

// Suite prepares both probes, AIME's and LiveCodeBench's, for one pass over the weights. Each of Data has
// its benchmark's name for a domain, or is the sample, which then serves those that have no other. A
// benchmark without any takes its official problems.
func Suite(ctx context.Context, settings Settings, options CodeOptions) (*Comparison, error) {
	if settings.Generation != nil || settings.HasServer() {
		return nil, errors.New("the suite is two probes, which need the weights: to generate, or to use a server, run aime2025 and livecodebench apart")
	}
	if err := settings.check(); err != nil {
		return nil, err
	}
	named, sample := map[string][]Data{}, Data{Path: datasets.Sample}
	for _, data := range settings.Data {
		if data.Domain != results.AIME2025 && data.Domain != results.LiveCodeBench && data != sample {
			return nil, fmt.Errorf("say which benchmark %[1]s is for: --data aime2025=%[1]s or --data livecodebench=%[1]s", data.Path)
		}
		named[data.Domain] = append(named[data.Domain], data)
	}
	of := func(benchmark string) []Data {
		if named[benchmark] == nil && slices.Contains(settings.Data, sample) {
			return []Data{sample}
		}
		return named[benchmark]
	}
	settings.budget = budget.New(settings.Memory)
	sets, err := settings.readAIME(ctx, of(results.AIME2025))
	if err != nil {
		return nil, err
	}
	set, err := options.load(ctx, of(results.LiveCodeBench), settings)
	if err != nil {
		return nil, err
	}
	return prepare(ctx, settings, func(c *Comparison, request task.Request) error {
		if err := aime.Probe(c.work, request, sets); err != nil {
			return err
		}
		c.recordCode(set)
		return livecodebench.Probe(c.work, request, set)
	})
}
