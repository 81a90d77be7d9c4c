package hub

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
)

// repository is one repository, on the Hub and in the cache. Its folder there holds
//
//	blobs/CHECKSUM          each file's bytes
//	snapshots/COMMIT/FILE   links to the blobs
//	refs/REVISION           the commit of a branch or tag
//	trees/COMMIT.json       every file of the commit, fetched or not (older Python clients write none)
type repository struct {
	client *Client
	kind   Kind
	name   string
}

// snapshot is a repository at one commit.
type snapshot struct {
	repository
	commit string
	files  map[string]entry
}

// tree is the content of trees/COMMIT.json.
type tree struct {
	FormatVersion int              `json:"format_version"`
	Files         map[string]entry `json:"files"`
}

func (c *Client) repository(kind Kind, name, revision string) (repository, error) {
	switch {
	case c.setupErr != nil:
		return repository{}, c.setupErr
	case kind != ModelKind && kind != DatasetKind:
		return repository{}, fmt.Errorf("unknown kind of repository %q", kind)
	case !validRepository(name) || !safePath(revision):
		return repository{}, errors.New("not a Hub name of the form org/name@revision")
	}
	return repository{c, kind, name}, nil
}

func (r repository) folderName() string {
	return string(r.kind) + "s--" + strings.ReplaceAll(r.name, "/", "--")
}

func (r repository) inCache(parts ...string) string {
	return filepath.Join(r.client.cache, r.folderName(), filepath.Join(parts...))
}

// path is where a file of the snapshot is or will be; "" gives the snapshot's folder.
func (s *snapshot) path(file string) string { return s.inCache("snapshots", s.commit, file) }

// has reports whether a file is cached, at its proper size if that is known.
func (s *snapshot) has(file string) bool {
	information, err := os.Stat(s.path(file))
	known := s.files[file]
	return err == nil && information.Mode().IsRegular() && (!known.described() || information.Size() == known.Size)
}

// cached returns what a revision stood for when it was last fetched, or nil. Its files are nil if no
// listing was kept.
func (r repository) cached(revision string) *snapshot {
	commit := revision
	if !commitPattern.MatchString(commit) {
		content, _ := os.ReadFile(r.inCache("refs", revision))
		commit = strings.TrimSpace(string(content))
		if !commitPattern.MatchString(commit) {
			return nil
		}
	}
	s := &snapshot{repository: r, commit: commit}
	s.files = s.readTree()
	return s
}

func (s *snapshot) readTree() map[string]entry {
	var saved tree
	content, err := os.ReadFile(s.inCache("trees", s.commit+".json"))
	if err != nil || json.Unmarshal(content, &saved) != nil || saved.FormatVersion != 1 {
		return nil
	}
	return saved.Files
}

// filesOnDisk stands in for a listing that was not kept.
func (s *snapshot) filesOnDisk() map[string]entry {
	files := map[string]entry{}
	_ = fs.WalkDir(os.DirFS(s.path("")), ".", func(file string, _ fs.DirEntry, _ error) error {
		if s.has(file) {
			files[file] = entry{}
		}
		return nil
	})
	return files
}

// saveTree keeps the listing, from which an offline run can tell that a snapshot is complete.
// Like saveRef it may fail quietly: a full, read-only cache must still be usable.
func (s *snapshot) saveTree() {
	for file, known := range s.files {
		if !safePath(file) || !known.described() {
			return
		}
	}
	if s.readTree() != nil {
		return
	}
	if content, err := json.MarshalIndent(tree{1, s.files}, "", " "); err == nil {
		_ = writeAtomically(s.inCache("trees", s.commit+".json"), bytes.NewReader(content))
	}
}

// saveRef points a branch or tag at the snapshot. It comes after the downloads, so that an interrupted
// update leaves the earlier snapshot in use offline.
func (s *snapshot) saveRef(revision string) {
	if earlier := s.cached(revision); earlier == nil || earlier.commit != s.commit {
		_ = writeAtomically(s.inCache("refs", revision), strings.NewReader(s.commit))
	}
}

// link puts a blob into the snapshot: by a relative link, or as a copy where links cannot be made.
func (s *snapshot) link(blob, file string) error {
	path := s.path(file)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	target, err := filepath.Rel(filepath.Dir(path), blob)
	if err != nil {
		return err
	}
	if temporary := temporaryName(path); s.client.symlink(target, temporary) == nil {
		return os.Rename(temporary, path)
	}
	source, err := os.Open(blob)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	return writeAtomically(path, source)
}

func temporaryName(path string) string {
	return filepath.Join(filepath.Dir(path), "."+rand.Text()+".incomplete")
}

func writeAtomically(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return files.Replace(path, false, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// version stands for the bytes of the weights among some files, by the Hub's own checksums. A commit that
// changes only other files, such as the model card, leaves it as it is, unless the Hub lists no checksums.
func (s *snapshot) version(files []string) string {
	var checksums []string
	for _, file := range files {
		if !strings.HasSuffix(file, ".safetensors") && !strings.Contains(strings.ToLower(file), ".gguf") {
			continue
		}
		blob, _ := os.Readlink(s.path(file)) // which is named by its checksum
		if known := s.files[file]; known.described() {
			checksums = append(checksums, known.checksum())
		} else if checksumPattern.MatchString(filepath.Base(blob)) {
			checksums = append(checksums, filepath.Base(blob))
		} else {
			checksums = append(checksums, s.name+"@"+s.commit+"/"+file)
		}
	}
	slices.Sort(checksums)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(checksums, "\n"))))
}
