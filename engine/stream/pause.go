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

// begin embeds the tokens. The layers that an earlier attempt finished are run with the device idle, as in a
// rehearsal: that allocates the tensors into which their saved results are then read.
func (w *wave) begin() {
	w.dev.Skip(w.resumed != nil)
	w.prefetch(0)
	for _, p := range w.running() {
		w.embed(p)
	}
}

func (w *wave) eachLayer(run func(layer int)) {
	depth := w.job.depth()
	for layer := 0; layer < depth && w.dev.Err() == nil; layer++ {
		if w.resumed != nil {
			run(layer)
			w.resumeAfter(layer + 1)
			continue
		}
		w.report(layer, 0, fmt.Sprintf("layer %d/%d", layer+1, depth))
		run(layer)
		w.tellLayers(layer + 1)
		w.pause(layer + 1)
	}
}

// carried lists all that a wave takes from one layer to the next, with a tensor's values as valuesOf gives them.
func (w *wave) carried(valuesOf func(device.Tensor) []float32) (blocks [][]byte) {
	for _, p := range w.running() {
		blocks = append(blocks, saving.Bytes(valuesOf(p.state)), saving.Bytes(p.predicted))
		for _, next := range p.batch.Next {
			for _, tensor := range next.Tensors() {
				blocks = append(blocks, saving.Bytes(valuesOf(tensor)))
			}
		}
	}
	for _, layer := range w.inputs {
		blocks = append(blocks, saving.Bytes(layer.Sums), saving.Bytes(layer.Tokens))
	}
	if w.forks != nil {
		blocks = append(blocks, saving.Bytes(valuesOf(w.forks.statesOf(0, len(w.forks.started)))))
	}
	return blocks
}

// pause saves the wave after so many layers, if that is due.
func (w *wave) pause(layers int) {
	if w.dev.Idle() || !w.job.Store.Active() {
		return
	}
	r, bytes := w.runner, w.runner.finishedBytes()
	// The tensors are only counted, since to download them may take long.
	indices := w.carried(func(tensor device.Tensor) []float32 {
		bytes += 4 * int64(tensor.Rows*tensor.Width)
		return nil
	})
	for _, block := range indices {
		bytes += int64(len(block))
	}
	if !w.job.Store.Due(bytes) {
		return
	}
	r.saveUnsaved()
	if r.saved == w.first {
		state := paused{w.first, w.end(), layers, w.cached, w.accumulator, w.job.misses(w.first, w.end())}
		w.job.Store.Save(r.waveName(), state, w.carried(w.dev.Download)...)
	}
}

// resumeAfter starts computing if so many layers were saved. It loads their activations into the room that
// skipping them has made.
func (w *wave) resumeAfter(layers int) {
	if layers != w.resumed.Layers {
		return
	}
	w.dev.Skip(false)
	loaded := map[device.Tensor][]float32{}
	blocks := w.carried(func(tensor device.Tensor) []float32 {
		loaded[tensor] = w.dev.Download(tensor)
		return loaded[tensor]
	})
	if !w.job.Store.Load(w.runner.waveName(), new(paused), blocks...) {
		w.job.Store.Remove(w.runner.waveName())
		w.dev.Fail(errors.New("the saved layers could not be read back: the same command resumes without them"))
	}
	for tensor, values := range loaded {
		w.dev.Upload(tensor, values)
	}
	w.job.restoreMisses(w.first, w.resumed.Misses)
	w.prefetch(layers)
	w.resumed = nil
	w.tellLayers(layers)
}
