package container

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sync"

	"github.com/moeval/moeval/internal/files"
)

// parts reads, as one, the files that a file was cut into.
type parts []*File

// openWhole opens a GGUF file, or all the parts that it was cut into. name is the whole, or any part.
func openWhole(folder fs.FS, label, name string) (*File, error) {
	whole := files.UncutName(name)
	if name == whole {
		if file, err := openFile(folder, label, name); !errors.Is(err, errMissing) {
			return file, err
		}
	}
	var present []string
	entries, _ := fs.ReadDir(folder, path.Dir(name)) // without them, the name alone must tell
	for _, entry := range entries {
		present = append(present, path.Join(path.Dir(name), entry.Name()))
	}
	names := files.CutParts(name, present)
	if slices.Equal(names, []string{whole}) {
		return openFile(folder, label, whole)
	}

	file := &File{Path: displayPath(label, whole), Name: whole}
	var opened parts
	for index, own := range names {
		part, err := openFile(folder, label, own)
		if errors.Is(err, errMissing) {
			err = fmt.Errorf("%s: part %d of %d is missing; download it into the same folder",
				displayPath(label, own), index+1, len(names))
		}
		if err != nil {
			return nil, errors.Join(err, opened.close())
		}
		opened = append(opened, part)
		file.Size += part.Size
		// The whole has the checksums by which a change is judged.
		file.watches, part.watches = append(file.watches, part.watches...), nil
	}
	file.reader, file.close = opened, sync.OnceValue(opened.close)
	return file, nil
}

func (p parts) close() (err error) {
	for _, part := range p {
		err = errors.Join(err, part.close())
	}
	return err
}

// each visits the share of a range that lies in each part: its offset there, and its offset in the range.
func (p parts) each(offset, bytes int64, visit func(part *File, within, done, bytes int64) error) error {
	done := int64(0)
	for _, part := range p {
		if count := min(bytes-done, part.Size-offset); count > 0 {
			if err := visit(part, offset, done, count); err != nil {
				return err
			}
			done += count
		}
		offset = max(offset-part.Size, 0)
	}
	return nil
}

// ReadAt sits behind File.ReadAt, which keeps reads inside the whole.
func (p parts) ReadAt(buffer []byte, offset int64) (int, error) {
	err := p.each(offset, int64(len(buffer)), func(part *File, within, done, bytes int64) error {
		_, err := part.ReadAt(buffer[done:done+bytes], within)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(buffer), nil
}

// Prefetch serves File.Prefetch.
func (p parts) Prefetch(offset, bytes int64) {
	_ = p.each(offset, bytes, func(part *File, within, _, bytes int64) error { // which cannot fail
		part.Prefetch(within, bytes)
		return nil
	})
}
