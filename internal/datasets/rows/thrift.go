package rows

import (
	"encoding/binary"
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// The types of Thrift's compact protocol that Parquet uses.
const (
	thriftStop = iota
	thriftTrue
	thriftFalse
	thriftByte
	thriftInt16
	thriftInt32
	thriftInt64
	thriftDouble
	thriftBinary
	thriftList
	thriftStruct = 12
)

// elementBytes is roughly the memory of the largest element of a list in a footer.
const elementBytes = 512

// decodeThrift decodes the structure at the start of data, and returns what follows it. parquet-go allocates
// whatever length a list or a string claims, so the structure is first walked to see that all of it is there.
func decodeThrift(data []byte, into any) (rest []byte, err error) {
	walk := thriftWalk{rest: data, elements: uint64(maxBytes / elementBytes)}
	if !walk.value(thriftStruct, 0) {
		return nil, errors.New("its metadata is malformed")
	}
	return walk.rest, thrift.Unmarshal(new(thrift.CompactProtocol), data[:len(data)-len(walk.rest)], into)
}

type thriftWalk struct {
	rest     []byte
	elements uint64 // that lists may still have
}

func (w *thriftWalk) skip(count uint64) bool {
	if count > uint64(len(w.rest)) {
		return false
	}
	w.rest = w.rest[count:]
	return true
}

func (w *thriftWalk) number() (uint64, bool) {
	number, width := binary.Uvarint(w.rest)
	return number, width > 0 && w.skip(uint64(width))
}

// header splits a byte into a count or a field's distance from the last, and a type.
func (w *thriftWalk) header() (high uint64, kind byte, ok bool) {
	if len(w.rest) == 0 {
		return 0, 0, false
	}
	first := w.rest[0]
	return uint64(first >> 4), first & 15, w.skip(1)
}

func (w *thriftWalk) value(kind byte, depth int) bool {
	switch kind {
	case thriftTrue, thriftFalse, thriftByte:
		return w.skip(1)
	case thriftInt16, thriftInt32, thriftInt64:
		_, ok := w.number()
		return ok
	case thriftDouble:
		return w.skip(8)
	case thriftBinary:
		length, ok := w.number()
		return ok && w.skip(length)
	case thriftList:
		return depth < maxDepth && w.list(depth+1)
	case thriftStruct:
		return depth < maxDepth && w.fields(depth+1)
	}
	return false
}

func (w *thriftWalk) list(depth int) bool {
	count, kind, ok := w.header()
	if count == 15 {
		count, ok = w.number()
	}
	if count > w.elements {
		return false
	}
	for w.elements -= count; ok && count > 0; count-- {
		ok = w.value(kind, depth)
	}
	return ok
}

func (w *thriftWalk) fields(depth int) bool {
	for {
		distance, kind, ok := w.header()
		if !ok || kind == thriftStop {
			return ok && distance == 0
		}
		if distance == 0 {
			_, ok = w.number()
		}
		// A field's type says whether it is true, so no value follows.
		if !ok || kind != thriftTrue && kind != thriftFalse && !w.value(kind, depth) {
			return false
		}
	}
}
