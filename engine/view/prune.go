package view

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/metrics/moe"
)

// pruning keeps a number or a share of each layer's experts.
type pruning struct {
	count     int
	percent   float64 // if count is 0
	criterion string
}

func parsePrune(arguments string) (View, error) {
	amount, criterion, named := strings.Cut(arguments, ",")
	p, amount := pruning{criterion: strings.ToLower(strings.TrimSpace(criterion))}, strings.TrimSpace(amount)
	if !named {
		p.criterion = moe.ByMean
	} else if !slices.Contains(moe.Criteria, p.criterion) {
		return View{}, fmt.Errorf("%q is no criterion: use one of %s", criterion, strings.Join(moe.Criteria, ", "))
	}
	var err error
	if share, isShare := strings.CutSuffix(amount, "%"); isShare {
		p.percent, err = strconv.ParseFloat(strings.TrimSpace(share), 64)
	} else {
		p.count, err = strconv.Atoi(amount)
	}
	if err != nil || p.count < 1 && !(p.percent > 0 && p.percent <= 100) {
		return View{}, fmt.Errorf(
			"cannot keep %q experts: give their number in each layer, such as 24, or a share, such as 75%%", amount)
	}
	random := p.criterion == moe.ByRandom
	return View{Apply: p.apply, Criterion: p.criterion, Ranks: !random, Seeded: random}, nil
}

func (p pruning) apply(network *blocks.Network, evidence Evidence) ([]string, error) {
	most, unseen := 0, 0
	for index := range network.Layers {
		layer := &network.Layers[index]
		mixture, routed := layer.FeedForward.(*blocks.Mixture)
		if !routed {
			continue
		}
		experts, origins := len(mixture.Experts), layer.Origins()
		keep := min(p.count, experts)
		most = max(most, experts)
		if p.count == 0 {
			keep = int(math.RoundToEven(p.percent * float64(experts) / 100))
		}
		if err := checkPlan(&mixture.Router, keep); err != nil {
			return nil, fmt.Errorf("layer %d cannot keep %d of its %d experts: %w", index, keep, experts, err)
		}
		scores := make([]float64, experts)
		if p.criterion == moe.ByRandom {
			scores = picked(moe.RandomSaliency(int(slices.Max(origins))+1, index, evidence.Seed), origins)
		} else if evidence.Usage != nil {
			usage := evidence.Usage[index]
			scores = picked(moe.Saliency(p.criterion, usage.Counts, usage.SaliencySums), origins)
		}
		kept := choose(scores, keep, groupsOf(&mixture.Router))
		if keep < experts && slices.Contains(picked(scores, kept), 0) {
			unseen++
		}
		prune(layer, mixture, kept)
	}
	switch {
	case most == 0:
		return nil, errors.New("the ref is a dense model: it has no experts to prune")
	case p.count > most:
		return nil, fmt.Errorf("cannot keep %d experts: no layer has more than %d", p.count, most)
	case unseen > 0 && evidence.Usage != nil:
		return []string{fmt.Sprintf("in %d layers the calibration text chose fewer experts than are kept, so their "+
			"numbers decide: use more text", unseen)}, nil
	}
	return nil, nil
}

// groupsOf is the number of groups that limit a router's choice; 1 if none do.
func groupsOf(router *device.Router) int {
	if router.Groups > router.KeptGroups {
		return router.Groups
	}
	return 1
}

func checkPlan(router *device.Router, keep int) error {
	if router.Table != nil && keep < router.Weights.Rows {
		return errors.New("it routes by token id (hash routing), and its table names them all")
	}
	if router.Fits(keep) {
		return nil
	}
	if keep < router.TopK {
		return fmt.Errorf("each token needs %d", router.TopK)
	}
	groups := router.Groups
	least := groups * max(2, device.Pieces(router.TopK, router.KeptGroups))
	return fmt.Errorf("its router has %d equal groups, so keep a multiple of %[1]d, and at least %d", groups, least)
}

// choose returns the best of each group, ascending.
func choose(scores []float64, keep, groups int) (kept []int32) {
	size := len(scores) / groups
	for group := range groups {
		for _, expert := range moe.Ranking(scores[group*size:][:size])[:keep/groups] {
			kept = append(kept, int32(group*size)+expert)
		}
	}
	slices.Sort(kept)
	return kept
}

// prune drops the other experts, with their router rows, their biases and their part in any static scale.
func prune(layer *blocks.Layer, mixture *blocks.Mixture, kept []int32) {
	dropped := map[*device.Matrix]bool{}
	for index, expert := range mixture.Experts {
		if _, stays := slices.BinarySearch(kept, int32(index)); !stays {
			for _, linear := range expert.Linears() {
				dropped[linear.Weights], dropped[linear.Bias] = true, true
			}
		}
	}
	layer.Weights = slices.DeleteFunc(layer.Weights, func(matrix *device.Matrix) bool { return dropped[matrix] })
	mixture.Origins = picked(layer.Origins(), kept)
	mixture.Experts = picked(mixture.Experts, kept)
	mixture.Tiers = picked(mixture.Tiers, kept)
	for _, expert := range mixture.Experts {
		for _, linear := range expert.Linears() {
			if scale := linear.Weights.Input.Static; scale != nil {
				scale.KeepExperts(mixture.Origins)
			}
		}
	}

	router := &mixture.Router
	rows := router.Weights
	rows.Source, rows.Kind = pickedRows{rows.Source, kept}, tiles.Kind{}
	rows.Bytes, rows.Rows = rows.Bytes*int64(len(kept))/int64(rows.Rows), len(kept)
	for _, vector := range router.Vectors() {
		vector.Source = pickedValues{vector.Source, vector.Columns, kept}
		vector.Bytes, vector.Columns = vector.Bytes*int64(len(kept))/int64(vector.Columns), len(kept)
	}
}

// pickedRows is some rows of a matrix, as floats.
type pickedRows struct {
	device.Source
	rows []int32
}

// Load implements device.Source. Every row arrives as the band's first, so the last is fetched first.
func (p pickedRows) Load(stage *device.Stage, firstRow, rows int, _ bool) error {
	for row := rows - 1; row >= 0; row-- {
		if err := p.Source.Load(stage, int(p.rows[firstRow+row]), 1, false); err != nil {
			return err
		}
		copy(stage.Band.Floats(row), stage.Band.Floats(0))
	}
	return nil
}

// pickedValues is some values of a vector.
type pickedValues struct {
	device.Source
	columns int // of the whole vector
	values  []int32
}

// Load implements device.Source.
func (p pickedValues) Load(stage *device.Stage, _, _ int, _ bool) error {
	stage.Band.Reset(tiles.Kind{}, p.columns)
	if err := p.Source.Load(stage, 0, 1, false); err != nil {
		return err
	}
	values := picked(stage.Band.Floats(0), p.values)
	stage.Band.Reset(tiles.Kind{}, len(values))
	copy(stage.Band.Floats(0), values)
	return nil
}
