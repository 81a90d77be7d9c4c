package campaign

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	leastContext = 512
	mostContext  = 1 << 24
	mostSeconds  = 30 * 24 * 3600
	mostRuns     = 1000
	mostCells    = 10_000
	// mostExpanded bounds what a short manifest's cells inherit, all together, in bytes.
	mostExpanded = 64 << 20
)

var defaultServing = Serving{ContextLength: 4096, Whole: ByISA{"": 1800}, Readiness: 300, Request: 600, Shutdown: 30}

// complete fills in the defaults, and refuses what could not be run or would not mean what it says.
func (m *Manifest) complete() error {
	if len(m.Cells) == 0 {
		return errors.New("it has no cells")
	}
	for i := range m.Cells {
		c := &m.Cells[i].Configuration
		if c.ID == "" {
			return fmt.Errorf("cell %d has no id", i+1)
		} else if first := m.Index(c.ID); first != i {
			return fmt.Errorf("cells %d and %d have the same id, %q", first+1, i+1, c.ID)
		}
		if err := c.complete(); err != nil {
			return fmt.Errorf("cell %q: %w", c.ID, err)
		}
	}
	for _, cell := range m.Cells {
		if err := m.checkControl(cell.Configuration); err != nil {
			return fmt.Errorf("cell %q: runtime: %w", cell.Configuration.ID, err)
		}
	}
	return nil
}

// Index returns the place of the cell with an id, or -1.
func (m *Manifest) Index(id string) int {
	return slices.IndexFunc(m.Cells, func(cell CellPlan) bool { return cell.Configuration.ID == id })
}

func (c *Configuration) complete() error {
	switch {
	case c.EndToEnd == nil && c.Runtime == nil && c.Benchmark == nil:
		return errors.New("it has none of the blocks e2e, runtime and benchmark")
	case c.EndToEnd == nil && len(c.CrossHost) > 0:
		return errors.New("cross_host_e2e takes its sizes from e2e, which is missing")
	case strings.HasPrefix(c.Model, "-"):
		return fmt.Errorf("the model %q would be read as a flag", c.Model)
	}
	// The published form has most time-outs in e2e alone.
	inherited := defaultServing
	if e := c.EndToEnd; e != nil {
		if err := e.complete(); err != nil {
			return fmt.Errorf("e2e: %w", err)
		}
		inherited.Whole, inherited.Readiness, inherited.Request = e.Whole, e.Readiness, e.Request
	}
	if c.Runtime != nil {
		if err := c.Runtime.complete(inherited); err != nil {
			return fmt.Errorf("runtime: %w", err)
		}
	}
	if c.Benchmark != nil {
		if err := c.Benchmark.complete(inherited); err != nil {
			return fmt.Errorf("benchmark: %w", err)
		}
	}
	for i := range c.CrossHost {
		scenario := &c.CrossHost[i]
		sameID := func(other CrossHostPlan) bool { return other.ID == scenario.ID }
		if scenario.ID == "" || slices.ContainsFunc(c.CrossHost[:i], sameID) {
			return fmt.Errorf("cross_host_e2e: entry %d needs an id of its own", i+1)
		}
		scenario.MovementEvidence = cmp.Or(scenario.MovementEvidence, c.EndToEnd.MovementEvidence)
		if err := movement(&scenario.MovementEvidence); err != nil {
			return fmt.Errorf("cross_host_e2e: %w", err)
		}
	}
	return nil
}

func (s *Serving) complete(defaults Serving) error {
	*s = s.over(defaults)
	for at, argument := range s.Arguments {
		if flag, _, _ := strings.Cut(argument, "="); flag == "--host" || flag == "--port" {
			return fmt.Errorf("its arguments cannot have %s: moeval gives each server a free port on 127.0.0.1", flag)
		} else if strings.ContainsRune(argument, 0) {
			return fmt.Errorf("its argument %d holds a zero byte", at+1)
		}
	}
	for _, seconds := range append(slices.Collect(maps.Values(s.Whole)), s.Readiness, s.Request, s.Shutdown) {
		if seconds <= 0 || seconds > mostSeconds {
			return fmt.Errorf("a time-out must be above 0 and at most %d seconds, not %g", mostSeconds, seconds)
		}
	}
	return within("context_length", &s.ContextLength, 0, leastContext, mostContext)
}

func (e *EndToEndPlan) complete() error {
	if err := e.Serving.complete(defaultServing); err != nil {
		return err
	}
	// The bounds leave room for a reply, and for a question.
	return cmp.Or(
		within("minimum_prompt_tokens", &e.MinimumPrompt, e.ContextLength/2, 1, e.ContextLength*9/10-128),
		within("generation_tokens", &e.GenerationTokens, min(2048, e.ContextLength/4), 64, e.ContextLength-192),
		oneOf("thinking_modes", &e.ThinkingModes, Optional, BothModes, NonThinking),
		oneOf("tool_calling", &e.ToolCalling, Required, Optional, NotApplicable),
		movement(&e.MovementEvidence))
}

var policies = regexp.MustCompile(`^(|off|on|dynamic|depth_[1-9]\d{0,3})$`)

func (r *RuntimePlan) complete(defaults Serving) error {
	g := &r.Generation
	r.Readiness = cmp.Or(g.Readiness, r.Readiness)
	if err := r.Serving.complete(defaults); err != nil {
		return err
	}
	err := cmp.Or(within("max_tokens", &g.MaxTokens, min(384, r.ContextLength/4), 1, r.ContextLength),
		movement(&r.MovementEvidence))
	if err != nil {
		return err
	} else if !policies.MatchString(g.Speculation) {
		return fmt.Errorf("mtp_policy is off, on, dynamic or depth_N, not %q", g.Speculation)
	}
	if g.Requests == nil {
		g.Requests = builtInRequests(g.MaxTokens)
	} else if len(g.Requests) == 0 {
		return errors.New("its list of requests is empty")
	}
	shortest := mostContext
	for i, request := range g.Requests {
		if messages, _ := request.Body["messages"].([]any); len(messages) == 0 {
			return fmt.Errorf("request %d has no body with messages", i+1)
		}
		sameID := func(other Request) bool { return other.ID == request.ID }
		if request.ID == "" || slices.ContainsFunc(g.Requests[:i], sameID) {
			return fmt.Errorf("request %d needs an id of its own", i+1)
		} else if !slices.Contains([]string{Fresh, Full, Partial}, request.Prefix) {
			return fmt.Errorf("request %q: prefix is fresh, full or partial, not %q", request.ID, request.Prefix)
		}
		if request.Body["max_tokens"] == nil {
			request.Body["max_tokens"] = json.Number(strconv.Itoa(g.MaxTokens))
		}
		number, _ := request.Body["max_tokens"].(json.Number)
		limit, err := strconv.Atoi(string(number))
		if err != nil || limit < 1 {
			return fmt.Errorf("request %q: max_tokens must be a whole number above 0", request.ID)
		}
		shortest = min(shortest, limit)
	}
	return within("minimum_completion_tokens", &g.MinimumTokens, shortest, 1, shortest)
}

func (b *BenchmarkPlan) complete(defaults Serving) error {
	b.Arguments, b.OwnArguments = slices.Concat(b.Arguments, b.OwnArguments), nil
	if err := b.Serving.complete(defaults); err != nil {
		return err
	}
	return cmp.Or(
		within("prompt_tokens", &b.PromptTokens, min(1024, b.ContextLength/2), 192, b.ContextLength*9/10),
		within("generation_tokens", &b.GenerationTokens, 128, 8, b.ContextLength-192),
		within("runs", &b.Runs, 3, 3, mostRuns))
}

// checkControl lets the published form name a control that it does not hold, as all its cells do.
func (m *Manifest) checkControl(c Configuration) error {
	if c.Runtime == nil || c.Runtime.Generation.SerialControl == "" {
		return nil
	}
	id := c.Runtime.Generation.SerialControl
	at := m.Index(id)
	if at < 0 && m.Short {
		return fmt.Errorf("its control %q is no cell of the manifest", id)
	} else if at < 0 {
		return nil
	}
	switch control := m.Cells[at].Configuration; {
	case id == c.ID && c.Runtime.Generation.Speculates():
		return errors.New("it cannot be its own control")
	case id == c.ID: // the control itself, which took the key from the top level
		c.Runtime.Generation.SerialControl = ""
	case control.Runtime == nil:
		return fmt.Errorf("its control %q has no runtime block", id)
	case control.Runtime.Generation.Speculates():
		return fmt.Errorf("its control %q speculates too", id)
	case control.Model != c.Model || control.Runtime.ContextLength != c.Runtime.ContextLength ||
		!reflect.DeepEqual(control.Runtime.Generation.Requests, c.Runtime.Generation.Requests):
		return fmt.Errorf("its control %q must have the same model, context_length and requests", id)
	}
	return nil
}

func within(key string, value *int, fallback, least, most int) error {
	*value = cmp.Or(*value, fallback)
	if *value < least || *value > most {
		return fmt.Errorf("%s must be from %d to %d, not %d", key, least, most, *value)
	}
	return nil
}

// oneOf takes the first choice as the default.
func oneOf(key string, value *string, choices ...string) error {
	*value = cmp.Or(*value, choices[0])
	if !slices.Contains(choices, *value) {
		return fmt.Errorf("%s is one of %s, not %q", key, strings.Join(choices, ", "), *value)
	}
	return nil
}

func movement(value *string) error {
	return oneOf("movement_evidence", value, NotApplicable, Required, Forbidden)
}
