package tokenizer

import (
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// The values of a trainer's model_type that are supported.
const (
	algorithmUnigram = 1
	algorithmBPE     = 2
)

// sentencePieceFile is what affects ids in SentencePiece's tokenizer.model, which is a protobuf ModelProto.
type sentencePieceFile struct {
	pieces []sentencePiece // by id

	// From the trainer's settings.
	algorithm     uint64
	spaceIsSuffix bool
	bos, eos      string

	// From the normaliser's.
	characterMap   []byte
	dummyPrefix    bool
	squeezesSpaces bool
	marksSpaces    bool
}

type sentencePiece struct {
	spelling string
	score    float32
	kind     uint64 // GGUF took its token types from these
}

// isSentencePiece tells a ModelProto from a tiktoken table of the same name, by the tag of its first piece.
func isSentencePiece(data []byte) bool {
	number, kind, _ := protowire.ConsumeTag(data)
	return number == 1 && kind == protowire.BytesType
}

// readSentencePieceFile knows fields by their numbers in sentencepiece_model.proto, whose defaults it starts from.
func readSentencePieceFile(data []byte) (*sentencePieceFile, error) {
	file := &sentencePieceFile{
		algorithm: algorithmUnigram, bos: "<s>", eos: "</s>",
		dummyPrefix: true, squeezesSpaces: true, marksSpaces: true,
	}
	hasNormaliser := false
	err := eachField(data, func(f protoField) error {
		switch f.number {
		case 1:
			file.pieces = append(file.pieces, sentencePiece{kind: typeNormal})
			return eachField(f.bytes, file.pieces[len(file.pieces)-1].set)
		case 2:
			return eachField(f.bytes, file.setTrainer)
		case 3:
			hasNormaliser = true
			return eachField(f.bytes, file.setNormaliser)
		}
		return nil
	})
	// The settings come last, and a file that ends between two pieces would be a valid message without them.
	if err != nil || !hasNormaliser {
		return nil, errors.New("it is cut off, or is not a SentencePiece model; download it again")
	}
	return file, nil
}

func (p *sentencePiece) set(f protoField) error {
	switch f.number {
	case 1:
		p.spelling = string(f.bytes)
	case 2:
		p.score = math.Float32frombits(uint32(f.value))
	case 3:
		p.kind = f.value
	}
	return nil
}

func (file *sentencePieceFile) setTrainer(f protoField) error {
	switch f.number {
	case 3:
		file.algorithm = f.value
	case 24:
		file.spaceIsSuffix = f.value != 0
	case 46:
		file.bos = string(f.bytes)
	case 47:
		file.eos = string(f.bytes)
	}
	return nil
}

func (file *sentencePieceFile) setNormaliser(f protoField) error {
	switch f.number {
	case 2:
		file.characterMap = f.bytes
	case 3:
		file.dummyPrefix = f.value != 0
	case 4:
		file.squeezesSpaces = f.value != 0
	case 5:
		file.marksSpaces = f.value != 0
	}
	return nil
}

// protoField is a field of a protobuf message.
type protoField struct {
	number protowire.Number
	value  uint64 // of an integer or a bool, or the bits of a float32
	bytes  []byte // of a string or a message
}

func eachField(message []byte, visit func(protoField) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		field, content := protoField{number: number}, message[tagSize:size]
		switch kind {
		case protowire.VarintType:
			field.value, _ = protowire.ConsumeVarint(content)
		case protowire.Fixed32Type:
			bits, _ := protowire.ConsumeFixed32(content)
			field.value = uint64(bits)
		case protowire.BytesType:
			field.bytes, _ = protowire.ConsumeBytes(content)
		}
		if err := visit(field); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}
