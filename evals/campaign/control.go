package campaign

import (
	"context"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/server/probe"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

// control compares a block's tokens with those of a server that does not speculate.
func (g *generating) control(ctx context.Context) (string, error) {
	control, source, err := g.controlTokens(ctx)
	if err != nil {
		return "", err
	}
	total := 0
	for _, got := range g.Block.Requests {
		at := slices.IndexFunc(control, func(want campaigndoc.Generation) bool { return want.ID == got.ID })
		if at < 0 {
			return "", notRun("%s has no request %s", source, got.ID)
		}
		switch want := control[at]; {
		case want.Fingerprint != "" && want.Fingerprint != got.Fingerprint:
			return "", notRun("%s was given another body as %s", source, got.ID)
		case len(want.Completion) == 0:
			return "", unsupported("%s has no token ids for %s", source, got.ID)
		case want.Drafted != nil && *want.Drafted > 0:
			return "", fmt.Errorf("%s is no serial control: it drafted in %s", source, got.ID)
		}
		if err := g.compare(got, control[at], source); err != nil {
			return "", err
		}
		total += len(got.Completion)
	}
	if !slices.ContainsFunc(control, func(want campaigndoc.Generation) bool { return want.Drafted != nil }) {
		source += ", which is taken to be serial: it gives no count of drafts"
	}
	return fmt.Sprintf("all %d tokens equal those of %s", total, source), nil
}

func (g *generating) controlTokens(ctx context.Context) (control []campaigndoc.Generation, source string, err error) {
	switch o := g.plan.options; {
	case o.ControlURL != "":
		ctx, cancel := probe.WithTimeout(ctx, duration(g.TimeoutSeconds), "it was not done")
		defer cancel()
		client, err := g.connect(ctx, o.ControlURL, "")
		if err == nil && client.Dialect == probe.Unknown {
			client.Dialect = g.Dialect
		}
		if err == nil {
			_, control, err = g.send(ctx, client, true)
		}
		if err != nil {
			return nil, "", fmt.Errorf("the server at --control-url: %w", err)
		}
		return control, "the control server", nil
	case o.Recorded != nil:
		control = o.Recorded.Of(g.SerialControl, g.cell.ID)
		if control == nil {
			return nil, "", notRun("--control holds several cells, but neither this one nor its control")
		}
		return control, "the recorded control", nil
	case o.URL == "":
		for _, t := range g.plan.trials {
			if t.Name != campaigndoc.Runtime || t.cell.ID != g.SerialControl {
				continue
			} else if t.Requests == nil {
				return nil, "", notRun("the control cell %s gave no tokens", t.cell.ID)
			}
			return t.Requests, "the cell " + t.cell.ID, nil
		}
	}
	return nil, "", notRun(
		"there is no serial control: give --control-url or --control, or with --server name a cell of the manifest")
}
