package stream

import (
	"errors"
	"fmt"

	"github.com/moeval/moeval/engine/device"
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
	v.dev.Skip(v.resumed != nil)
	v.prefetch(0)
	for _, p := range v.running() {
		p.Network.Embed(v.dev, &p.batch, p.state)
		v.checkEmbedding(p)
	}
	begin()
	for layer := 0; layer < depth && v.dev.Err() == nil; layer++ {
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

// carriedBlock is a tensor, or else integers of the host's.
type carriedBlock struct {
	tensor  device.Tensor
	indices []int32
}

// carried lists all that a wave takes from one layer to the next.
func (v *wave) carried() (carried []carriedBlock) {
	for _, p := range v.running() {
		carried = append(carried, carriedBlock{tensor: p.state}, carriedBlock{indices: p.predicted})
		for _, next := range p.batch.Next {
			for _, tensor := range next.Tensors() {
				carried = append(carried, carriedBlock{tensor: tensor})
			}
		}
	}
	if v.forks != nil {
		carried = append(carried, carriedBlock{tensor: v.forks.statesOf(0, len(v.forks.started))})
	}
	return carried
}

// download returns the blocks' bytes, and a function that puts them back once they have been changed.
func (v *wave) download(carried []carriedBlock) (blocks [][]byte, upload func()) {
	values := make([][]float32, len(carried))
	for index, block := range carried {
		if block.tensor.Rows == 0 {
			blocks = append(blocks, saving.Bytes(block.indices))
			continue
		}
		values[index] = v.dev.Download(block.tensor)
		blocks = append(blocks, saving.Bytes(values[index]))
	}
	return blocks, func() {
		for index, block := range carried {
			v.dev.Upload(block.tensor, values[index])
		}
	}
}

// pause saves the wave after so many layers, if that is due.
func (v *wave) pause(layers int) {
	if v.dev.Idle() || !v.job.Store.Active() {
		return
	}
	c, carried := v.course, v.carried()
	bytes := c.finishedBytes()
	for _, block := range carried {
		bytes += 4 * int64(block.tensor.Rows*block.tensor.Width+len(block.indices))
	}
	if !v.job.Store.Due(bytes) {
		return
	}
	c.saveUnsaved()
	if c.saved == v.first {
		end := v.first + len(v.sequences)
		blocks, _ := v.download(carried)
		v.job.Store.Save(c.waveName(), paused{v.first, end, layers, v.cached, v.harvest, v.job.misses(v.first, end)}, blocks...)
	}
}

// carryOn loads the saved activations into the room that the skipped layers have made, and starts computing.
func (v *wave) carryOn() {
	v.dev.Skip(false)
	blocks, upload := v.download(v.carried())
	if !v.job.Store.Load(v.course.waveName(), new(paused), blocks...) {
		v.job.Store.Remove(v.course.waveName())
		v.dev.Fail(errors.New("the saved layers could not be read back: the same command resumes without them"))
	}
	upload()
	v.job.restoreMisses(v.first, v.resumed.Misses)
	v.prefetch(v.resumed.Layers)
	v.resumed = nil
}
