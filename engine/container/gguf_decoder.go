package container

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// Ids of GGUF's metadata value types.
const (
	typeUint8 = iota
	typeInt8
	typeUint16
	typeInt16
	typeUint32
	typeInt32
	typeFloat32
	typeBool
	typeString
	typeArray
	typeUint64
	typeInt64
	typeFloat64
)

// headerPiece is how much of a header one read fetches. A read may be a request to a server.
const headerPiece = 1 << 20

// decoder reads the fields of a GGUF header in order. Its first error sticks, and later fields are zero.
type decoder struct {
	file     *File
	reader   *bufio.Reader
	position int64
	values   uint64 // array elements so far
	err      error
	scratch  []byte
}

func newDecoder(file *File) *decoder {
	section := io.NewSectionReader(file, 0, file.Size)
	return &decoder{file: file, reader: bufio.NewReaderSize(section, int(min(file.Size, headerPiece)))}
}

func (d *decoder) damaged(format string, arguments ...any) {
	if d.err == nil {
		d.err = d.file.errorf("the header is damaged near byte %d: %s; %s",
			d.position, fmt.Sprintf(format, arguments...), downloadAgain)
	}
}

// claim reports whether count items of at least size bytes each can follow, and are within the limit.
func (d *decoder) claim(what string, count, size, limit uint64) bool {
	switch {
	case d.err != nil:
	case count > limit:
		d.damaged("it claims %d %s, and the limit is %d", count, what, limit)
	case count*size > uint64(d.file.Size-d.position):
		d.err = d.file.cutOffInHeader()
	case uint64(d.position)+count*size > maxHeaderBytes:
		d.damaged("it runs past the limit of %d bytes", maxHeaderBytes)
	}
	return d.err == nil
}

// take returns the next n bytes, which last until the next call, or nil after an error.
func (d *decoder) take(n uint64, what string, limit uint64) []byte {
	if !d.claim(what, n, 1, limit) {
		return nil
	}
	if uint64(cap(d.scratch)) < n {
		d.scratch = make([]byte, n)
	}
	_, d.err = io.ReadFull(d.reader, d.scratch[:n])
	if d.err != nil {
		return nil
	}
	d.position += int64(n)
	return d.scratch[:n]
}

// unsigned reads a little-endian number of 1 to 8 bytes.
func (d *decoder) unsigned(bytes uint64) uint64 {
	var word [8]byte
	copy(word[:], d.take(bytes, "bytes in a number", 8))
	return binary.LittleEndian.Uint64(word[:])
}

func (d *decoder) signed(bytes uint64) int64 {
	spare := 64 - 8*bytes
	return int64(d.unsigned(bytes)<<spare) >> spare
}

func (d *decoder) name() string {
	return string(d.take(d.unsigned(8), "bytes in a name", maxNameBytes))
}

func (d *decoder) text() string {
	return string(d.take(d.unsigned(8), "bytes in a string", maxStringBytes))
}

// value reads the type and the value of a metadata key.
func (d *decoder) value(key string) any {
	kind := d.unsigned(4)
	isArray := kind == typeArray
	if isArray {
		kind = d.unsigned(4)
	}
	switch kind {
	case typeUint8, typeUint16, typeUint32, typeUint64:
		bytes := integerBytes[kind]
		return readValues(d, isArray, bytes, func() int64 { return int64(d.unsigned(bytes)) })
	case typeInt8, typeInt16, typeInt32, typeInt64:
		bytes := integerBytes[kind]
		return readValues(d, isArray, bytes, func() int64 { return d.signed(bytes) })
	case typeFloat32:
		return readValues(d, isArray, 4, func() float64 { return float64(math.Float32frombits(uint32(d.unsigned(4)))) })
	case typeFloat64:
		return readValues(d, isArray, 8, func() float64 { return math.Float64frombits(d.unsigned(8)) })
	case typeBool:
		return readValues(d, isArray, 1, func() bool { return d.unsigned(1) != 0 })
	case typeString:
		return readValues(d, isArray, 8, d.text)
	case typeArray:
		d.err = d.file.errorf("key %q is an array of arrays, which neither moeval nor llama.cpp reads; remove that key",
			key)
	default:
		d.damaged("key %q has the unknown value type %d", key, kind)
	}
	return nil
}

var integerBytes = [...]uint64{
	typeUint8: 1, typeInt8: 1, typeUint16: 2, typeInt16: 2, typeUint32: 4, typeInt32: 4, typeUint64: 8, typeInt64: 8,
}

// readValues returns one T, or a []T. Each takes at least size bytes of the file.
func readValues[T any](d *decoder, isArray bool, size uint64, read func() T) any {
	if !isArray {
		return read()
	}
	count := d.unsigned(8)
	if !d.claim("more array elements", count, size, maxMetadataValues-d.values) {
		return nil
	}
	d.values += count
	// The slice grows with what is really there, so a false count costs little.
	values := make([]T, 0, min(count, 1<<16))
	for ; count > 0 && d.err == nil; count-- {
		values = append(values, read())
	}
	return values
}
