package stream

import (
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
	vocabulary := slices.MaxFunc(j.Models[1:], func(a, b Model) int { return a.Shared - b.Shared }).Shared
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

// blocksOf lists a sequence's part of some tensors. Of the first, only the start of each row is taken.
func (v *wave) blocksOf(sequence, width int, tensors ...device.Tensor) (blocks [][]byte) {
	segment := v.passes[0].batch.Segments[sequence]
	for row := segment.Start; row < segment.Start+segment.Length; row++ {
		blocks = append(blocks, saving.Bytes(tensors[0].Row(row)[:width]))
	}
	for _, tensor := range tensors[1:] {
		blocks = append(blocks, saving.Bytes(tensor.Values[segment.Start*tensor.Width:][:segment.Length*tensor.Width]))
	}
	return blocks
}

// recall fills tensors from the cache.
func (v *wave) recall(layer, width int, tensors ...device.Tensor) {
	u := v.course.cache
	v.w.For(len(v.sequences), func(_ *device.Worker, index int) {
		var entry cached
		path := u.path(v.first+index, layer)
		err := saving.Read(path, &entry, v.blocksOf(index, width, tensors...)...)
		if err == nil && entry.Key != saving.Key(u.keys[v.first+index], layer) && layer != finalLayer {
			err = fmt.Errorf("%s %w: it belongs under another name", path, saving.ErrDamaged)
		} else if searches := v.sequences[index].Searches; err == nil && layer == finalLayer && searches != nil {
			err = searches[0].Restore(entry.Search)
		}
		if errors.Is(err, saving.ErrDamaged) && os.Remove(path) == nil {
			err = fmt.Errorf("%w; it is removed, so the same command resumes and computes it again", err)
		}
		if err != nil {
			v.w.Fail(fmt.Errorf("--ref-cache: %w", err))
		}
	})
}

// remember saves what the cache lacks. A cache that cannot be written costs the run nothing.
func (v *wave) remember(layer, width int, tensors ...device.Tensor) {
	if v.w.Idle() || v.cached || v.course == nil || v.course.cache == nil || v.course.cache.ReadOnly || layer != finalLayer && !v.course.cache.Layers {
		return
	}
	u, failures := v.course.cache, make([]error, len(v.sequences))
	v.w.For(len(v.sequences), func(_ *device.Worker, index int) {
		sequence := v.first + index
		entry, path := cached{Key: u.keys[sequence]}, u.path(sequence, layer)
		if u.layers[sequence] || layer == finalLayer && u.final[sequence] {
			return
		} else if layer != finalLayer {
			entry.Key = saving.Key(entry.Key, layer)
		} else if searches := v.sequences[index].Searches; searches != nil {
			entry.Search = searches[0].Result()
		}
		if failures[index] = os.MkdirAll(filepath.Dir(path), 0o777); failures[index] == nil {
			failures[index] = saving.Write(path, false, entry, v.blocksOf(index, width, tensors...)...)
		}
	})
	if at := slices.IndexFunc(failures, func(err error) bool { return err != nil }); at >= 0 {
		v.job.Store.Tellf("the ref's outputs cannot all be saved in %s (%v)", u.Dir, errors.Unwrap(failures[at]))
	}
}
