// Package campaign runs a campaign: it puts a manifest's checks to servers, and judges the evidence in their replies.
package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/server/probe"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/internal/secrets"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

// Options say which cells are run, and against what.
type Options struct {
	Cell, Backend *regexp.Regexp // nil chooses all
	Only          []string       // names of blocks; none chooses all
	ISA           string
	Models        string // a folder that replaces that of every model

	// Program is started for each block, unless URL names a server that is running.
	Program, URL string
	Dialect      string
	CrossHost    map[string]string // URLs by the id of a scenario; under "" for all

	ControlURL string
	Recorded   campaigndoc.Recorded

	Processor string
	Best      *campaigndoc.Best
	NewBest   bool    // a workload that Best lacks is about to be added
	Tolerance float64 // the percentage by which a rate may fall below its best

	Ref          *Ref    // nil if there is none
	MinAgreement float64 // a percentage
}

// Plan is a campaign whose checks are all declared, and not run.
type Plan struct {
	Document campaigndoc.Document
	Warnings []string

	options  Options
	secrets  *secrets.Set
	short    bool
	launched string // the dialect whose flags a program gets
	trials   []*trial
}

// portPlaceholder stands in a plan's commands for the port that each server is given when it starts.
const portPlaceholder = "PORT"

// NewPlan chooses a manifest's cells. It starts and sends nothing.
func NewPlan(m campaigndoc.Manifest, options Options) (*Plan, error) {
	p := &Plan{options: options, secrets: m.Secrets, short: m.Short, Warnings: slices.Clone(m.Warnings)}
	p.Document = campaigndoc.Document{
		Kind: campaigndoc.Kind, FormatVersion: campaigndoc.FormatVersion, Revision: m.Revision, ISA: options.ISA,
	}
	p.chooseDialect()
	chosen, controls := p.choose(m)
	for at, cell := range m.Cells {
		if !chosen[at] && !controls[at] {
			continue
		}
		if err := p.addCell(at+1, cell, !chosen[at]); err != nil {
			return nil, err
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("no cell matches --cell and --backend: --list alone shows them all")
	} else if len(p.trials) == 0 {
		return nil, fmt.Errorf("no chosen cell has the block %s", strings.Join(options.Only, " or "))
	}
	for _, id := range slices.Sorted(maps.Keys(options.CrossHost)) {
		runs := func(t *trial) bool { return t.Name == campaigndoc.CrossHost && (id == "" || t.Scenario == id) }
		if !slices.ContainsFunc(p.trials, runs) {
			return nil, fmt.Errorf("--cross-host-url: no chosen cell has a cross_host_e2e entry %s",
				strings.TrimSpace(id+" to run"))
		}
	}
	needsRuntime := options.Ref != nil || options.ControlURL != "" || options.Recorded != nil
	if !slices.ContainsFunc(p.trials, isRuntime) && needsRuntime {
		return nil, errors.New(
			"--ref, --control and --control-url are for the runtime block, which no chosen cell runs")
	}
	if cells := len(p.Document.Cells); options.URL != "" && cells > 1 {
		p.warn(fmt.Sprintf("all %d cells are put to the one server at --url, whatever their models and arguments: "+
			"choose one with --cell", cells))
	}
	p.Document.Judge()
	return p, nil
}

// Outline has every figure that the campaign can give, as zero.
func (p *Plan) Outline() campaigndoc.Document {
	outline := p.Document
	outline.Cells = slices.Clone(outline.Cells)
	for i := range outline.Cells {
		cell := &outline.Cells[i]
		cell.Blocks = slices.Clone(cell.Blocks)
		if block := cell.Block(campaigndoc.Benchmark); block != nil {
			block.Rates = &campaigndoc.Rates{}
		}
		if block := cell.Block(campaigndoc.Runtime); block != nil && p.options.Ref != nil {
			block.Agreement = &campaigndoc.Agreement{}
		}
	}
	return outline
}

func (p *Plan) warn(text string) {
	if !slices.Contains(p.Warnings, text) {
		p.Warnings = append(p.Warnings, text)
	}
}

// chooseDialect settles that of a program, whose flags are needed before it can be asked.
func (p *Plan) chooseDialect() {
	o := p.options
	p.launched = cmp.Or(o.Dialect, probe.DialectOf(o.Program))
	if p.launched == "" && !p.short {
		p.launched = probe.Llaminar
	} else if p.launched == "" {
		p.launched = probe.LlamaServer
		if o.Program != "" {
			p.warn("the name of " + o.Program + " does not tell its dialect, " +
				"so it gets llama-server's flags: --dialect chooses others" + caveat.Harmless)
		}
	}
}

// choose returns the places of the cells that match, and of the cells that are needed as their controls.
func (p *Plan) choose(m campaigndoc.Manifest) (chosen, controls map[int]bool) {
	o := p.options
	chosen, controls = map[int]bool{}, map[int]bool{}
	for at, cell := range m.Cells {
		if o.Cell != nil && !o.Cell.MatchString(cell.Configuration.ID) ||
			o.Backend != nil && !o.Backend.MatchString(cell.Backends) {
			continue
		}
		chosen[at] = true
		runtime := cell.Configuration.Runtime
		if runtime != nil && o.URL == "" && o.ControlURL == "" && o.Recorded == nil {
			controls[m.Index(runtime.Generation.SerialControl)] = true
		}
	}
	return chosen, controls
}

func (p *Plan) addCell(number int, cell campaigndoc.CellPlan, controlOnly bool) error {
	c, o := cell.Configuration, p.options
	var trials []*trial
	add := func(name string, serving campaigndoc.Serving, movement string, steps func(*trial) []step) *trial {
		t := &trial{
			Block: &campaigndoc.Block{Name: name}, plan: p, cell: c, number: number,
			serving: serving, movement: movement, location: o.URL, declare: steps,
		}
		if len(o.Only) == 0 || slices.Contains(o.Only, name) {
			trials = append(trials, t)
		}
		return t
	}
	if c.EndToEnd != nil && !controlOnly {
		add(campaigndoc.EndToEnd, c.EndToEnd.Serving, c.EndToEnd.MovementEvidence, (*trial).endToEndSteps)
	}
	if c.Runtime != nil {
		add(campaigndoc.Runtime, c.Runtime.Serving, c.Runtime.MovementEvidence, (*trial).runtimeSteps)
	}
	if c.Benchmark != nil && !controlOnly {
		add(campaigndoc.Benchmark, c.Benchmark.Serving, "", (*trial).benchmarkSteps)
	}
	for _, scenario := range c.CrossHost {
		if !controlOnly {
			t := add(campaigndoc.CrossHost, c.EndToEnd.Serving, scenario.MovementEvidence, (*trial).crossHostSteps)
			t.Scenario, t.serving.Arguments = scenario.ID, scenario.Arguments
			t.location = cmp.Or(o.CrossHost[scenario.ID], o.CrossHost[""])
		}
	}
	if len(trials) == 0 {
		return nil
	}
	model := p.locate(c.Model)
	result := campaigndoc.Cell{ID: c.ID, Number: number, Model: p.secrets.Hide(model),
		Backends: cell.Backends, ControlOnly: controlOnly}
	result.Blocks = make([]campaigndoc.Block, len(trials))
	for i, t := range trials {
		result.Blocks[i] = *t.Block
		t.Block, t.cell.Model, t.files = &result.Blocks[i], model, []string{model}
		for _, file := range cell.ModelFiles {
			t.files = append(t.files, p.locate(file))
		}
		if err := t.outline(); err != nil {
			return err
		}
	}
	if o.URL != "" { // the other blocks would warm the cache of a server that they share
		if at := slices.IndexFunc(trials, isRuntime); at > 0 {
			trials = slices.Concat(trials[at:at+1], trials[:at], trials[at+1:])
		}
	}
	p.Document.Cells = append(p.Document.Cells, result)
	p.trials = append(p.trials, trials...)
	return nil
}

func isRuntime(t *trial) bool { return t.Name == campaigndoc.Runtime }

func (p *Plan) locate(model string) string {
	if p.options.Models == "" || model == "" {
		return model
	}
	return filepath.Join(p.options.Models, campaigndoc.BaseName(model))
}

// outline fills in what is known of a block before it runs.
func (t *trial) outline() error {
	o := t.plan.options
	seconds, listed := t.serving.Whole.For(o.ISA)
	if !listed {
		t.plan.warn(fmt.Sprintf("the manifest has no time-out for the instruction set %s, so its longest is used: "+
			"--isa chooses one", o.ISA))
	}
	t.TimeoutSeconds, t.Arguments = seconds, t.plan.secrets.HideArguments(t.serving.Arguments)
	if t.location != "" {
		client, err := probe.New(t.location)
		if err != nil {
			return err
		}
		t.URL = t.plan.secrets.Hide(client.Root())
	} else if t.Name != campaigndoc.CrossHost {
		if t.cell.Model == "" && o.Program != "" {
			return fmt.Errorf(
				"cell %q names no model, so no server can be started for it: add \"model\", or give --url", t.cell.ID)
		}
		t.Dialect, t.Command = t.plan.launched, t.plan.secrets.HideArguments(t.command(portPlaceholder))
	}
	t.steps = t.declare(t)
	for _, step := range t.steps {
		t.Checks = append(t.Checks, campaigndoc.Check{
			Name: step.name, Outcome: campaigndoc.NotRun, Required: !step.optional, Detail: "planned",
		})
	}
	return nil
}

// command holds the secrets, so it is only for starting the server.
func (t *trial) command(port string) []string {
	return probe.Command(t.plan.launched, cmp.Or(t.plan.options.Program, "SERVER"), cmp.Or(t.cell.Model, "MODEL"),
		t.serving.Arguments, t.serving.ContextLength, port)
}
