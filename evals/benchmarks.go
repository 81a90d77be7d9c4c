package evals

import (
	"context"
	"errors"
	"slices"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/aime"
	"github.com/moeval/moeval/evals/livecodebench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// CodeOptions choose LiveCodeBench's problems, and say how solutions are run.
type CodeOptions struct {
	livecodebench.Options // of which the settings give the paths, the limit and the budget
	livecodebench.Execution
}

// AIME2025 prepares to evaluate the problems in Data; without any, the official ones from the Hub.
func AIME2025(ctx context.Context, settings task.Settings) (*Comparison, error) {
	if err := beginBenchmark(&settings); err != nil {
		return nil, err
	}
	sets, err := readAIME(ctx, settings, settings.Data)
	if err != nil {
		return nil, err
	}
	return Prepare(ctx, settings, func(c *Comparison, request task.Request) error {
		if settings.Mode != task.Generate {
			return aime.Probe(c.Work, request, sets)
		}
		benchmark := assemble.Benchmark{Name: results.AIME2025, DataSource: aime.Record(c.Work, sets)}
		return c.Generate(ctx, benchmark, aime.NewTask(sets, settings.Limit), aime.Samples, nil)
	})
}

func beginBenchmark(settings *task.Settings) error {
	if settings.Mode != task.Generate && settings.HasServer() {
		return errors.New(
			"a probe needs the weights, and cannot go through a server: use --mode generate, or name the models' files")
	}
	return Begin(settings)
}

func readAIME(ctx context.Context, s task.Settings, data []task.Source) ([]aime.Set, error) {
	if len(data) > 0 {
		return aime.Read(data, s.Limit, s.Budget)
	}
	path, err := datasets.DownloadAIME2025(ctx, s.Download)
	if err != nil {
		return nil, err
	}
	sets, err := aime.Read([]task.Source{{Path: path}}, s.Limit, s.Budget)
	if err == nil {
		sets[0].Path = "official"
	}
	return sets, err
}

// LiveCodeBench prepares to evaluate the problems in Data; without any, the official ones from the Hub.
func LiveCodeBench(ctx context.Context, settings task.Settings, options CodeOptions) (*Comparison, error) {
	if err := beginBenchmark(&settings); err != nil {
		return nil, err
	}
	set, err := options.load(ctx, settings, settings.Data)
	if err == nil && settings.Mode == task.Generate {
		err = set.Prepare(ctx, options.Execution)
	}
	if err != nil {
		return nil, err
	}
	return Prepare(ctx, settings, func(c *Comparison, request task.Request) error {
		c.recordCode(set)
		c.warnOfNames(results.LiveCodeBench, "difficulties")
		if settings.Mode != task.Generate {
			return livecodebench.Probe(c.Work, request, set)
		}
		set.ShareMemory(settings.Memory)
		const samples = 10
		benchmark := assemble.Benchmark{Name: results.LiveCodeBench, DataSource: set.Source(), Window: set.Window()}
		return c.Generate(ctx, benchmark, set, samples, func(generation *assemble.Generation) {
			generation.Sandbox = set.Layers()
			for index := range generation.Attempts {
				generation.Attempts[index].Platform = generation.Attempts[index].Labels["platform"]
			}
		})
	})
}

func (o CodeOptions) load(ctx context.Context, s task.Settings, data []task.Source) (*livecodebench.Set, error) {
	o.Paths, o.Limit = task.Paths(data), s.Limit
	o.Download, o.Memory = s.Download, s.Budget
	return livecodebench.Load(ctx, o.Options)
}

func (c *Comparison) recordCode(set *livecodebench.Set) {
	c.Work.Data = append(c.Work.Data, task.DataOf(results.LiveCodeBench, set))
	c.Work.Warnings = append(c.Work.Warnings, set.Warnings()...)
	c.Record.Settings["window"] = set.Window()
}

// warnOfNames is for a benchmark that has domains of its own.
func (c *Comparison) warnOfNames(benchmark, domains string) {
	for _, data := range c.Settings.Data {
		if data.Domain != "" && data.Domain != benchmark {
			c.Work.Warnf("the name in --data %s=%s is not used: the domains of %s are its %s"+caveat.Harmless,
				data.Domain, data.Path, benchmark, domains)
		}
	}
}

// Suite prepares both probes, AIME's and LiveCodeBench's, for one pass over the weights. Each of Data has
// its benchmark's name for a domain, or is the sample, which then serves those that have no other. A
// benchmark without any takes its official problems.
func Suite(ctx context.Context, settings task.Settings, options CodeOptions) (*Comparison, error) {
	if err := beginBenchmark(&settings); err != nil {
		return nil, err
	}
	named, sample := map[string][]task.Source{}, task.Source{Path: datasets.Sample}
	for _, data := range settings.Data {
		named[data.Domain] = append(named[data.Domain], data)
	}
	of := func(benchmark string) []task.Source {
		if named[benchmark] == nil && slices.Contains(settings.Data, sample) {
			return []task.Source{sample}
		}
		return named[benchmark]
	}
	sets, err := readAIME(ctx, settings, of(results.AIME2025))
	if err != nil {
		return nil, err
	}
	set, err := options.load(ctx, settings, of(results.LiveCodeBench))
	if err != nil {
		return nil, err
	}
	return Prepare(ctx, settings, func(c *Comparison, request task.Request) error {
		if err := aime.Probe(c.Work, request, sets); err != nil {
			return err
		}
		c.recordCode(set)
		return livecodebench.Probe(c.Work, request, set)
	})
}
