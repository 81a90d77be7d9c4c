package livecodebench

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
)

// stream reads JSON Lines, or a JSON array, one row at a time and however long a row is.
type stream struct {
	decoder *json.Decoder
	inArray bool
	skipped int64 // bytes before the decoder's first
	// verbatim says that offsets in the stream are offsets in the source.
	verbatim bool
}

var errParquet = errors.New("it is Parquet; give the benchmark's JSON Lines files, such as test6.jsonl")

// openFile opens a path; "-" is standard input. regular is false for what cannot be read twice.
func openFile(path string) (content io.ReadCloser, regular bool, err error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), false, nil
	}
	information, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, false, fmt.Errorf("%s: %w; check the path", path, fs.ErrNotExist)
	case err != nil:
		return nil, false, err
	case information.IsDir():
		return nil, false, fmt.Errorf("%s is a folder; name the files in it", path)
	}
	content, err = os.Open(path)
	return content, information.Mode().IsRegular(), err
}

func newStream(source io.Reader) (*stream, error) {
	s := &stream{verbatim: true}
	reader := bufio.NewReader(source)
	startsWith := func(prefix string) bool {
		start, _ := reader.Peek(len(prefix))
		return string(start) == prefix
	}
	if startsWith("\x1f\x8b") {
		inflated, err := gzip.NewReader(reader)
		if err != nil {
			return nil, fmt.Errorf("cannot unpack the gzip file: %w", err)
		}
		reader, s.verbatim = bufio.NewReader(inflated), false
	}
	switch {
	case startsWith("\xff\xfe"), startsWith("\xfe\xff"):
		reader = bufio.NewReader(unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(reader))
		s.verbatim = false
	case startsWith("\xef\xbb\xbf"):
		_, _ = reader.Discard(3)
		s.skipped = 3
	case startsWith("PAR1"):
		return nil, errParquet
	case startsWith("version https://git-lfs"):
		return nil, errors.New("it is a Git LFS pointer, not the data; run `git lfs pull`")
	}
	start, _ := reader.Peek(1024)
	s.decoder = json.NewDecoder(reader)
	if s.inArray = bytes.HasPrefix(bytes.TrimSpace(start), []byte("[")); s.inArray {
		if _, err := s.decoder.Token(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// offset is where the last row ended.
func (s *stream) offset() int64 { return s.skipped + s.decoder.InputOffset() }

// next decodes a row, or returns io.EOF.
func (s *stream) next(row any) error {
	if s.inArray && !s.decoder.More() {
		if _, err := s.decoder.Token(); err != nil {
			return errCutOff
		}
		s.inArray = false
	}
	err := s.decoder.Decode(row)
	if errors.Is(err, io.ErrUnexpectedEOF) || s.inArray && errors.Is(err, io.EOF) {
		return errCutOff
	}
	return explain(err)
}

var errCutOff = errors.New("the file is cut off; fetch it again")

func explain(err error) error {
	if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
		return fmt.Errorf("it is not valid JSON (%w); mend or remove it", err)
	}
	if kind := (*json.UnmarshalTypeError)(nil); errors.As(err, &kind) {
		if kind.Field == "" {
			return fmt.Errorf("it is a JSON %s, which does not belong there", kind.Value)
		}
		return fmt.Errorf("%q cannot be a JSON %s", kind.Field, kind.Value)
	}
	return err
}

// label is a name that tools may have saved as a number.
type label string

func (l *label) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*l = label(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(l))
}
