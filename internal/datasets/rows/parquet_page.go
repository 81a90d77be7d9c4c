package rows

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

const oldDictionary = format.PlainDictionary //nolint:staticcheck // deprecated, and still written

var errBeyondHeader = errors.New("it holds other than its header says")

// checkPage sees that a page unpacks to no more bytes and values than its header says.
func (u *unpacker) checkPage(header *format.PageHeader, page []byte, codec format.CompressionCodec, leaf leaf) (err error) {
	count, encoding := uint64(valueCount(header)), header.DictionaryPageHeader.V.Encoding
	if second := header.DataPageHeaderV2.V; header.Type == format.DataPageV2 {
		if page, err = skipLevels(page, int64(second.RepetitionLevelsByteLength), leaf.repetition, count); err != nil {
			return err
		}
		if page, err = skipLevels(page, int64(second.DefinitionLevelsByteLength), leaf.definition, count); err != nil {
			return err
		}
		if encoding = second.Encoding; second.IsCompressed.Valid && !second.IsCompressed.V {
			codec = format.Uncompressed
		}
	}
	if page, err = u.unpack(page, codec, int(header.UncompressedPageSize)); err != nil {
		return err
	}
	switch header.Type {
	case format.DataPage:
		encoding = header.DataPageHeader.V.Encoding
		for _, highest := range []uint{leaf.repetition, leaf.definition} {
			if highest == 0 {
				continue
			} else if len(page) < 4 {
				return errBeyondHeader
			}
			if page, err = skipLevels(page[4:], int64(binary.LittleEndian.Uint32(page)), highest, count); err != nil {
				return err
			}
		}
	case format.DictionaryPage:
		if encoding != format.Plain && encoding != oldDictionary {
			return errBeyondHeader
		}
		return nil
	}
	if !valuesFit(page, encoding, count) {
		return errBeyondHeader
	}
	return nil
}

func skipLevels(page []byte, length int64, highest uint, count uint64) ([]byte, error) {
	if length < 0 || length > int64(len(page)) || highest > 0 && !runsFit(page[:length], uint64(bits.Len(highest)), count) {
		return nil, errBeyondHeader
	}
	return page[length:], nil
}

// valuesFit looks at the encodings in which a few bytes can stand for any number of values.
func valuesFit(page []byte, encoding format.Encoding, count uint64) bool {
	switch encoding {
	case oldDictionary, format.RLEDictionary:
		return len(page) == 0 || runsFit(page[1:], uint64(page[0]), count)
	case format.RLE:
		return len(page) < 4 || runsFit(page[4:], 1, count)
	case format.DeltaBinaryPacked, format.DeltaLengthByteArray:
		_, fit := skipDeltas(page, count)
		return fit
	case format.DeltaByteArray: // the lengths of prefixes, then of suffixes
		page, fit := skipDeltas(page, count)
		_, suffixesFit := skipDeltas(page, count)
		return fit && suffixesFit
	}
	return true
}

// runsFit reports whether runs of values that are width bits wide come to about count at most.
func runsFit(runs []byte, width, count uint64) bool {
	const padding = 1024 // writers fill up their last packed run
	walk := thriftWalk{rest: runs}
	for room := count + padding; len(walk.rest) > 0; {
		header, ok := walk.number()
		values, size := header>>1, (width+7)/8
		if !ok || values > room {
			return false
		} else if values == 0 {
			continue
		}
		if header&1 == 1 {
			values, size = 8*values, values*width
		}
		if values > room {
			return false
		}
		if room -= values; !walk.skip(size) {
			break
		}
	}
	return true
}

// skipDeltas returns what follows a series of at most count integers that are stored as differences.
func skipDeltas(page []byte, count uint64) (rest []byte, fit bool) {
	walk := thriftWalk{rest: page}
	blockSize, _ := walk.number()
	parts, _ := walk.number()
	total, _ := walk.number()
	if _, ok := walk.number(); !ok || total > count || parts == 0 || parts > blockSize || blockSize > 1<<16 {
		return nil, len(page) == 0
	}
	for done := uint64(1); done < total; {
		_, ok := walk.number()
		widths := walk.rest
		if !ok || !walk.skip(parts) {
			return nil, false
		}
		for _, width := range widths[:parts] {
			if done < total {
				walk.skip(min(blockSize/parts*uint64(width)/8, uint64(len(walk.rest))))
				done += blockSize / parts
			}
		}
	}
	return walk.rest, true
}

// unpacker decompresses pages into one buffer that never outgrows them.
type unpacker struct {
	buffer []byte
	zstd   *zstd.Decoder
}

func (u *unpacker) unpack(page []byte, codec format.CompressionCodec, size int) (unpacked []byte, err error) {
	if codec == format.Uncompressed || len(page) == 0 {
		return page, nil
	}
	u.buffer = slices.Grow(u.buffer[:0], size+1)
	var reader io.Reader
	switch codec {
	case format.Snappy:
		if claimed, err := snappy.DecodedLen(page); err != nil || claimed > size {
			return nil, errBeyondHeader
		}
		return snappy.Decode(u.buffer[:size], page)
	case format.Lz4Raw:
		length, err := lz4.UncompressBlock(page, u.buffer[:size])
		return u.buffer[:max(length, 0)], err
	case format.Zstd:
		if u.zstd == nil {
			if u.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
				return nil, err
			}
		}
		return u.zstd.DecodeAll(page, u.buffer[:0:size])
	case format.Brotli:
		reader = brotli.NewReader(bytes.NewReader(page))
	case format.Gzip:
		if reader, err = gzip.NewReader(bytes.NewReader(page)); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("its compression, %v, is not read", codec)
	}
	length, err := io.ReadFull(reader, u.buffer[:size+1])
	if length > size {
		return nil, errBeyondHeader
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return u.buffer[:length], err
}

func (u *unpacker) close() {
	if u.zstd != nil {
		u.zstd.Close()
	}
}
