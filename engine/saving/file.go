// Package saving keeps on disk what took long to compute: a run's progress, and a ref's outputs.
//
// A file is a mark, a format version, one value in gob, any number of raw little-endian blocks, and a CRC-32C of
// all that. In version 2 the value is a Lister, and its lists follow it. A file gets its name only when it is whole.
//
// No Go name is part of a file. Each field of a saved struct has a tag, `saved:"Name"` or `saved:"-"`, and the folder
// layouts declares what each kind of file holds, which tests hold the types against.
package saving

import (
	"bufio"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"unsafe"

	"github.com/moeval/moeval/internal/files"
)

const (
	mark          = "moeval\x00"
	plainVersion  = 1
	formatVersion = 2
	bufferBytes   = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrDamaged is wrapped by the error of a file that is not as it was written.
var ErrDamaged = errors.New("is damaged")

// Bytes shows values as a block, without copying them.
func Bytes[T float32 | int32 | int64](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// Write saves a file. If durable, it returns once the file would survive a loss of power.
func Write(path string, durable bool, value any, blocks ...[]byte) error {
	return files.Replace(path, durable, func(w io.Writer) error { return encode(w, value, blocks) })
}

func encode(target io.Writer, value any, blocks [][]byte) error {
	sum := crc32.New(castagnoli)
	buffer := bufio.NewWriterSize(io.MultiWriter(target, sum), bufferBytes)
	var err error
	if lister, hasLists := value.(Lister); hasLists {
		_, _ = buffer.Write(append([]byte(mark), formatVersion)) // Flush gives the first error
		err = encodeWithLists(gob.NewEncoder(buffer), lister)
	} else {
		_, _ = buffer.Write(append([]byte(mark), plainVersion))
		err = encodeValue(gob.NewEncoder(buffer), value)
	}
	if err != nil {
		return err
	}
	for _, block := range blocks {
		_, _ = buffer.Write(block)
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	return binary.Write(target, binary.LittleEndian, sum.Sum32())
}

// Read checks a whole file, and then fills a value and as many of its blocks as are given.
func Read(path string, value any, blocks ...[]byte) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := decode(io.NewSectionReader(file, 0, info.Size()), value, blocks); err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	return nil
}

func decode(source *io.SectionReader, value any, blocks [][]byte) error {
	head, length := make([]byte, len(mark)+1), source.Size()-crc32.Size
	if _, err := io.ReadFull(source, head); err != nil || string(head[:len(mark)]) != mark {
		return fmt.Errorf("%w: it does not begin as moeval's files do", ErrDamaged)
	} else if version := head[len(mark)]; version > formatVersion {
		return fmt.Errorf("has format version %d, and this moeval reads up to %d: update moeval",
			version, formatVersion)
	}
	sum, stored := crc32.New(castagnoli), make([]byte, crc32.Size)
	_, err := io.CopyBuffer(sum, io.NewSectionReader(source, 0, length), make([]byte, min(bufferBytes, source.Size())))
	if err == nil {
		_, err = source.ReadAt(stored, length)
	}
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	} else if binary.LittleEndian.Uint32(stored) != sum.Sum32() {
		return fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	body := io.NewSectionReader(source, int64(len(head)), length-int64(len(head)))
	buffer := bufio.NewReaderSize(body, int(min(bufferBytes, length)))
	decoder := gob.NewDecoder(buffer)
	err = decodeValue(decoder, value)
	if lister, hasLists := value.(Lister); hasLists && err == nil && head[len(mark)] > plainVersion {
		err = decodeLists(decoder, lister, length)
	}
	for _, block := range blocks {
		if err == nil {
			_, err = io.ReadFull(buffer, block)
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}
