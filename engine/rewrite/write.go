package rewrite

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
)

const (
	// stagingName is the folder within the destination where files are until they have been checked.
	stagingName = ".partial"
	// lockName, within it, is locked for as long as its writer lives.
	lockName    = ".moeval-lock"
	bufferBytes = 4 << 20
)

// Write saves the files in a folder that has passed CheckFolder. They get their names only once check has accepted the
// folder that it is given. After an error, nothing is left. progress may be nil.
func (p *Plan) Write(
	ctx context.Context, dir string, progress func(done float64), check func(folder string) error,
) (err error) {
	existing, target, err := files.Resolve(dir)
	if err != nil {
		return err
	}
	var made []string
	defer func() {
		if err == nil {
			return
		}
		for _, path := range slices.Backward(made) {
			err = errors.Join(err, os.RemoveAll(path))
		}
		for folder := target; folder != existing; folder = filepath.Dir(folder) {
			_ = os.Remove(folder) // which fails if another program has put something there
		}
	}()
	staging := filepath.Join(target, stagingName)
	if err := os.MkdirAll(target, 0o777); err != nil {
		return err
	}
	if err := os.Mkdir(staging, 0o777); err != nil { // which only one of two writers can
		return err
	}
	made = append(made, staging)
	lock, err := os.Create(filepath.Join(staging, lockName))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if held, _ := files.TryLock(lock); !held { // so that no other writer takes this one for dead
		_ = lock.Close()
		_ = os.Remove(lock.Name())
	}
	out := &meter{ctx: ctx, total: p.Bytes(), progress: progress}
	buffer := out.newBuffer()
	for _, f := range p.files {
		if err := out.writeFile(buffer, filepath.Join(staging, filepath.FromSlash(f.name)), f.pieces); err != nil {
			return err
		}
	}
	if err := errors.Join(check(staging), ctx.Err()); err != nil {
		return err
	}
	for _, f := range p.files {
		top, _, _ := strings.Cut(f.name, "/") // the entry of the folder that holds the file
		if path := filepath.Join(target, top); !slices.Contains(made, path) {
			if _, err := os.Lstat(path); err == nil { // it was not there, but copying can take hours
				return fmt.Errorf("%s was put there meanwhile, and is not replaced: name a new or empty folder", path)
			}
			if err := os.Rename(filepath.Join(staging, top), path); err != nil {
				return err
			}
			made = append(made, path)
		}
	}
	_ = lock.Close()
	return os.RemoveAll(staging)
}

// clearAbandoned removes the staging folder of a writer that was killed, and reports whether it did.
func clearAbandoned(staging string) bool {
	lock, err := os.OpenFile(filepath.Join(staging, lockName), os.O_RDWR, 0)
	if err != nil {
		return false
	}
	held, _ := files.TryLock(lock)
	return lock.Close() == nil && held && os.RemoveAll(staging) == nil
}

// meter writes to one file after another, until it is cancelled, and reports its progress through all of them.
type meter struct {
	ctx         context.Context
	target      io.Writer
	done, total int64
	progress    func(done float64)
}

func (m *meter) Write(data []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	written, err := m.target.Write(data)
	m.done += int64(written)
	if m.progress != nil {
		m.progress(float64(m.done) / float64(m.total))
	}
	return written, err
}

func (m *meter) newBuffer() *bufio.Writer {
	return bufio.NewWriterSize(m, int(min(bufferBytes, m.total)))
}

// writeFile copies pieces through a buffer that writes to the meter.
func (m *meter) writeFile(buffer *bufio.Writer, path string, pieces []piece) (err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	m.target = file
	if err := copyPieces(buffer, pieces); err != nil {
		return err
	}
	return file.Sync()
}

func copyPieces(buffer *bufio.Writer, pieces []piece) error {
	for _, p := range pieces {
		if _, err := buffer.ReadFrom(io.NewSectionReader(p.from, p.offset, p.bytes)); err != nil {
			return err
		}
	}
	return buffer.Flush()
}
