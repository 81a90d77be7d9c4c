package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/internal/retry"
)

var errChecksum = errors.New(
	"the download does not match its checksum and was discarded: try again, and check any mirror or proxy")

// fetch makes sure that a file is in the snapshot's folder.
func (s *snapshot) fetch(ctx context.Context, file string) error {
	if s.has(file) {
		return nil
	}
	err := s.fetchMissing(ctx, file)
	if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
		return fmt.Errorf("%s: %w; set HF_HOME to a writable folder with enough room", file, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func (s *snapshot) fetchMissing(ctx context.Context, file string) error {
	wanted, err := s.describe(ctx, file)
	if err != nil {
		return err
	}
	lock, held, err := s.lock(ctx, file, wanted.checksum())
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	blob := s.inCache("blobs", wanted.checksum())
	if hasSize(blob, wanted.Size) {
		return s.link(blob, file)
	}
	partial := blob + ".incomplete"
	if !held { // another process may be at work, so nothing is shared with it
		partial = temporaryName(blob)
		defer func() { _ = os.Remove(partial) }()
	}
	err = s.download(ctx, file, wanted, partial)
	if errors.Is(err, errChecksum) {
		err = s.download(ctx, file, wanted, partial) // the fault may have lain in a part kept from before
	}
	if err != nil {
		return err
	}
	// Where locks hold within one machine only, another machine may have renamed the same bytes first.
	if err := os.Rename(partial, blob); err != nil && !hasSize(blob, wanted.Size) {
		return err
	}
	return s.link(blob, file)
}

func hasSize(path string, size int64) bool {
	information, err := os.Stat(path)
	return err == nil && information.Size() == size
}

// download completes the file at partial and checks it. A wrong file is removed; an unfinished one is kept.
func (s *snapshot) download(ctx context.Context, file string, wanted entry, partial string) error {
	if err := os.MkdirAll(filepath.Dir(partial), 0o777); err != nil {
		return err
	}
	output, err := os.OpenFile(partial, os.O_CREATE|os.O_RDWR, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	digest := newDigest(wanted)
	kept, err := io.Copy(digest, output)
	if err != nil {
		return err
	}
	if kept <= wanted.Size {
		counter := &progressWriter{s.client.progress, file, kept, wanted.Size}
		s.client.progress(file, kept, wanted.Size)
		from := &source{snapshot: s, file: file}
		if err := from.copyInStreams(ctx, io.MultiWriter(output, digest, counter), kept, wanted.Size); err != nil {
			return err
		}
	}
	if err := errors.Join(output.Sync(), output.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(digest.Sum(nil)) != wanted.checksum() {
		return errors.Join(errChecksum, os.Remove(partial))
	}
	return nil
}

func newDigest(wanted entry) hash.Hash {
	if len(wanted.checksum()) == 2*sha256.Size {
		return sha256.New()
	}
	digest := sha1.New()
	fmt.Fprintf(digest, "blob %d\x00", wanted.Size)
	return digest
}

type progressWriter struct {
	report      Progress
	file        string
	done, total int64
}

func (w *progressWriter) Write(data []byte) (int, error) {
	w.done += int64(len(data))
	w.report(w.file, w.done, w.total)
	return len(data), nil
}

// lock waits for the lock file that the Python client also takes for a blob. Closing the file, or the end
// of the process, releases it. held is false on a file system that has no locks.
func (r repository) lock(ctx context.Context, name, checksum string) (file *os.File, held bool, err error) {
	path := filepath.Join(r.client.cache, ".locks", r.folderName(), checksum+".lock")
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, false, err
	}
	file, err = os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o666)
	if err != nil {
		return nil, false, err
	}
	told := false
	err = retry.Do(ctx, func() error {
		var busy bool
		held, busy = files.TryLock(file)
		if !busy {
			return nil
		}
		if !told {
			r.client.notify(ctx, "waiting for another process, which is downloading %s of %s", name, r.name)
			told = true
		}
		return retry.Again{Pause: 50 * time.Millisecond}
	})
	if err != nil {
		_ = file.Close()
		return nil, false, err
	}
	return file, held, nil
}
