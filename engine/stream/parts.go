package stream

import (
	"context"
	"errors"
	"slices"

	"github.com/moeval/moeval/internal/budget"
)

// This file runs a job in which only some coders have SixteenBits. A coder's scores must not depend on the others, so
// each kind is compared with a ref that is computed in its own way.

// part is some of a job's coders, with a pass of the ref of their own.
type part struct {
	*Plan
	coders []int // their indices among the whole job's measurements
}

// inSixteenBits reports whether every coder is to be compared so.
func (j *Job) inSixteenBits() bool {
	return len(j.Models) > 1 && !slices.ContainsFunc(j.Models[1:], func(coder Model) bool { return !coder.SixteenBits })
}

// mixesPrecisions reports whether only some are.
func (j *Job) mixesPrecisions() bool {
	return !j.inSixteenBits() && slices.ContainsFunc(j.Models, func(model Model) bool { return model.SixteenBits })
}

// planParts plans a job that mixesPrecisions as two. The coders in float32 come first, since they are
// usually few, and any whose weights are damaged are among them.
func (j *Job) planParts(omitted Size) (*Plan, error) {
	size := SizeOf(j.Sequences...)
	size.Add(omitted)
	wholeBytes, _ := j.growth(size)
	whole := &Plan{job: j}
	var shortfall *budget.Error   // the larger, so that its figure is enough for both
	var onDevice *deviceShortfall // likewise
	for _, sixteenBits := range []bool{false, true} {
		own, coders := *j, []int(nil)
		own.Models = []Model{j.Models[0]}
		for index, coder := range j.Models[1:] {
			if coder.SixteenBits == sixteenBits {
				own.Models, coders = append(own.Models, coder), append(coders, index)
			}
		}
		// Each leaves room for the other's figures.
		ownBytes, _ := own.growth(size)
		own.Reserved += wholeBytes - ownBytes
		own.others = len(j.Models) - len(own.Models)
		plan, err := own.PlanWith(omitted)
		if short, is := errors.AsType[*budget.Error](err); is {
			if shortfall == nil || short.Needed > shortfall.Needed {
				shortfall = short
			}
			continue
		} else if short, is := errors.AsType[*deviceShortfall](err); is {
			if onDevice == nil || short.needed > onDevice.needed {
				onDevice = short
			}
			continue
		} else if err != nil {
			return nil, err
		}
		whole.parts, whole.Bytes = append(whole.parts, part{plan, coders}), max(whole.Bytes, plan.Bytes)
	}
	if shortfall != nil {
		return nil, shortfall
	} else if onDevice != nil {
		return nil, onDevice
	}
	return whole, nil
}

// runParts takes each part through its first wave before either goes further, so that every coder has figures early.
func (p *Plan) runParts(ctx context.Context) ([]Measurement, error) {
	var runners []*runner
	for _, own := range p.parts {
		runners = append(runners, own.newComparison())
	}
	if p.job.Progress != nil {
		p.shareProgress(runners)
	}
	for _, r := range runners {
		if r.done.Count > 0 {
			continue
		}
		r.oneWave = true
		if _, err := r.compare(ctx); err != nil {
			return nil, err
		}
		r.oneWave = false
	}
	measurements := make([]Measurement, len(p.job.Models)-1)
	for number, r := range runners {
		found, err := r.compare(ctx)
		if err != nil {
			return nil, err
		}
		for index, coder := range p.parts[number].coders {
			measurements[coder] = found[index]
		}
	}
	return measurements, nil
}

// shareProgress has each part's runner report the progress of all parts together.
func (p *Plan) shareProgress(runners []*runner) {
	efforts, shares := make([]float64, len(runners)), make([]float64, len(runners))
	for number, r := range runners {
		efforts[number], shares[number] = p.parts[number].Effort(), r.savedShare()
		r.job.Progress = func(done float64, stage string) {
			shares[number] = done
			var spent, whole float64
			for index, effort := range efforts {
				spent += effort * shares[index]
				whole += effort
			}
			p.job.Progress(spent/whole, stage)
		}
	}
}
