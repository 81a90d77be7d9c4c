package rewrite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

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
	if err = os.MkdirAll(target, 0o777); err != nil {
		return err
	}
	if err = os.Mkdir(staging, 0o777); err != nil { // which only one of two writers can
		return err
	}
	made = append(made, staging)
	lock, err := os.Create(filepath.Join(staging, lockName))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if held, _ := files.TryLock(lock); !held { // so that no other writer takes this one for dead
		_, _ = lock.Close(), os.Remove(lock.Name())
	}
	c := copier{buffer: make([]byte, 0, min(bufferBytes, p.Bytes())), total: p.Bytes(), progress: progress}
	for _, f := range p.files {
		if err = c.writeFile(ctx, filepath.Join(staging, filepath.FromSlash(f.name)), f.pieces); err != nil {
			return err
		}
	}
	if err = errors.Join(check(staging), ctx.Err()); err != nil {
		return err
	}
	for _, f := range p.files {
		if path := filepath.Join(target, topName(f.name)); !slices.Contains(made, path) {
			if _, err := os.Lstat(path); err == nil { // the folder was empty, but copying can take hours
				return fmt.Errorf("%s was put there meanwhile, and is not replaced: name a new or empty folder", path)
			}
			if err = os.Rename(filepath.Join(staging, topName(f.name)), path); err != nil {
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

// copier moves pieces through one buffer.
type copier struct {
	buffer      []byte
	done, total int64
	progress    func(done float64)
}

func (c *copier) writeFile(ctx context.Context, path string, pieces []piece) (err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	for _, p := range pieces {
		for done := int64(0); done < p.bytes; {
			filled := len(c.buffer)
			c.buffer = c.buffer[:filled+int(min(int64(cap(c.buffer)-filled), p.bytes-done))]
			if p.from == nil {
				copy(c.buffer[filled:], p.data[done:])
			} else if _, err := p.from.ReadAt(c.buffer[filled:], p.offset+done); err != nil {
				return err
			}
			done += int64(len(c.buffer) - filled)
			if len(c.buffer) == cap(c.buffer) {
				if err := c.flush(ctx, out); err != nil {
					return err
				}
			}
		}
	}
	if err := c.flush(ctx, out); err != nil {
		return err
	}
	return out.Sync()
}

func (c *copier) flush(ctx context.Context, out *os.File) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	written, err := out.Write(c.buffer)
	c.buffer, c.done = c.buffer[:0], c.done+int64(written)
	if c.progress != nil {
		c.progress(float64(c.done) / float64(c.total))
	}
	return err
}
