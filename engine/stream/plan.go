package stream

import (
	"cmp"
	"fmt"
	"math"
	"sort"

	"github.com/moeval/moeval/engine/device"
)

// Plan is a job cut into waves that fit its memory.
type Plan struct {
	job    *Job
	places []Place
	waves  []span
	needs  needs  // of the costliest waves
	parts  []part // in place of waves, if the job mixesPrecisions
	// Bytes is the most memory that the process is expected to use.
	Bytes int64
}

// span is the sequences of one wave.
type span struct{ first, end int }

// Plan checks that the job can be done, without reading any weights. If it does not fit in the host's memory, the
// error is a *budget.Error.
func (j *Job) Plan() (*Plan, error) { return j.PlanWith(Size{}) }

// PlanWith is Plan for a job that lacks some of its sequences, since there was no memory to keep them.
func (j *Job) PlanWith(omitted Size) (*Plan, error) {
	if err := cmp.Or(j.checkTokens(), j.checkAnalysis()); err != nil {
		return nil, err
	}
	if len(j.Sequences) == 0 { // as in one of more shards than there are sequences
		return &Plan{job: j}, nil
	}
	if j.mixesPrecisions() {
		return j.planParts(omitted)
	}
	j.SixteenBits = j.SixteenBits || j.inSixteenBits()
	j.spareTileTokens = 0
	if err := j.checkMemory(omitted); err != nil {
		return nil, err
	}
	j.widenTiles()
	plan := j.planFrom(0, 0)
	if plan.Bytes > j.Memory {
		return nil, j.tooLong(plan.Bytes)
	}
	if err := j.checkDevice(plan.needs); err != nil {
		return nil, err
	}
	return plan, nil
}

func (j *Job) longest() (longest int) {
	for index, sequence := range j.Sequences {
		if len(sequence.Tokens) > len(j.Sequences[longest].Tokens) {
			longest = index
		}
	}
	return longest
}

// planFrom cuts the sequences from start on. Those before settled are one wave, whether or not it fits.
func (j *Job) planFrom(start, settled int) *Plan {
	during, after := j.growth(SizeOf(j.Sequences...))
	planner := planner{job: j, fixed: j.Reserved + during}
	// The longest sequence sets the size of the workers' buffers, which then keep it.
	planner.accept(span{j.longest(), j.longest() + 1})

	plan, preferred := &Plan{job: j, places: j.Places}, j.preferredTokens()
	if plan.places == nil {
		plan.places = PlacesOf(j.Sequences)
	}
	if settled > start {
		plan.waves = []span{{start, settled}}
		planner.accept(plan.waves[0])
	}
	for first := settled; first < len(j.Sequences); {
		end := first + 1
		for tokens := len(j.Sequences[first].Tokens); end < len(j.Sequences); end++ {
			tokens += len(j.Sequences[end].Tokens)
			if tokens > preferred {
				break
			}
		}
		if !planner.fits(span{first, end}) {
			overflows := func(more int) bool { return !planner.fits(span{first, first + 2 + more}) }
			end = first + 1 + sort.Search(end-first-1, overflows)
		}
		plan.waves = append(plan.waves, span{first, end})
		planner.accept(span{first, end})
		first = end
	}
	plan.needs, plan.Bytes = planner.needs, max(planner.total(planner.needs), j.Reserved+after)
	return plan
}

// Waves is the number of times that the weights will be read.
func (p *Plan) Waves() int { return len(p.waves) }

// Rehearse takes all the job's sequences through an idle device as one wave, so that the device can count their work.
func (j *Job) Rehearse(dev device.Device) { newWave(dev, j, 0, len(j.Sequences)).run() }

func (w *wave) rehearse() {
	if w.job.compute != nil {
		w.job.compute(w)
	} else {
		w.run()
	}
}

// needs is the memory of a wave, in bytes, by where it lies.
type needs struct {
	activations, workers, tables int // on the host
	own, largestTensor           int // in the device's own memory
}

func (n needs) or(other needs) needs {
	return needs{
		max(n.activations, other.activations), max(n.workers, other.workers), max(n.tables, other.tables),
		max(n.own, other.own), max(n.largestTensor, other.largestTensor),
	}
}

// planner finds a wave's needs by rehearsing it. Memory that one wave has touched stays with the
// process, so the needs of the accepted waves are a floor for the rest.
type planner struct {
	job   *Job
	fixed int64
	needs
	rehearsed map[span]needs
}

func (p *planner) rehearse(s span) needs {
	if _, ok := p.rehearsed[s]; !ok {
		dev := p.job.Rehearsal()
		wave := newWave(dev, p.job, s.first, s.end)
		wave.rehearse()
		n := needs{tables: wave.tableBytes() + wave.downloadedBytes()}
		n.activations, n.workers = dev.Needs()
		n.own, n.largestTensor = dev.OwnNeeds()
		p.rehearsed = map[span]needs{s: n}
	}
	return p.rehearsed[s]
}

func (p *planner) total(n needs) int64 { return p.fixed + int64(n.activations+n.workers+n.tables) }

func (p *planner) fits(s span) bool {
	n := p.or(p.rehearse(s))
	return p.total(n) <= p.job.Memory && p.job.fitsDevice(n)
}

func (p *planner) accept(s span) { p.needs = p.or(p.rehearse(s)) }

// WaveTokens is enough tokens to repay the unpacking of a layer's weights, on every thread and for every expert.
// A dense layer has no experts.
func WaveTokens(threads, experts, topK int) int {
	const least, perThread, perExpert = 8192, 512, 512
	return max(least, perThread*threads, perExpert*experts/max(topK, 1))
}

// preferredTokens is the size of wave beyond which nothing is gained. Weights that stay in the
// system's cache are cheap to read again, and only need enough tokens to repay unpacking them.
func (j *Job) preferredTokens() int {
	// Probes are encoded for each wave, and each wave sends all the weights to a device with memory of its own.
	if j.probes != nil || j.hasOwnMemory() {
		return math.MaxInt32
	}
	tokens, largest := WaveTokens(j.Threads, 0, 0), int64(0)
	for _, model := range j.Models {
		var bytes int64
		for _, layer := range model.Network.Layers {
			if router := layer.Router(); router != nil {
				tokens = max(tokens, WaveTokens(j.Threads, router.Weights.Rows, router.TopK))
			}
			for _, matrix := range layer.Weights {
				bytes += matrix.Bytes
			}
		}
		largest = max(largest, bytes)
		if model.Remote || model.Encoding != "" {
			return math.MaxInt32
		}
	}
	if 2*largest > j.Memory {
		return math.MaxInt32
	}
	return tokens
}

func (j *Job) checkTokens() error {
	for index, sequence := range j.Sequences {
		for position, token := range sequence.Tokens {
			for number, model := range j.Models {
				if int(token) >= model.Network.Embedding.Rows || number > 0 && int(token) >= model.Shared {
					return fmt.Errorf(
						"sequence %d has token id %d at position %d, which is outside the vocabulary of %s",
						index, token, position, model.Name)
				}
			}
		}
	}
	return nil
}
