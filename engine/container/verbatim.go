package container

import "encoding/binary"

// Entry is one key of a GGUF header.
type Entry struct {
	Key   string
	Value any    // as in Set.Metadata
	Bytes []byte // the value's type and the value, as they are stored
}

// GGUFEntries reads a GGUF file's own metadata in order, for writing it again.
func (f *File) GGUFEntries() (entries []Entry, alignment int64, err error) {
	d := newDecoder(f)
	d.unsigned(8) // the magic and the version
	d.unsigned(8) // the number of tensors
	alignment = DefaultAlignment
	for count := d.unsigned(8); count > 0 && d.err == nil; count-- {
		entry := Entry{Key: d.name()}
		start := d.position
		entry.Value = d.value(entry.Key)
		if d.err == nil {
			entry.Bytes = make([]byte, d.position-start)
			_, d.err = f.ReadAt(entry.Bytes, start)
		}
		if own, ok := entry.Value.(int64); ok && own > 0 && entry.Key == "general.alignment" {
			alignment = own
		}
		entries = append(entries, entry)
	}
	return entries, alignment, d.err
}

// SetInteger replaces a number, or each of a list of them, in its own type. Other values stay.
func (e *Entry) SetInteger(value int) {
	var width, start int
	switch e.Value.(type) {
	case int64:
		width, start = int(integerBytes[e.Bytes[0]]), 4
	case []int64:
		width, start = int(integerBytes[e.Bytes[4]]), 4+4+8
	default:
		return
	}
	for ; start < len(e.Bytes); start += width {
		copy(e.Bytes[start:start+width], binary.LittleEndian.AppendUint64(nil, uint64(value)))
	}
}

// SetUint32 replaces the value with a number of that type.
func (e *Entry) SetUint32(value uint32) {
	e.Bytes = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, typeUint32), value)
}

// SetText replaces the value with a string.
func (e *Entry) SetText(text string) {
	kind := binary.LittleEndian.AppendUint32(nil, typeString)
	e.Bytes = append(binary.LittleEndian.AppendUint64(kind, uint64(len(text))), text...)
}

// SetTexts replaces the value with a list of strings.
func (e *Entry) SetTexts(texts []string) {
	order := binary.LittleEndian
	e.Bytes = order.AppendUint32(order.AppendUint32(nil, typeArray), typeString)
	e.Bytes = order.AppendUint64(e.Bytes, uint64(len(texts)))
	for _, text := range texts {
		e.Bytes = append(order.AppendUint64(e.Bytes, uint64(len(text))), text...)
	}
}

// GGMLType returns the type id of a tensor from a GGUF file.
func (t *Tensor) GGMLType() uint32 {
	for id, plain := range plainTypes {
		if plain.name == t.Type {
			return id
		}
	}
	return t.Format.GGMLType
}

// SafetensorsMetadata returns the JSON of a safetensors file's __metadata__, or nil.
func (f *File) SafetensorsMetadata() (metadata []byte, err error) {
	header, err := safetensorsHeader(f)
	if err != nil {
		return nil, err
	}
	s := &scanner{data: header}
	s.object(func(key []byte) {
		start := s.position
		s.skip()
		if string(key) == "__metadata__" {
			metadata = header[start:s.position]
		}
	})
	return metadata, s.err
}
