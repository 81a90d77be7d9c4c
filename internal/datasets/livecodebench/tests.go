package livecodebench

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxInflated bounds one problem's hidden tests, in bytes.
var maxInflated int64 = 1 << 30

// Test is an input and its right output. For a function they are JSON: a line for each argument, and one value.
type Test struct {
	Input, Output string
	functional    bool
}

// unquote returns the content of a JSON string, and any other JSON as it is.
func unquote(value json.RawMessage) []byte {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return value
	}
	return bytes.TrimSpace([]byte(text))
}

// decodeTests reads a JSON list of tests, which may be pickled, compressed and in base64.
func decodeTests(column string, value json.RawMessage) ([]Test, error) {
	text := unquote(value)
	if !bytes.HasPrefix(text, []byte("[")) {
		var err error
		if text, err = unpack(text); err != nil {
			return nil, fmt.Errorf("%q is neither a JSON list nor base64 of a compressed, pickled one (%w); fetch the file again", column, err)
		}
	}
	var list []struct {
		Input  *string `json:"input"`
		Output *string `json:"output"`
		Type   string  `json:"testtype"`
	}
	if err := json.Unmarshal(text, &list); err != nil {
		return nil, fmt.Errorf("%q: %w", column, explain(err))
	}
	if list == nil {
		return nil, fmt.Errorf("%q is null, not a list of tests", column)
	}
	tests := make([]Test, len(list))
	for i, test := range list {
		if test.Input == nil || test.Output == nil {
			return nil, fmt.Errorf(`%q: test %d needs "input" and "output"`, column, i+1)
		}
		tests[i] = Test{*test.Input, *test.Output, test.Type == "functional"}
	}
	return tests, nil
}

func unpack(encoded []byte) ([]byte, error) {
	reader, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	if err != nil {
		return nil, err
	}
	pickle, err := io.ReadAll(io.LimitReader(reader, maxInflated+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(pickle)) > maxInflated:
		return nil, fmt.Errorf("it inflates to more than %d MiB", maxInflated>>20)
	}
	return pickledString(pickle)
}

// The opcodes with which Python pickles a string, in protocols 2 to 5.
const (
	opProtocol    = 0x80
	opFrame       = 0x95
	opShortString = 0x8c
	opString      = 'X'
	opLongString  = 0x8d
	opPut         = 'q'
	opMemoize     = 0x94
	opStop        = '.'
)

var operandBytes = map[byte]int{
	opProtocol: 1, opFrame: 8, opShortString: 1, opString: 4, opLongString: 8, opPut: 1, opMemoize: 0, opStop: 0,
}

// pickledString reads a pickle of one string, and refuses any other. Nothing in it is run.
func pickledString(pickle []byte) ([]byte, error) {
	var text []byte
	for strings := 0; len(pickle) > 0; {
		opcode := pickle[0]
		size, known := operandBytes[opcode]
		if !known {
			return nil, fmt.Errorf("the pickle holds more than a string: opcode %#02x", opcode)
		}
		if len(pickle) <= size {
			break
		}
		var operand [8]byte
		copy(operand[:], pickle[1:1+size])
		pickle = pickle[1+size:]
		switch opcode {
		case opShortString, opString, opLongString:
			length := min(binary.LittleEndian.Uint64(operand[:]), uint64(len(pickle)))
			text, pickle = pickle[:length], pickle[length:]
			strings++
		case opStop:
			if strings != 1 || len(pickle) > 0 {
				return nil, errors.New("the pickle is not of one string")
			}
			return text, nil
		}
	}
	return nil, errors.New("the pickle is cut off")
}
