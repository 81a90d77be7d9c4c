package livecodebench

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
)

// maxInflated bounds one problem's hidden tests, in bytes.
var maxInflated int64 = 1 << 30

// Test is an input and its right output. For a function they are JSON: a line for each argument, and one value.
type Test struct {
	Input, Output string
	functional    bool
}

func opensList(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "[") }

// decodeTests reads a JSON list of tests, which may be pickled, compressed and in base64.
func decodeTests(cell rows.Cell) ([]Test, error) {
	const neither = "%q is neither a JSON list nor base64 of a compressed, pickled one (%w); fetch the file again"
	if packed, isText := cell.Value.(string); isText && !opensList(packed) {
		text, err := unpack(strings.TrimSpace(packed))
		if err != nil {
			return nil, fmt.Errorf(neither, cell.Column, err)
		}
		cell.Value = string(text)
	}
	list, isList := cell.List()
	if text, _ := cell.Value.(string); !isList && opensList(text) {
		return nil, fmt.Errorf("%q is not valid JSON, or is nested too deeply: %s; fetch the file again",
			cell.Column, rows.Show(text))
	} else if !isList {
		return nil, fmt.Errorf(neither, cell.Column, errors.New("it is "+rows.Show(cell.Value)))
	}
	tests := make([]Test, len(list))
	for i, value := range list {
		test, _ := rows.Object(value)
		text := func(name string) (string, bool) {
			own, _ := test.Get(name)
			text, isText := own.Value.(string)
			return text, isText && own.Err == nil
		}
		input, hasInput := text("input")
		output, hasOutput := text("output")
		if !hasInput || !hasOutput {
			return nil, fmt.Errorf(`%q: test %d needs "input" and "output" as texts, but is %s`,
				cell.Column, i+1, rows.Show(value))
		}
		kind, _ := text("testtype")
		tests[i] = Test{input, output, strings.EqualFold(kind, "functional")}
	}
	return tests, nil
}

// inflate copies what some base64 holds in compressed form, up to one byte beyond the limit.
func inflate(target io.Writer, encoded io.Reader) (size int64, err error) {
	content, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, encoded))
	if err != nil {
		return 0, err
	}
	return io.Copy(target, io.LimitReader(content, maxInflated+1))
}

// unpack measures the content before it keeps any, so that too much of it costs no memory.
func unpack(encoded string) ([]byte, error) {
	size, err := inflate(io.Discard, strings.NewReader(encoded))
	if size > maxInflated {
		return nil, fmt.Errorf("it inflates to more than %d MiB", maxInflated>>20)
	} else if err != nil {
		return nil, err
	}
	pickle := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := inflate(pickle, strings.NewReader(encoded)); err != nil {
		return nil, err
	}
	return pickledString(pickle.Bytes())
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
	for count := 0; len(pickle) > 0; {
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
			count++
		case opStop:
			if count != 1 || len(pickle) > 0 {
				return nil, errors.New("the pickle is not of one string")
			}
			return text, nil
		}
	}
	return nil, errors.New("the pickle is cut off")
}
