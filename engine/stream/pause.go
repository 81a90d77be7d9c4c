package stream

import (
	"errors"
	"fmt"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/saving"
)

// paused is the saved state of a wave between two layers. Its file's blocks are those of wave.carried.
type paused struct {
	First       int         `saved:"First"`
	End         int         `saved:"End"`
	Layers      int         `saved:"Layers"`
	Cached      bool        `saved:"Cached"` // the ref's outputs come from the cache
	Accumulator accumulator `saved:"Harvest"`
	Misses      [][]int64   `saved:"Misses"`
}

// eachLayer embeds the tokens, calls begin, and runs each layer. share turns the share of the layers that is done into
// that of the wave's work. The layers that an earlier attempt finished are run with the device idle, as in a
// rehearsal: that allocates the tensors into which their saved results are then read.
func (w *wave) eachLayer(begin func(), share func(done float64) float64, run func(layer int)) {
	depth := 0
	for _, p := range w.passes {
		depth = max(depth, len(p.Network.Layers))
	}
	w.dev.Skip(w.resumed != nil)
	w.prefetch(0)
	for _, p := range w.running() {
		p.Network.Embed(w.dev, &p.batch, p.state)
		w.checkEmbedding(p)
	}
	begin()
	for layer := 0; layer < depth && w.dev.Err() == nil; layer++ {
		if w.resumed == nil {
			w.report(share(float64(layer)/float64(depth)), fmt.Sprintf("layer %d/%d", layer+1, depth))
		}
		run(layer)
		if w.resumed == nil {
			w.pause(layer + 1)
		} else if w.resumed.Layers == layer+1 {
			w.resume()
		}
	}
}

// carriedBlock is a tensor, or else integers of the host's.
type carriedBlock struct {
	tensor  device.Tensor
	indices []int32
}

// carried lists all that a wave takes from one layer to the next.
func (w *wave) carried() (carried []carriedBlock) {
	for _, p := range w.running() {
		carried = append(carried, carriedBlock{tensor: p.state}, carriedBlock{indices: p.predicted})
		for _, next := range p.batch.Next {
			for _, tensor := range next.Tensors() {
				carried = append(carried, carriedBlock{tensor: tensor})
			}
		}
	}
	if w.forks != nil {
		carried = append(carried, carriedBlock{tensor: w.forks.statesOf(0, len(w.forks.started))})
	}
	return carried
}

// download returns the blocks' bytes, and a function that puts them back once they have been changed.
func (w *wave) download(carried []carriedBlock) (blocks [][]byte, upload func()) {
	values := make([][]float32, len(carried))
	for index, block := range carried {
		if block.tensor.Rows == 0 {
			blocks = append(blocks, saving.Bytes(block.indices))
			continue
		}
		values[index] = w.dev.Download(block.tensor)
		blocks = append(blocks, saving.Bytes(values[index]))
	}
	return blocks, func() {
		for index, block := range carried {
			w.dev.Upload(block.tensor, values[index])
		}
	}
}

// pause saves the wave after so many layers, if that is due.
func (w *wave) pause(layers int) {
	if w.dev.Idle() || !w.job.Store.Active() {
		return
	}
	r, carried := w.runner, w.carried()
	bytes := r.finishedBytes()
	for _, block := range carried {
		bytes += 4 * int64(block.tensor.Rows*block.tensor.Width+len(block.indices))
	}
	if !w.job.Store.Due(bytes) {
		return
	}
	r.saveUnsaved()
	if r.saved == w.first {
		state := paused{w.first, w.end(), layers, w.cached, w.accumulator, w.job.misses(w.first, w.end())}
		blocks, _ := w.download(carried)
		w.job.Store.Save(r.waveName(), state, blocks...)
	}
}

// resume loads the saved activations into the room that the skipped layers have made, and starts computing.
func (w *wave) resume() {
	w.dev.Skip(false)
	blocks, upload := w.download(w.carried())
	if !w.job.Store.Load(w.runner.waveName(), new(paused), blocks...) {
		w.job.Store.Remove(w.runner.waveName())
		w.dev.Fail(errors.New("the saved layers could not be read back: the same command resumes without them"))
	}
	upload()
	w.job.restoreMisses(w.first, w.resumed.Misses)
	w.prefetch(w.resumed.Layers)
	w.resumed = nil
}
