package hub

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/moeval/moeval/internal/files"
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
	for attempt := 0; ; attempt++ {
		if held, busy := files.TryLock(file); !busy {
			return file, held, nil
		}
		if attempt == 0 {
			r.client.notify(ctx, "waiting for another process, which is downloading %s of %s", name, r.name)
		}
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			_ = file.Close()
			return nil, false, err
		}
	}
}
