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

// cacheUse is what the cache holds of a job's sequences.
type cacheUse struct {
	*RefCache
	keys          []string
	final, layers []bool
}

func (j *Job) surveyCache() *cacheUse {
	if j.RefCache == nil {
		return nil
	}
	u := &cacheUse{RefCache: j.RefCache}
	vocabulary := j.refVocabulary()
	for index, sequence := range j.Sequences {
		key := saving.Key(u.Identity, u.Ref, j.Exact, sequence.Tokens)
		if sequence.Searches != nil {
			key = saving.Key(key, j.Watched, vocabulary)
		}
		u.keys = append(u.keys, key)
		var entry cached
		final := saving.Read(u.path(index, finalLayer), &entry) == nil && entry.Key == key
		layers := final
		for layer := 0; layers && layer < len(j.Models[0].Network.Layers); layer++ {
			_, err := os.Stat(u.path(index, layer))
			layers = err == nil
		}
		u.final, u.layers = append(u.final, final), append(u.layers, layers)
	}
	return u
}

const finalLayer = -1

func (u *cacheUse) path(sequence, layer int) string {
	key := u.keys[sequence]
	if layer == finalLayer {
		return filepath.Join(u.Dir, key+".final")
	}
	return filepath.Join(u.Dir, key+".layers", fmt.Sprint(layer))
}

// onlyFinal reports whether the job can do without the ref, at the price of the layers' cosines. It is all or
// nothing, since those are means over every sequence.
func (u *cacheUse) onlyFinal() bool {
	return !u.Layers && !u.Compare && !slices.Contains(u.final, false) && slices.Contains(u.layers, false)
}

func (u *cacheUse) serves(s span, uncompared bool) bool {
	if u == nil {
		return false
	} else if uncompared {
		return !slices.Contains(u.final[s.first:s.end], false)
	}
	return !slices.Contains(u.layers[s.first:s.end], false)
}

// eachSequence downloads tensors, and shows each sequence's part as the blocks of its file. Of the first tensor, only
// width values of each row are taken. It returns a function that uploads the tensors again.
func (v *wave) eachSequence(width int, tensors []device.Tensor, visit func(index int, blocks [][]byte)) (upload func()) {
	values := make([][]float32, len(tensors))
	for index, tensor := range tensors {
		values[index] = v.dev.Download(tensor)
	}
	v.job.InParallel(len(v.sequences), func(_, index int) {
		if v.dev.Idle() {
			return
		}
		var blocks [][]byte
		segment := v.passes[0].batch.Segments[index]
		for row := segment.Start; row < segment.Start+segment.Length; row++ {
			blocks = append(blocks, saving.Bytes(values[0][row*tensors[0].Width:][:width]))
		}
		for number, tensor := range tensors[1:] {
			rows := values[1+number][segment.Start*tensor.Width:][:segment.Length*tensor.Width]
			blocks = append(blocks, saving.Bytes(rows))
		}
		visit(index, blocks)
	})
	return func() {
		for index, tensor := range tensors {
			v.dev.Upload(tensor, values[index])
		}
	}
}

// readCache fills tensors with the ref's outputs of a layer.
func (v *wave) readCache(layer, width int, tensors ...device.Tensor) {
	u := v.course.cache
	upload := v.eachSequence(width, tensors, func(index int, blocks [][]byte) {
		var entry cached
		path, searches := u.path(v.first+index, layer), v.sequences[index].Searches
		err := saving.Read(path, &entry, blocks...)
		if err == nil && entry.Key != saving.Key(u.keys[v.first+index], layer) && layer != finalLayer {
			err = fmt.Errorf("%s %w: it belongs under another name", path, saving.ErrDamaged)
		} else if err == nil && layer == finalLayer && searches != nil {
			err = searches[0].Restore(entry.Search)
		}
		if errors.Is(err, saving.ErrDamaged) && os.Remove(path) == nil {
			err = fmt.Errorf("%w; it is removed, so the same command resumes and computes it again", err)
		}
		if err != nil {
			v.dev.Fail(fmt.Errorf("--ref-cache: %w", err))
		}
	})
	upload()
}

// writeCache saves what the cache lacks. A cache that cannot be written costs the run nothing.
func (v *wave) writeCache(layer, width int, tensors ...device.Tensor) {
	if v.dev.Idle() || v.cached {
		return
	}
	u := v.course.cache
	if u == nil || u.ReadOnly || layer != finalLayer && !u.Layers {
		return
	}
	failures := make([]error, len(v.sequences))
	v.eachSequence(width, tensors, func(index int, blocks [][]byte) {
		sequence := v.first + index
		entry, path := cached{Key: u.keys[sequence]}, u.path(sequence, layer)
		if u.layers[sequence] || layer == finalLayer && u.final[sequence] {
			return
		} else if layer != finalLayer {
			entry.Key = saving.Key(entry.Key, layer)
		} else if searches := v.sequences[index].Searches; searches != nil {
			entry.Search = searches[0].Result()
		}
		failures[index] = os.MkdirAll(filepath.Dir(path), 0o777)
		if failures[index] == nil {
			failures[index] = saving.Write(path, false, entry, blocks...)
		}
	})
	if err := cmp.Or(failures...); err != nil {
		v.job.Store.Tellf("the ref's outputs cannot all be saved in %s (%v)", u.Dir, errors.Unwrap(err))
	}
}
