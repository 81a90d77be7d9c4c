package campaign

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/server/probe"
	"github.com/moeval/moeval/internal/secrets"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

// Evidence is where a campaign keeps what it sees.
type Evidence interface {
	Keep(campaigndoc.Exchange) error
	NewLog(cell int, block string) (file *os.File, name string, err error)
}

// Progress is told of each check as it begins.
type Progress func(done, total int, detail string)

// step is how a check is made. Its function returns what it saw, or an error that says why it does not pass.
type step struct {
	name     string
	optional bool
	run      func(context.Context) (string, error)
	// later, if set, gives the verdict in run's place, once every server has been stopped.
	later func(context.Context) (string, error)
}

// trial is one block: a server, and the checks that are put to it.
type trial struct {
	*campaigndoc.Block
	plan     *Plan
	cell     campaigndoc.Configuration
	number   int
	files    []string
	serving  campaigndoc.Serving
	movement string
	location string // of a server that is already running
	declare  func(*trial) []step
	steps    []step

	*runState
	client  *probe.Client
	process *probe.Process
	logPath string
	output  *secrets.Writer // into the log
	current *campaigndoc.Check
	greedy  []campaigndoc.Generation // for the ref to score
	pending []int                    // the steps that await their later part
}

// runState is what the trials of one run share.
type runState struct {
	evidence    Evidence
	store       *saving.Store
	progress    Progress
	done, total int
	exchanges   int
	lost        error           // the first failure to keep evidence
	silent      map[string]bool // URLs that were waited for in vain
}

// Run fills in the plan's document. A check that fails is no error: those are an interruption, and evidence
// that cannot be saved. No server is left, however it returns.
// Blocks that the store holds are not run again. The evidence already has so many exchanges.
func (p *Plan) Run(
	ctx context.Context, evidence Evidence, exchanges int, store *saving.Store, progress Progress,
) error {
	start := time.Now()
	c := &runState{
		evidence: evidence, exchanges: exchanges, store: store, progress: progress, silent: map[string]bool{},
	}
	for _, t := range p.trials {
		t.runState = c
		c.total += len(t.steps)
	}
	for _, phase := range []func(*trial, context.Context){(*trial).runOnce, (*trial).conclude} {
		for _, t := range p.trials {
			phase(t, ctx)
			if err := cmp.Or(ctx.Err(), c.lost); err != nil {
				return err
			}
		}
	}
	p.Document.WallSeconds = store.Seconds(start)
	p.Document.Judge()
	return nil
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// savedBlock is what a finished block leaves for a later attempt.
type savedBlock struct {
	Block   *campaigndoc.Block        `json:"Block"`
	Greedy  *[]campaigndoc.Generation `json:"Greedy"`
	Pending *[]int                    `json:"Pending"`
}

// savedName covers the checks that are planned. The text that is hashed is part of the format of saved progress.
func (t *trial) savedName() string {
	const format = `campaign.Check{Name:%q, Outcome:%q, Required:%t, Detail:%q, Seconds:0, Exchanges:[]int(nil), ` +
		`Difference:(*campaign.Difference)(nil)}`
	var checks []string
	for _, check := range t.Checks {
		checks = append(checks, fmt.Sprintf(format, check.Name, check.Outcome, check.Required, check.Detail))
	}
	planned := saving.Verbatim("[]campaign.Check{" + strings.Join(checks, ", ") + "}")
	return "block-" + saving.Key(t.cell.ID, t.Label(), planned)
}

// runOnce takes over a block that an earlier attempt finished, or runs it and saves it.
func (t *trial) runOnce(ctx context.Context) {
	saved, name := savedBlock{t.Block, &t.greedy, &t.pending}, t.savedName()
	var text []byte
	resumes := t.store.Load(name, &text) && json.Unmarshal(text, &saved) == nil
	if resumes {
		t.done += len(t.steps)
		t.store.Tellf("the campaign resumes with the %s block of cell %d done", t.Name, t.number)
		return
	}
	start := time.Now()
	t.run(ctx)
	t.Seconds = time.Since(start).Seconds()
	if text, err := json.Marshal(saved); cmp.Or(err, ctx.Err(), t.lost) == nil {
		t.store.Save(name, text)
	}
}

func (t *trial) run(parent context.Context) {
	ctx, cancel := probe.WithTimeout(parent, duration(t.TimeoutSeconds), "the block was not done")
	defer cancel()
	defer t.kill()
	stopped := ""
	for at, step := range t.steps {
		t.done++
		if parent.Err() != nil || t.lost != nil {
			return
		} else if stopped != "" {
			t.Checks[at].Detail = stopped
			continue
		}
		limit := ctx
		if step.name == shutdownCheck { // it has a time-out of its own
			limit = parent
		}
		err := t.attempt(limit, at, step.run)
		switch check := t.current; {
		case err == nil && step.later != nil:
			t.pending = append(t.pending, at)
		case err != nil && step.name == readyCheck && check.Outcome == campaigndoc.NotRun:
			stopped = check.Detail
		case err != nil && step.name == readyCheck:
			stopped = "the server was never ready"
		case check.Outcome == campaigndoc.Timeout:
			stopped = step.name + " timed out" // and the server may still be busy with it
		case errors.Is(err, probe.ErrConnection):
			if reason := t.gone(ctx); reason != "" {
				check.Detail += "; " + t.plan.secrets.Hide(reason)
				stopped = "the server was lost during " + step.name
			}
		}
	}
}

func (t *trial) conclude(ctx context.Context) {
	for _, at := range t.pending {
		if ctx.Err() == nil && t.lost == nil {
			_ = t.attempt(ctx, at, t.steps[at].later) // it is in the check
		}
	}
}

// attempt records the outcome of one part of a step.
func (t *trial) attempt(ctx context.Context, at int, part func(context.Context) (string, error)) error {
	check, start := &t.Checks[at], time.Now()
	t.current = check
	t.progress(t.done-1, t.total, fmt.Sprintf("cell %d, %s, %s", t.number, t.Name, check.Name))
	detail, err := part(ctx)
	if t.client != nil { // a reply may have shown it
		t.Dialect = t.client.Dialect
	}
	check.Seconds += time.Since(start).Seconds()
	check.Outcome, check.Detail = campaigndoc.Pass, detail
	if err != nil {
		check.Outcome, check.Detail = campaigndoc.Fail, err.Error()
	}
	check.Detail = t.plan.secrets.Hide(check.Detail)
	if lack, is := errors.AsType[*shortfall](err); is {
		check.Outcome = lack.outcome
	} else if errors.Is(err, probe.ErrTimeout) {
		check.Outcome = campaigndoc.Timeout
	}
	return err
}

func (t *trial) keep(exchange probe.Exchange) {
	t.exchanges++
	row := campaigndoc.Exchange{
		FormatVersion: campaigndoc.FormatVersion, Number: t.exchanges, Cell: t.cell.ID, Block: t.Label(),
		Check: t.current.Name, Method: exchange.Method, URL: exchange.URL,
		Request: exchange.Request, Reply: exchange.Reply, Seconds: exchange.Seconds,
	}
	if exchange.Status != 0 {
		row.Status = &exchange.Status
	}
	if exchange.Err != nil {
		row.Error = exchange.Err.Error()
	}
	t.current.Exchanges = append(t.current.Exchanges, row.Number)
	t.lost = cmp.Or(t.lost, t.evidence.Keep(row))
}

// shortfall is the error of a check that could not be judged.
type shortfall struct {
	outcome campaigndoc.Outcome
	reason  string
}

func (s *shortfall) Error() string { return s.reason }

func unsupported(format string, arguments ...any) error {
	return &shortfall{campaigndoc.Unsupported, fmt.Sprintf(format, arguments...)}
}

func notRun(format string, arguments ...any) error {
	return &shortfall{campaigndoc.NotRun, fmt.Sprintf(format, arguments...)}
}
