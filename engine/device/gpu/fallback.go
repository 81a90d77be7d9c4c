//go:build gpu

package gpu

import (
	"cmp"
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// fallBack hands an operation to the CPU:
//
//	defer w.fallBack("Multiply", &values, &factors)()
//	w.host.Multiply(values, factors)
//
// It replaces every tensor in the arguments, which are pointers, by a copy on the host. Tensors that overlap here do
// so there. The function that it returns sends back what has changed. name is what FellBack will list.
func (w *workspace) fallBack(name string, arguments ...any) (sendBack func()) {
	var tensors []*device.Tensor
	for _, argument := range arguments {
		tensors = findTensors(tensors, reflect.ValueOf(argument).Elem())
	}
	mark, mirrors := w.host.Mark(), mirrorsOf(tensors)
	for _, m := range mirrors {
		m.onHost = w.host.Tensor(1, m.onCard.Width)
		m.values = w.host.Download(m.onHost)
		receive(w, m.values, Activations, m.onCard)
		for _, t := range m.views {
			t.Buffer, t.Offset = m.onHost.Buffer, m.onHost.Offset+t.Offset-m.onCard.Offset
		}
	}
	if w.wait() {
		w.backend.update(func() { w.backend.fellBack[name] = true })
		for _, m := range mirrors {
			w.host.Upload(m.onHost, m.values)
			m.digests = w.digests(m.values)
		}
	}
	return func() {
		for _, m := range mirrors {
			w.sendChanges(m)
		}
		w.host.Release(mark)
	}
}

// findTensors adds the tensors within a value to a list. It first replaces the slices that it goes through by copies,
// since they are the caller's. No argument has a tensor behind a pointer.
func findTensors(found []*device.Tensor, value reflect.Value) []*device.Tensor {
	if t, is := value.Addr().Interface().(*device.Tensor); is {
		if t.Buffer != nil {
			found = append(found, t)
		}
		return found
	} else if !holdsTensors(value.Type()) {
		return found
	}
	if value.Kind() == reflect.Struct {
		for _, field := range value.Fields() {
			found = findTensors(found, field)
		}
	} else if !value.IsNil() {
		value.Set(reflect.AppendSlice(reflect.MakeSlice(value.Type(), 0, value.Len()), value))
		for index := range value.Len() {
			found = findTensors(found, value.Index(index))
		}
	}
	return found
}

func holdsTensors(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice:
		return holdsTensors(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if holdsTensors(field.Type) {
				return true
			}
		}
	}
	return t == reflect.TypeFor[device.Tensor]()
}

// mirror is a stretch of the card's memory, as one row, and its copy on the host.
type mirror struct {
	onCard, onHost device.Tensor
	views          []*device.Tensor // that lie in it
	values         []float32
	digests        []uint64
}

// mirrorsOf returns the stretches that some tensors cover. No two overlap.
func mirrorsOf(tensors []*device.Tensor) (mirrors []*mirror) {
	slices.SortStableFunc(tensors, func(a, b *device.Tensor) int { return cmp.Compare(a.Offset, b.Offset) })
	latest := map[any]*mirror{} // in each buffer
	for _, t := range tensors {
		m := latest[t.Buffer]
		if m == nil || t.Offset >= m.onCard.Offset+m.onCard.Width {
			m = &mirror{onCard: t.Reshaped(1, 0)}
			latest[t.Buffer], mirrors = m, append(mirrors, m)
		}
		m.onCard.Width = max(m.onCard.Width, t.Offset+extent(*t)-m.onCard.Offset)
		m.views = append(m.views, t)
	}
	return mirrors
}

// digestValues share a digest. Digests tell what an operation wrote without a second copy, and without a list of its
// outputs that could be wrong. One in 2⁶⁴ changes would go unseen.
const digestValues = 1 << 18

var digestSeed = maphash.MakeSeed()

func (w *workspace) digests(values []float32) []uint64 {
	digests := make([]uint64, device.Pieces(len(values), digestValues))
	w.each(len(digests), func(_ *device.Stage, piece int) {
		own := values[piece*digestValues : min(len(values), (piece+1)*digestValues)]
		digests[piece] = maphash.Bytes(digestSeed, asBytes(own))
	})
	return digests
}

func (w *workspace) sendChanges(m *mirror) {
	if w.Idle() {
		return
	}
	values := w.host.Download(m.onHost)
	for piece, digest := range w.digests(values) {
		if digest != m.digests[piece] {
			first := piece * digestValues
			count := min(digestValues, len(values)-first)
			send(w, m.onCard.Columns(first, count), Activations, values[first:][:count])
		}
	}
}
