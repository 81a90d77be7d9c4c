package stream

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/saving"
)

// RefCache is a folder of what the ref computed, with a file for each sequence, and if asked for one more for
// each of its layers. Any number of runs may share it.
type RefCache struct {
	Dir string
	// Ref covers the ref's weights and settings, and Identity all else that changes a bit of its outputs.
	Ref, Identity string
	Layers        bool
	// Compare has the ref computed, rather than go without its layers.
	Compare bool
	// ReadOnly is for a run whose earlier layers another engine may have computed.
	ReadOnly bool
}

// cached is the value in such a file. Its blocks are the input of the head; or the compared part of a layer's
// state, and then its feed-forward network's output.
type cached struct {
	Key    string `saved:"Key"`
	Search []byte `saved:"Search"`
}

// cacheIndex says, for each of a job's sequences, whether the cache holds its final state, and all its layers too.
type cacheIndex struct {
	*RefCache
	keys          []string
	final, layers []bool
}

func (j *Job) indexCache() *cacheIndex {
	if j.RefCache == nil {
		return nil
	}
	c := &cacheIndex{RefCache: j.RefCache}
	vocabulary, backend := j.refVocabulary(), j.traits().Identity
	for index, sequence := range j.Sequences {
		key := saving.Key(c.Identity, c.Ref, j.Exact, sequence.Tokens)
		if j.SixteenBits {
			key = saving.Key(key, "16 bits")
		}
		if backend != "" {
			key = saving.Key(key, backend)
		}
		if sequence.Searches != nil {
			key = saving.Key(key, j.Watched, vocabulary)
		}
		c.keys = append(c.keys, key)
		var entry cached
		final := saving.Read(c.path(index, finalLayer), &entry) == nil && entry.Key == key
		layers := final
		for layer := 0; layers && layer < len(j.Models[0].Network.Layers); layer++ {
			_, err := os.Stat(c.path(index, layer))
			layers = err == nil
		}
		c.final, c.layers = append(c.final, final), append(c.layers, layers)
	}
	return c
}

const finalLayer = -1

func (c *cacheIndex) path(sequence, layer int) string {
	key := c.keys[sequence]
	if layer == finalLayer {
		return filepath.Join(c.Dir, key+".final")
	}
	return filepath.Join(c.Dir, key+".layers", fmt.Sprint(layer))
}

// onlyFinal reports whether the job can do without the ref, at the price of the layers' cosines. It is all or
// nothing, since those are means over every sequence.
func (c *cacheIndex) onlyFinal() bool {
	return !c.Layers && !c.Compare && !slices.Contains(c.final, false) && slices.Contains(c.layers, false)
}

// serves reports whether the cache can stand in for the ref on some sequences. A nil index never can.
func (c *cacheIndex) serves(s span, uncompared bool) bool {
	if c == nil {
		return false
	} else if uncompared {
		return !slices.Contains(c.final[s.first:s.end], false)
	}
	return !slices.Contains(c.layers[s.first:s.end], false)
}

// eachSequence downloads tensors, shows each sequence's part as the blocks of its file, and returns their values. Of
// the first tensor, only width values of each row are taken.
func (w *wave) eachSequence(width int, tensors []device.Tensor, visit func(index int, blocks [][]byte)) [][]float32 {
	values := make([][]float32, len(tensors))
	for index, tensor := range tensors {
		values[index] = w.dev.Download(tensor)
	}
	w.job.InParallel(len(w.sequences), func(_, index int) {
		if w.dev.Idle() {
			return
		}
		var blocks [][]byte
		segment := w.passes[0].batch.Segments[index]
		for row := segment.Start; row < segment.Start+segment.Length; row++ {
			blocks = append(blocks, saving.Bytes(values[0][row*tensors[0].Width:][:width]))
		}
		for number, tensor := range tensors[1:] {
			rows := values[1+number][segment.Start*tensor.Width:][:segment.Length*tensor.Width]
			blocks = append(blocks, saving.Bytes(rows))
		}
		visit(index, blocks)
	})
	return values
}

// readCache fills tensors with the ref's outputs of a layer.
func (w *wave) readCache(layer, width int, tensors ...device.Tensor) {
	if w.runner == nil { // a rehearsal
		return
	}
	c := w.runner.cache
	values := w.eachSequence(width, tensors, func(index int, blocks [][]byte) {
		var entry cached
		path, searches := c.path(w.first+index, layer), w.sequences[index].Searches
		err := saving.Read(path, &entry, blocks...)
		if err == nil && entry.Key != saving.Key(c.keys[w.first+index], layer) && layer != finalLayer {
			err = fmt.Errorf("%s %w: it belongs under another name", path, saving.ErrDamaged)
		} else if err == nil && layer == finalLayer && searches != nil {
			err = searches[0].Restore(entry.Search)
		}
		if errors.Is(err, saving.ErrDamaged) && os.Remove(path) == nil {
			err = fmt.Errorf("%w; it is removed, so the same command resumes and computes it again", err)
		}
		if err != nil {
			w.dev.Fail(fmt.Errorf("--ref-cache: %w", err))
		}
	})
	for index, tensor := range tensors {
		w.dev.Upload(tensor, values[index])
	}
}

// writeCache saves what the cache lacks. A cache that cannot be written costs the run nothing.
func (w *wave) writeCache(layer, width int, tensors ...device.Tensor) {
	if w.dev.Idle() || w.cached {
		return
	}
	c := w.runner.cache
	if c == nil || c.ReadOnly || layer != finalLayer && !c.Layers {
		return
	}
	failures := make([]error, len(w.sequences))
	w.eachSequence(width, tensors, func(index int, blocks [][]byte) {
		sequence := w.first + index
		entry, path := cached{Key: c.keys[sequence]}, c.path(sequence, layer)
		if c.layers[sequence] || layer == finalLayer && c.final[sequence] {
			return
		} else if layer != finalLayer {
			entry.Key = saving.Key(entry.Key, layer)
		} else if searches := w.sequences[index].Searches; searches != nil {
			entry.Search = searches[0].Result()
		}
		failures[index] = os.MkdirAll(filepath.Dir(path), 0o777)
		if failures[index] == nil {
			failures[index] = saving.Write(path, false, entry, blocks...)
		}
	})
	if err := cmp.Or(failures...); err != nil {
		w.job.Store.Tellf("the ref's outputs cannot all be saved in %s (%v)", c.Dir, errors.Unwrap(err))
	}
}
