package stream

import (
	"errors"
	"fmt"

	"github.com/moeval/moeval/engine/saving"
)

// paused is the saved state of a wave between two layers. Its file's blocks are those of wave.carried.
type paused struct {
	First   int       `saved:"First"`
	End     int       `saved:"End"`
	Layers  int       `saved:"Layers"`
	Cached  bool      `saved:"Cached"` // the ref's outputs come from the cache
	Harvest harvest   `saved:"Harvest"`
	Misses  [][]int64 `saved:"Misses"`
}

// eachLayer runs the layers that are still to be done, after begin, which embeds. Those that an earlier attempt
// did are gone through idle, as in a rehearsal, which makes room for all that they left.
func (v *wave) eachLayer(begin func(), share func(done float64) float64, run func(layer int)) {
	depth := 0
	for _, p := range v.passes {
		depth = max(depth, len(p.Network.Layers))
	}
	v.w.Skip(v.resumed != nil)
	v.prefetch(0)
	for _, p := range v.running() {
		p.Network.Embed(v.w, &p.batch, p.state)
		v.checkEmbedding(p)
	}
	begin()
	for layer := 0; layer < depth && v.w.Err() == nil; layer++ {
		if v.resumed == nil {
			v.report(share(float64(layer)/float64(depth)), fmt.Sprintf("layer %d/%d", layer+1, depth))
		}
		if run(layer); v.resumed == nil {
			v.pause(layer + 1)
		} else if v.resumed.Layers == layer+1 {
			v.carryOn()
		}
	}
}

// carried lists all that a wave takes from one layer to the next.
func (v *wave) carried() (blocks [][]byte, bytes int64) {
	for _, p := range v.running() {
		blocks = append(blocks, saving.Bytes(p.state.Values), saving.Bytes(p.predicted))
		for _, segment := range p.batch.Segments {
			for _, tensor := range segment.Next.Tensors() {
				blocks = append(blocks, saving.Bytes(tensor.Values))
			}
		}
	}
	if v.forks != nil {
		blocks = append(blocks, saving.Bytes(v.forks.statesOf(0, len(v.forks.started)).Values))
	}
	for _, block := range blocks {
		bytes += int64(len(block))
	}
	return blocks, bytes
}

func (v *wave) pause(layers int) {
	if v.w.Idle() || !v.job.Store.Active() {
		return
	}
	c, end := v.course, v.first+len(v.sequences)
	if blocks, bytes := v.carried(); v.job.Store.Due(bytes + c.finishedBytes()) {
		if c.saveUnsaved(); c.saved == v.first {
			v.job.Store.Save(c.waveName(), paused{v.first, end, layers, v.cached, v.harvest, v.job.misses(v.first, end)}, blocks...)
		}
	}
}

func (v *wave) carryOn() {
	v.w.Skip(false)
	if blocks, _ := v.carried(); !v.job.Store.Load(v.course.waveName(), new(paused), blocks...) {
		v.job.Store.Remove(v.course.waveName())
		v.w.Fail(errors.New("the saved layers could not be read back: the same command resumes without them"))
	}
	v.job.restoreMisses(v.first, v.resumed.Misses)
	v.prefetch(v.resumed.Layers)
	v.resumed = nil
}
