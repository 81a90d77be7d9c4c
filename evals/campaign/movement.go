package campaign

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/moeval/moeval/engine/server/probe"
	campaigndoc "github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/page"
)

// movementSteps is the check of experts' moves between devices, unless a manifest has not thought of them.
func (t *trial) movementSteps(replies func(context.Context) ([]probe.Reply, error)) []step {
	if t.movement == campaigndoc.NotApplicable && t.plan.short {
		return nil
	}
	run := func(ctx context.Context) (string, error) {
		all, err := replies(ctx)
		if err != nil {
			return "", err
		}
		return judgeMovement(all, t.movement == campaigndoc.Required)
	}
	return []step{{name: "movement", optional: t.movement == campaigndoc.NotApplicable, run: run}}
}

func judgeMovement(replies []probe.Reply, required bool) (string, error) {
	last := &probe.Summary{Movement: &probe.Movement{}}
	for _, reply := range replies {
		if reply.Summary == nil || reply.Summary.Movement == nil {
			return "", unsupported("the server gives no account of experts' moves")
		}
		earlier, now := last.Movement.Moves, reply.Summary.Movement
		if now.Complete != nil && !*now.Complete {
			return "", errors.New("its list of moves is incomplete")
		}
		if len(now.Moves) < len(earlier) || len(earlier) > 0 && !reflect.DeepEqual(now.Moves[:len(earlier)], earlier) {
			return "", errors.New("its list of moves drops or rewrites earlier ones")
		}
		last = reply.Summary
	}
	moves := last.Movement.Moves
	switch {
	case !required && len(moves) > 0:
		return "", fmt.Errorf("it made %s where none may be", page.Count(len(moves), "move"))
	case !required:
		return "no expert moved", nil
	case len(moves) == 0:
		return "", errors.New("no expert moved")
	}
	if err := closedCycles(moves); err != nil {
		return "", err
	} else if len(last.Movement.Economy) == 0 || last.Topology == nil {
		return "", unsupported("it lists moves, but not their gain or the axes that its layout offers")
	}
	for _, economy := range last.Movement.Economy {
		if economy.Benefit <= 0 && economy.Spread <= 0 {
			return "", errors.New("it made moves with no projected gain")
		}
	}
	for _, axis := range last.Topology.Axes {
		onAxis := func(move probe.Move) bool { return move.Axis == axis || move.Axis == "combined" }
		if !slices.ContainsFunc(moves, onAxis) {
			return "", fmt.Errorf("no expert moved on the axis %q", probe.Excerpt(axis))
		}
	}
	return page.Count(len(moves), "move") + " in closed cycles", nil
}

// closedCycles checks that in each cycle every device gains as many experts as it loses.
func closedCycles(moves []probe.Move) error {
	type place struct{ cycle, device string }
	balance, sizes := map[place]int{}, map[string]int{}
	cycleOf := func(m probe.Move) string { return fmt.Sprintln(m.Authority, m.Transaction, m.Epoch, m.Cycle) }
	for at, move := range moves {
		source, destination := fmt.Sprint(move.Source), fmt.Sprint(move.Destination)
		if move.Layer == nil || move.Expert == nil || move.Source == nil || move.Destination == nil ||
			source == destination {
			return fmt.Errorf("move %d does not name a layer, an expert and two devices", at+1)
		} else if move.Blocking {
			return fmt.Errorf("move %d blocked inference", at+1)
		}
		sizes[cycleOf(move)]++
		balance[place{cycleOf(move), source}]--
		balance[place{cycleOf(move), destination}]++
	}
	for at, move := range moves {
		cycle := cycleOf(move)
		if balance[place{cycle, fmt.Sprint(move.Source)}] != 0 ||
			move.CycleSize != 0 && move.CycleSize != sizes[cycle] {
			return fmt.Errorf("the cycle of move %d is not closed", at+1)
		}
	}
	return nil
}
