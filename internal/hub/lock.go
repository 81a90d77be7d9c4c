package hub

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/internal/retry"
)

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
