package stream

import (
	"fmt"

	"github.com/moeval/moeval/engine/device"
)

// This file holds waves to the limits of a device with memory of its own, which is a GPU.

func (j *Job) fitsDevice(n needs) bool {
	limits := j.traits()
	return n.own <= limits.Memory && n.largestTensor <= limits.TensorBytes
}

// budgets names the flags that bound a wave.
func (j *Job) budgets() string {
	if j.hasOwnMemory() {
		return "--memory and --gpu-memory"
	}
	return "--memory"
}

const mebibyte = 1 << 20

// deviceShortfall says that a sequence does not fit in the device's budget. Its sizes are bytes.
type deviceShortfall struct{ needed, budget, tokens int }

func (e *deviceShortfall) Error() string {
	return fmt.Sprintf("%d MiB of the GPU's memory is too little: a sequence of %d tokens needs --gpu-memory %dM, "+
		"or use a shorter --ctx", e.budget/mebibyte, e.tokens, device.Pieces(e.needed, mebibyte))
}

// checkDevice refuses the needs of waves that cannot be made smaller.
func (j *Job) checkDevice(least needs) error {
	limits, tokens := j.traits(), len(j.Sequences[j.longest()].Tokens)
	if least.largestTensor > limits.TensorBytes {
		return fmt.Errorf("a sequence of %d tokens needs %d MiB in one piece, and this GPU gives at most %d MiB, "+
			"whatever --gpu-memory is: use a shorter --ctx, or leave out --gpu",
			tokens, device.Pieces(least.largestTensor, mebibyte), limits.TensorBytes/mebibyte)
	} else if least.own > limits.Memory {
		return &deviceShortfall{least.own, limits.Memory, tokens}
	}
	return nil
}

// downloadedBytes is the host's memory for the copies through which a wave is saved, or meets the ref's cache.
func (w *wave) downloadedBytes() (bytes int) {
	if !w.job.hasOwnMemory() {
		return 0
	}
	count := func(tensor device.Tensor) []float32 {
		bytes += 4 * tensor.Rows * tensor.Width
		return nil
	}
	w.carried(count)
	count(w.input) // as large as the feed-forward output that the cache holds
	return bytes
}
