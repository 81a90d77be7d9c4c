package main

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/server/probe"
	"github.com/moeval/moeval/evals/campaign"
	"github.com/moeval/moeval/kernels"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

// campaigning is campaign's own options.
type campaigning struct {
	campaign.Options
	list, dryRun bool
	bestFile     string
}

func (c *campaigning) plans() bool { return c.list || c.dryRun }

func (c *campaigning) addServers(f *flags) {
	f.add(&c.Program, "server", "the `program` to start for each block of each cell, with the manifest's arguments").
		naming(namesFile).orNull().
		always(func() error { return c.checkServer(f.option("cross-host-url").Changed) })
	f.add(&c.URL, "url", "`URL`: a server that is already running, in place of --server").
		naming(namesServer).orNull().
		then(func() error { return checkURL("url", c.URL) })
	f.add(&c.Dialect, "dialect", "`NAME`: the kind of server: "+strings.Join(probe.Dialects, ", ")+
		" (default: detected)").
		oneOf(probe.Dialects...).orNull()
	f.add(&c.Models, "models", "`DIR`: folder in which the manifest's models are looked for, by their file names").
		orNull().
		then(func() error {
			if !c.plans() && !isFolder(c.Models) {
				return usagef("--models: %s is no folder", c.Models)
			}
			return nil
		})
	var entries []string
	f.add(&entries, "cross-host-url",
		"`[ID=]URL`: the running server of a cross_host_e2e entry, or of all; repeatable").
		naming(namesServer).
		always(func() error { return c.setCrossHost(entries) })
	f.add(&c.list, "list", "list the chosen cells, and run nothing").unrecorded()
	f.add(&c.dryRun, "dry-run", "print the commands that would start the servers, and run nothing").unrecorded()
}

func (c *campaigning) checkServer(crossHost bool) error {
	switch {
	case c.Program != "" && c.URL != "":
		return usagef("give --server to start a server or --url for a running one, not both")
	case c.Program == "" && c.URL == "" && !crossHost && !c.plans():
		return usagef("name the server: --server PROGRAM starts one for each cell, and --url uses a running one; " +
			"--list and --dry-run need none")
	case c.list && c.dryRun:
		return usagef("give --list or --dry-run, not both")
	case c.Program == "" || c.plans():
		return nil
	}
	if _, err := exec.LookPath(c.Program); err != nil {
		return usagef("--server names one program, without arguments, and this one cannot be run: %w", err)
	}
	return nil
}

func checkURL(flag, location string) error {
	if _, err := probe.New(location); err != nil {
		return usagef("--%s: %w", flag, err)
	}
	return nil
}

func (c *campaigning) setCrossHost(entries []string) error {
	c.CrossHost = map[string]string{}
	for _, text := range entries {
		id, location, named := strings.Cut(text, "=")
		if !named || strings.Contains(id, "://") {
			id, location = "", text
		}
		if err := checkURL("cross-host-url", location); err != nil {
			return err
		}
		if c.CrossHost[id] != "" {
			return usagef("--cross-host-url is given twice for the same entries: write ID=URL for each")
		}
		c.CrossHost[id] = location
	}
	return nil
}

func (c *campaigning) addChoice(f *flags) {
	cell := addParsed(f, &c.Cell, "cell", "`REGEX`: run only the cells whose id contains a match", regexp.Compile)
	backend := addParsed(f, &c.Backend, "backend",
		"`REGEX`: run only the cells whose back ends it matches whole, such as CPU or CPU+CUDA", compileBackend)
	for _, o := range []*option{cell, backend} {
		o.recordedAs(func() any { return o.Value.String() }).orNull()
	}
	blocks := strings.Join(campaigndoc.BlockNames, ", ")
	f.add(commas{&c.Only}, "only", "`BLOCK,...`: run only these blocks, of "+blocks).
		offer(campaigndoc.BlockNames...).
		then(func() error {
			for _, name := range c.Only {
				if !slices.Contains(campaigndoc.BlockNames, name) {
					return usagef("--only takes %s, not %q", blocks, name)
				}
			}
			return nil
		})
	f.add(&c.ISA, "isa",
		"`NAME`: the instruction set whose time-outs hold, such as AVX2 or AVX512 (default: this machine's)").
		offer("AVX2", "AVX512").
		always(func() error {
			here := kernels.Active().String()
			if here == "vnni" {
				here = "avx512"
			}
			c.ISA = strings.ToUpper(cmp.Or(c.ISA, here))
			return nil
		})
}

// compileBackend lets the + between back ends stand for itself, as well as for a repeat.
func compileBackend(text string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(text); err != nil {
		return nil, err
	}
	return regexp.Compile("(?i)^(?:" + regexp.QuoteMeta(text) + "|" + text + ")$")
}

// addControls declares what the server's tokens and rates are held to.
func (c *campaigning) addControls(f *flags) {
	f.add(&c.ControlURL, "control-url", "`URL`: a running server without speculation, whose tokens must be matched").
		naming(namesServer).orNull().then(c.checkControlURL)
	var control string
	f.add(&control, "control", "`PATH`: recorded tokens that must be matched, such as an earlier campaign's folder").
		naming(namesFolder).orNull().
		then(func() (err error) {
			if c.ControlURL != "" {
				return usagef("give --control-url or --control, not both")
			}
			c.Recorded, err = campaigndoc.ReadRecorded(control)
			return err
		})
	hasBest := func() bool { return c.bestFile != "" }
	f.add(&c.Tolerance, "tolerance", "`percentage` by which a rate may fall below its best").
		must(func() bool { return c.Tolerance >= 0 && c.Tolerance < 100 }, "is a percentage from 0 to below 100").
		onlyIf(hasBest, "needs --best FILE")
	f.add(&c.bestFile, "best", "`FILE`: the best rates so far, to which the benchmark is held").
		naming(namesFile).ifSet().then(c.readBest)
	f.add(&c.NewBest, "update-best", "raise the rates in --best, and create it if need be").
		must(hasBest, "needs --best FILE").unrecorded()
}

func (c *campaigning) checkControlURL() error {
	control, err := probe.New(c.ControlURL)
	if err != nil {
		return usagef("--control-url: %w", err)
	}
	if tested, err := probe.New(c.URL); err == nil && tested.Name() == control.Name() {
		return usagef("--control-url names the server that is under test, which cannot be its own control")
	}
	return nil
}

func (c *campaigning) readBest() (err error) {
	switch {
	case exists(c.bestFile):
		c.Best, err = campaigndoc.ReadBest(c.bestFile)
	case !c.NewBest:
		err = usagef("--best: there is no file %s; --update-best creates it", c.bestFile)
	case !isFolder(filepath.Dir(c.bestFile)):
		err = usagef("--best: there is no folder %s", filepath.Dir(c.bestFile))
	default:
		c.Best = campaigndoc.NewBest()
	}
	return err
}

func (c *campaigning) addRef(f *flags) {
	f.addRef("the `model` that scores the server's tokens in the built-in engine: " +
		"a GGUF file, a Hugging Face folder or org/name[@rev][:QUANT]").ifSet()
	hasRef := func() bool { return f.Ref != "" }
	const needsRef = "is for the built-in engine, which only --ref uses"
	f.add(&c.MinAgreement, "min-agreement",
		"`percentage` of the server's greedy tokens that must be the first choice of --ref").
		must(func() bool { return c.MinAgreement >= 0 && c.MinAgreement <= 100 }, "is a percentage from 0 to 100").
		onlyIf(hasRef, needsRef)
	f.addPrecision().onlyIf(hasRef, needsRef)
	f.addWeightsOnly().must(hasRef, needsRef)
	f.addThreads("threads to compute on").must(hasRef, needsRef).unrecorded()
	f.addMemory().must(hasRef, needsRef).unrecorded()
	f.addStream().must(hasRef, needsRef)
}
