package container

import (
	"encoding/binary"
	"encoding/json"

	"github.com/moeval/moeval/kernels/formats"
)

// dtypeBits holds the width of every element type that safetensors defines.
var dtypeBits = map[string]int64{
	"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6,
	"BOOL": 8, "U8": 8, "I8": 8, "F8_E4M3": 8, "F8_E5M2": 8, "F8_E8M0": 8, "F8_E4M3FNUZ": 8, "F8_E5M2FNUZ": 8,
	"U16": 16, "I16": 16, "F16": 16, "BF16": 16,
	"U32": 32, "I32": 32, "F32": 32,
	"U64": 64, "I64": 64, "F64": 64, "C64": 64,
}

// frameworkOf returns the format that a header's __metadata__ names, or "".
func frameworkOf(metadata []byte) string {
	var known struct {
		Format string `json:"format"`
	}
	_ = json.Unmarshal(metadata, &known) // writers put all sorts of things there
	return known.Format
}

// readSafetensors reads and checks the header of one file: its length in 8 bytes, then that much JSON.
func readSafetensors(file *File) ([]*Tensor, error) {
	header, err := safetensorsHeader(file)
	if err != nil {
		return nil, err
	}
	start := 8 + int64(len(header))
	var (
		tensors []*Tensor
		current entry
		invalid error
	)
	s := &scanner{data: header}
	s.object(func(key []byte) {
		if string(key) == "__metadata__" || invalid != nil {
			from := s.position
			s.skip()
			if invalid == nil && s.err == nil {
				file.Framework = frameworkOf(header[from:s.position])
			}
			return
		}
		tensor := &Tensor{Name: string(s.short(key)), File: file}
		current.scan(s)
		switch {
		case s.err != nil:
			invalid = tensor.Errorf("has a damaged entry in the header: %w; %s", s.err, downloadAgain)
		case len(tensors) == maxTensors:
			invalid = file.errorf("has more than %d tensors, which is the limit", maxTensors)
		default:
			invalid = current.describe(tensor, start)
			tensors = append(tensors, tensor)
		}
	})
	if invalid != nil {
		return nil, invalid
	}
	if err := s.finish(); err != nil {
		return nil, file.errorf("the header is damaged: %w; %s", err, downloadAgain)
	}
	end, err := checkLayout(file, tensors, start, 1)
	if err != nil {
		return nil, err
	}
	if end < file.Size {
		return nil, file.errorf("has %d bytes after its last tensor, as a badly resumed download does; %s",
			file.Size-end, downloadAgain)
	}
	return tensors, nil
}

func safetensorsHeader(file *File) ([]byte, error) {
	start, err := file.start()
	if err != nil {
		return nil, err
	}
	if len(start) > 0 && len(start) <= 8 {
		return nil, file.cutOffInHeader()
	}
	if !looksLikeSafetensors(start) {
		return nil, file.impostor(start, "a safetensors file")
	}
	length := int64(binary.LittleEndian.Uint64(start))
	if length > maxHeaderBytes {
		return nil, file.errorf("the header is damaged: it claims %d bytes, and the limit is %d; %s",
			length, maxHeaderBytes, downloadAgain)
	}
	if length > file.Size-8 {
		return nil, file.cutOffInHeader()
	}
	header := make([]byte, length)
	_, err = file.ReadAt(header, 8)
	return header, err
}

// entry is what the header says of one tensor. Its memory is reused for the next.
type entry struct {
	dtype          []byte
	shape, offsets []uint64
}

func (e *entry) scan(s *scanner) {
	var dtypes, shapes, offsets int
	s.object(func(key []byte) {
		switch string(key) {
		case "dtype":
			e.dtype = s.name()
			dtypes++
		case "shape":
			e.shape = s.numbers(e.shape, maxDimensions)
			shapes++
		case "data_offsets":
			e.offsets = s.numbers(e.offsets, 2)
			offsets++
		default:
			s.skip()
		}
	})
	if dtypes != 1 || shapes != 1 || offsets != 1 || len(e.offsets) != 2 {
		s.fail("one dtype, one shape and two data_offsets")
	}
}

// describe fills in a tensor of a file whose data begins at start.
func (e *entry) describe(tensor *Tensor, start int64) error {
	tensor.Type = string(e.dtype)
	bits, known := dtypeBits[tensor.Type]
	if !known {
		return tensor.Errorf("has the unknown dtype %q; save the model as BF16, F16 or F32", tensor.Type)
	}
	tensor.Format, _ = formats.ByName(tensor.Type)
	if err := tensor.setShape(e.shape); err != nil {
		return err
	}
	begin, end := e.offsets[0], e.offsets[1]
	if begin > end || end > maxOffset {
		return tensor.Errorf("has the impossible data_offsets %v; the header is damaged, so %s",
			e.offsets, downloadAgain)
	}
	tensor.Offset, tensor.Bytes = start+int64(begin), int64(end-begin)
	if all := tensor.Weights() * bits; all%8 != 0 || all/8 != tensor.Bytes {
		return tensor.Errorf("has %d bytes, but %s of shape %v takes %d; save the model again",
			tensor.Bytes, tensor.Type, tensor.Shape, (all+7)/8)
	}
	return nil
}
