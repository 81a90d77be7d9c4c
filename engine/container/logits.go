package container

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/metrics/divergence"
)

// This file reads what llama-perplexity writes under --kl-divergence-base. All of it is little-endian:
//
//	"_logits_"
//	int32 context, vocabulary, chunks
//	int32 ids[chunks][context]
//	records[chunks][context - 1 - context/2], which predict each chunk's ids from context/2 + 1 on
//
// A record is a float32 scale, a float32 floor, and a uint16 for each id, with one more if the vocabulary is odd.

const (
	logitsMagic       = "_logits_"
	logitsHeaderBytes = 20
	recordHeaderBytes = 8

	// These limits keep the size that a header implies within an int64.
	maxLogitsTokens     = 1 << 31
	maxLogitsVocabulary = 1 << 23
)

const writeAgain = "write it again with llama-perplexity"

// Logits is an open logits file. Its Set has no Tensors until Use.
type Logits struct {
	*Set
	Context, Vocabulary, Chunks int
	// WholeChunks is below Chunks if the file is cut short.
	WholeChunks int

	file *File
}

// IsLogits reports whether a path names a regular file that starts as a logits file does.
func IsLogits(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start := make([]byte, len(logitsMagic))
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) == logitsMagic
}

// OpenLogits opens a file for which IsLogits holds, and which has at least one whole chunk.
func OpenLogits(path string) (*Logits, error) {
	path = files.Clean(path)
	folder := filepath.Dir(path)
	file, err := openFile(os.DirFS(folder), folder, filepath.Base(path))
	if err != nil {
		return nil, err
	}
	l := &Logits{Set: &Set{Files: []*File{file}}, file: file}
	if err := l.readHeader(); err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Logits) readHeader() error {
	if l.file.Size < logitsHeaderBytes {
		return l.file.errorf("is a logits file that ends within its header, as llama-perplexity leaves it if the " +
			"text is shorter than two chunks; write it again from a longer text")
	}
	sizes, err := l.integers(int64(len(logitsMagic)), 3)
	if err != nil {
		return err
	}
	l.Context, l.Vocabulary, l.Chunks = int(sizes[0]), int(sizes[1]), int(sizes[2])
	if l.Context < 3 || l.Vocabulary < 1 || l.Vocabulary > maxLogitsVocabulary || l.Chunks < 1 ||
		l.Chunks >= maxTensors || int64(l.Chunks)*int64(l.Context) > maxLogitsTokens {
		return l.file.errorf("is a damaged logits file, whose header claims %d chunks of %d tokens and a vocabulary "+
			"of %d; %s", l.Chunks, l.Context, l.Vocabulary, writeAgain)
	}
	if size := l.offset(l.Chunks, 0); l.file.Size > size {
		return l.file.errorf("has %d bytes, but a logits file with its header has %d; %s",
			l.file.Size, size, writeAgain)
	}
	l.WholeChunks = int(max(l.file.Size-l.offset(0, 0), 0) / l.chunkBytes())
	if l.WholeChunks == 0 {
		return l.file.errorf("is a logits file that is cut short, as by a killed run, and has no whole chunk; %s",
			writeAgain)
	}
	return nil
}

func (l *Logits) integers(offset int64, count int) ([]int32, error) {
	values := make([]int32, count)
	return values, binary.Read(io.NewSectionReader(l.file, offset, 4*int64(count)), binary.LittleEndian, values)
}

// Records is the number of scored tokens in a chunk.
func (l *Logits) Records() int { return l.Context - 1 - l.Context/2 }

// RecordBytes is the size of one.
func (l *Logits) RecordBytes() int { return recordHeaderBytes + 2*(l.Vocabulary+l.Vocabulary%2) }

func (l *Logits) chunkBytes() int64 { return int64(l.Records()) * int64(l.RecordBytes()) }

func (l *Logits) idBytes() int64 { return 4 * int64(l.Chunks) * int64(l.Context) }

func (l *Logits) offset(chunk, record int) int64 {
	return logitsHeaderBytes + l.idBytes() + int64(chunk)*l.chunkBytes() + int64(record)*int64(l.RecordBytes())
}

// CheckWhole fails unless the first chunks are all there.
func (l *Logits) CheckWhole(chunks int) error {
	if chunks <= l.WholeChunks {
		return nil
	}
	return l.file.errorf("is cut short, as by a killed run, after %d of its %d chunks; --limit %[1]d uses those",
		l.WholeChunks, l.Chunks)
}

// Use makes tensors of the ids and of each of the first chunks, so that they are checksummed as they are read.
// It may be called once.
func (l *Logits) Use(chunks int) (tensors []*Tensor, err error) {
	if err := l.CheckWhole(chunks); err != nil {
		return nil, err
	}
	tensors = []*Tensor{{
		Name: "ids", Shape: []int{l.Chunks, l.Context}, File: l.file, Offset: logitsHeaderBytes, Bytes: l.idBytes(),
	}}
	for chunk := range chunks {
		tensors = append(tensors, &Tensor{
			Name: fmt.Sprint("chunk ", chunk), Shape: []int{l.Records(), l.Vocabulary},
			File: l.file, Offset: l.offset(chunk, 0), Bytes: l.chunkBytes(),
		})
	}
	return tensors, l.add(tensors)
}

// Fingerprint follows Use. It samples the ids and the first chunk, so it is the same however many chunks are used.
func (l *Logits) Fingerprint() (string, error) {
	ids, first := l.file.tensors[0], l.file.tensors[1]
	sampled := Set{Tensors: map[string]*Tensor{ids.Name: ids, first.Name: first}}
	return sampled.Fingerprint()
}

// IDs returns the first tokens of the text, as they were before BOS replaced the first of each chunk.
func (l *Logits) IDs(count int) ([]int32, error) {
	ids, err := l.integers(logitsHeaderBytes, count)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if id < 0 || int(id) >= l.Vocabulary {
			return nil, l.file.errorf("is damaged: it has the token id %d, and a vocabulary of %d; %s",
				id, l.Vocabulary, writeAgain)
		}
	}
	return ids, nil
}

// Read fills some room from the start of a record. The record has those of its codes that fit.
func (l *Logits) Read(room []byte, chunk, record int) (r divergence.Record, err error) {
	if _, err := l.file.ReadAt(room, l.offset(chunk, record)); err != nil {
		return r, err
	}
	r.Scale = math.Float32frombits(binary.LittleEndian.Uint32(room))
	r.Floor = math.Float32frombits(binary.LittleEndian.Uint32(room[4:]))
	r.Codes = room[recordHeaderBytes:min(len(room), recordHeaderBytes+2*l.Vocabulary)]

	// The top token's probability lies between that of a flat distribution and 1.
	const slack = 0.01
	top := float64(r.Floor) + r.Window()
	if r.Scale >= 0 && top <= slack && top >= -math.Log(float64(l.Vocabulary))-slack {
		return r, nil
	}
	fault := "is damaged"
	if math.IsNaN(top) || math.IsInf(top, 0) {
		fault = "holds a NaN or an infinity"
	}
	advice := writeAgain
	if chunk > 0 {
		advice = fmt.Sprintf("--limit %d uses the chunks before that", chunk)
	}
	return r, l.file.errorf("%s at token %d of sequence %d; %s", fault, l.Context/2+1+record, chunk, advice)
}

// Prefetch advises that a record will be read soon.
func (l *Logits) Prefetch(chunk, record int) {
	l.file.Prefetch(l.offset(chunk, record), int64(l.RecordBytes()))
}

// Window returns the most nats below its top token that an early record reaches. Lower log-probabilities were raised
// to that: 16 by llama.cpp, and 24 by ik_llama.cpp.
func (l *Logits) Window() (nats int, err error) {
	const sampledRecords, rounding = 256, 0.01
	room := make([]byte, recordHeaderBytes)
	for index := range min(l.Records(), sampledRecords) {
		record, err := l.Read(room, 0, index)
		if err != nil {
			return 0, err
		}
		nats = max(nats, int(math.Ceil(record.Window()-rounding)))
	}
	return nats, nil
}
