package secrets

import (
	"bytes"
	"cmp"
	"io"
)

// longestLine bounds what a Writer holds back.
const longestLine = 1 << 20

// Writer passes on a program's output through HideOutput, a line at a time, so that no secret is cut in two.
type Writer struct {
	secrets *Set
	target  io.WriteCloser
	pending []byte
	err     error
}

// NewWriter takes over target, which Close closes.
func (s *Set) NewWriter(target io.WriteCloser) *Writer { return &Writer{secrets: s, target: target} }

// Write never fails, since the program would then die of a broken pipe. Err gives the first failure.
func (w *Writer) Write(output []byte) (int, error) {
	w.pending = append(w.pending, output...)
	if end := bytes.LastIndexAny(output, "\r\n"); end >= 0 {
		w.pass(len(w.pending) - len(output) + end + 1)
	} else if len(w.pending) > longestLine {
		// What is kept back may hold the start of a secret, or the name that gives one away.
		w.pending = []byte(w.secrets.Hide(string(w.pending)))
		w.pass(len(w.pending) / 2)
	}
	return len(output), nil
}

func (w *Writer) pass(length int) {
	if w.err == nil {
		_, w.err = io.WriteString(w.target, w.secrets.HideOutput(string(w.pending[:length])))
	}
	w.pending = append(w.pending[:0], w.pending[length:]...)
}

// Close passes on a last line that has no end.
func (w *Writer) Close() error {
	w.pass(len(w.pending))
	w.err = cmp.Or(w.err, w.target.Close())
	return w.err
}

// Err is the first failure to write or to close.
func (w *Writer) Err() error { return w.err }
