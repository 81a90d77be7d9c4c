// Package campaign holds a campaign's manifest, and the result of running it against servers.
package campaign

import (
	"slices"

	"github.com/moeval/moeval/metrics"
)

// The marks of a Document.
const (
	Kind          = "campaign"
	FormatVersion = 1
)

// Outcome is what became of a check, a block, a cell or a campaign.
type Outcome string

// The outcomes.
const (
	Pass        Outcome = "pass"
	Fail        Outcome = "fail"
	Timeout     Outcome = "timeout"
	Unsupported Outcome = "unsupported" // the server gives no such evidence
	NotRun      Outcome = "not_run"
)

// The blocks, by their keys in a manifest.
const (
	EndToEnd  = "e2e"
	Runtime   = "runtime"
	Benchmark = "benchmark"
	CrossHost = "cross_host_e2e"
)

// BlockNames lists them.
var BlockNames = []string{EndToEnd, Runtime, Benchmark, CrossHost}

// Document is a campaign's result.json.
type Document struct {
	Kind          string  `json:"kind"`
	FormatVersion int     `json:"format_version"`
	Manifest      string  `json:"manifest"`
	Revision      string  `json:"source_revision,omitempty"`
	DryRun        bool    `json:"dry_run"`
	ISA           string  `json:"isa"`
	Ref           string  `json:"ref,omitempty"`
	Outcome       Outcome `json:"outcome"`
	CellCounts    Counts  `json:"cell_counts"`
	CheckCounts   Counts  `json:"check_counts"`
	WallSeconds   float64 `json:"wall_seconds"`
	// Caveats are the warnings that bear on the figures.
	Caveats []string `json:"caveats"`
	Cells   []Cell   `json:"cells"`
}

// Counts says how many had each outcome.
type Counts struct {
	Pass        int `json:"pass"`
	Fail        int `json:"fail"`
	Timeout     int `json:"timeout"`
	Unsupported int `json:"unsupported"`
	NotRun      int `json:"not_run"`
}

// Cell is one model on one layout.
type Cell struct {
	ID       string `json:"id"`
	Number   int    `json:"number"` // in the manifest, from 1
	Model    string `json:"model"`
	Backends string `json:"backends"`
	// ControlOnly marks a cell that was not chosen, but is the control of one that was.
	ControlOnly bool    `json:"control_only,omitempty"`
	Outcome     Outcome `json:"outcome"`
	Blocks      []Block `json:"blocks"`
}

// Block is the checks of one server.
type Block struct {
	Name     string  `json:"name"`
	Scenario string  `json:"scenario,omitempty"` // the id of a cross-host entry
	Outcome  Outcome `json:"outcome"`
	Dialect  string  `json:"dialect,omitempty"`
	// Arguments are the manifest's. Command is the program and all its arguments, if moeval starts it.
	Arguments      []string `json:"server_args"`
	Command        []string `json:"command,omitempty"`
	URL            string   `json:"url,omitempty"`
	Log            string   `json:"log,omitempty"` // within the run's folder
	TimeoutSeconds float64  `json:"timeout_seconds"`
	Seconds        float64  `json:"seconds"`
	Checks         []Check  `json:"checks"`

	Requests  []Generation `json:"requests,omitempty"`
	Rates     *Rates       `json:"rates,omitempty"`
	Agreement *Agreement   `json:"agreement,omitempty"`
}

// Check is one question put to a server.
type Check struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// Required says that the cell cannot pass unless this does. One that fails always counts.
	Required   bool        `json:"required"`
	Detail     string      `json:"detail"`
	Seconds    float64     `json:"seconds"`
	Exchanges  []int       `json:"exchanges,omitempty"` // numbers in exchanges.jsonl
	Difference *Difference `json:"difference,omitempty"`
}

// Generation is the tokens of one request. A count is nil if the server does not give it.
type Generation struct {
	ID           string  `json:"id"`
	Fingerprint  string  `json:"fingerprint,omitempty"` // of the manifest's body
	Prompt       []int32 `json:"prompt"`
	Completion   []int32 `json:"completion"`
	FinishReason string  `json:"finish_reason"`
	Cached       *int    `json:"cached_tokens"`
	Drafted      *int    `json:"drafted_tokens"`
	Accepted     *int    `json:"accepted_tokens"`
}

// Rates are medians, in tokens a second, with the runs behind them.
type Rates struct {
	Workload
	Prefill     float64   `json:"prefill_tok_s"`
	Decode      float64   `json:"decode_tok_s"`
	PrefillRuns []float64 `json:"prefill_runs"`
	DecodeRuns  []float64 `json:"decode_runs"`
	// LowerBound says that some run was too quick to tell from a request's fixed cost, which it then includes.
	LowerBound     bool     `json:"is_lower_bound"`
	PrefillIsBound bool     `json:"prefill_is_lower_bound,omitempty"`
	DecodeIsBound  bool     `json:"decode_is_lower_bound,omitempty"`
	BestPrefill    *float64 `json:"best_prefill_tok_s"`
	BestDecode     *float64 `json:"best_decode_tok_s"`
}

// Agreement is how the built-in engine scores a server's greedy tokens.
type Agreement struct {
	Tokens int               `json:"scored_tokens"`
	Top1   float64           `json:"top1_agreement_pct"`
	Top1CI *metrics.Interval `json:"top1_agreement_pct_ci95"`
	Top5   float64           `json:"top5_agreement_pct"`
	// MeanGap is how far, in nats, the ref's log-probability of the server's token lies below that of its own.
	MeanGap float64 `json:"mean_logprob_gap"`
}

// Exchange is a row of exchanges.jsonl: a request and its reply, as they were on the wire.
type Exchange struct {
	FormatVersion int     `json:"format_version"`
	Number        int     `json:"number"`
	Cell          string  `json:"cell"`
	Block         string  `json:"block"`
	Check         string  `json:"check"`
	Method        string  `json:"method"`
	URL           string  `json:"url"`
	Request       string  `json:"request"`
	Status        *int    `json:"status"`
	Reply         string  `json:"reply"`
	Error         string  `json:"error,omitempty"`
	Seconds       float64 `json:"seconds"`
}

// Label is a block's name, with its scenario if it has one.
func (b *Block) Label() string {
	if b.Scenario != "" {
		return b.Name + " " + b.Scenario
	}
	return b.Name
}

// Check returns the check of that name, or nil if it is not planned.
func (b *Block) Check(name string) *Check {
	if at := slices.IndexFunc(b.Checks, func(c Check) bool { return c.Name == name }); at >= 0 {
		return &b.Checks[at]
	}
	return nil
}

// Block returns a cell's first block of that name, or nil.
func (c *Cell) Block(name string) *Block {
	if at := slices.IndexFunc(c.Blocks, func(b Block) bool { return b.Name == name }); at >= 0 {
		return &c.Blocks[at]
	}
	return nil
}

// Weighs reports whether a check keeps its cell from passing.
func (c Check) Weighs() bool {
	return c.Outcome == Fail || c.Outcome == Timeout || c.Required && c.Outcome != Pass
}

// Judge derives every other outcome, and the counts, from those of the checks.
func (d *Document) Judge() {
	d.CellCounts, d.CheckCounts = Counts{}, Counts{}
	var cells []Outcome
	for i := range d.Cells {
		cell := &d.Cells[i]
		var blocks []Outcome
		for j := range cell.Blocks {
			var checks []Outcome
			for _, check := range cell.Blocks[j].Checks {
				d.CheckCounts.add(check.Outcome)
				if check.Outcome == Pass || check.Weighs() {
					checks = append(checks, check.Outcome)
				}
			}
			cell.Blocks[j].Outcome = worst(checks)
			blocks = append(blocks, cell.Blocks[j].Outcome)
		}
		cell.Outcome = worst(blocks)
		d.CellCounts.add(cell.Outcome)
		cells = append(cells, cell.Outcome)
	}
	d.Outcome = worst(cells)
}

// worst is NotRun for none, so that nothing passes for want of checks.
func worst(outcomes []Outcome) Outcome {
	for _, outcome := range []Outcome{Timeout, Fail, Unsupported, NotRun, Pass} {
		if slices.Contains(outcomes, outcome) {
			return outcome
		}
	}
	return NotRun
}

func (c *Counts) add(outcome Outcome) {
	counts := map[Outcome]*int{
		Pass: &c.Pass, Fail: &c.Fail, Timeout: &c.Timeout, Unsupported: &c.Unsupported, NotRun: &c.NotRun,
	}
	*counts[outcome]++
}

// GateScopes lets a bare key, such as decode_tok_s, stand for that of every block that has it.
func (Document) GateScopes() []string {
	return []string{"cells.*.blocks.*.rates", "cells.*.blocks.*.agreement"}
}
