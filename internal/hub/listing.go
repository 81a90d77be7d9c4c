package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxAnswerBytes = 64 << 20 // of one API answer or index file
	maxPages       = 200      // of a listing; the Hub sends 1,000 entries a page
)

// entry describes one file of a commit. Its JSON is that of the Python client's trees/COMMIT.json.
type entry struct {
	Size      int64  `json:"size"`
	BlobID    string `json:"blob_id"`
	LFSSHA256 string `json:"lfs_sha256,omitempty"`
	LFSSize   int64  `json:"lfs_size,omitempty"`
	XetHash   string `json:"xet_hash,omitempty"`
}

// checksum is the SHA-256 of a large file or git's SHA-1 of a small one. It names the cached blob.
func (e entry) checksum() string { return cmp.Or(e.LFSSHA256, e.BlobID) }

// described is false when only the file's name is known. The Hub blanks the checksums of a gated repository.
func (e entry) described() bool { return e.Size >= 0 && checksumPattern.MatchString(e.checksum()) }

// filePath is where the Hub serves a file, under the endpoint.
func (r repository) filePath(revision, file string) string {
	path := "/" + r.name + "/resolve/" + url.PathEscape(revision)
	if r.kind == DatasetKind {
		path = "/datasets" + path
	}
	for part := range strings.SplitSeq(file, "/") {
		path += "/" + url.PathEscape(part)
	}
	return path
}

func (r repository) apiPath() string { return "/api/" + string(r.kind) + "s/" + r.name }

// list pins a revision to a commit and lists that commit's files. cached says that the cache can stand in.
func (r repository) list(ctx context.Context, revision string, cached bool) (*snapshot, error) {
	var information struct {
		SHA      string
		Siblings []struct{ RFilename string }
	}
	err := r.client.contact(ctx, cached, func() error {
		_, err := r.client.getJSON(ctx, r.apiPath()+"/revision/"+url.PathEscape(revision), &information)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := checkCommit(information.SHA, revision); err != nil {
		return nil, err
	}
	s := &snapshot{repository: r, commit: information.SHA}
	s.files = s.readTree()
	if s.files != nil {
		return s, nil
	}
	s.files, err = r.tree(ctx, s.commit)
	if errors.Is(err, ErrNotFound) { // some mirrors give names only
		s.files, err = map[string]entry{}, nil
		for _, sibling := range information.Siblings {
			s.files[sibling.RFilename] = entry{}
		}
	}
	return s, err
}

func checkCommit(commit, revision string) error {
	if !commitPattern.MatchString(commit) {
		return errors.New("the server named no valid commit: check that HF_ENDPOINT is a Hugging Face Hub")
	}
	if commitPattern.MatchString(revision) && commit != revision {
		return failure{"the Hub offers commit " + commit + " in place of the one asked for", ErrNotFound}
	}
	return nil
}

var nextPageQuery = regexp.MustCompile(`<[^>?]*\?([^>]*)>\s*;\s*rel="?next`)

func (r repository) tree(ctx context.Context, commit string) (map[string]entry, error) {
	files := map[string]entry{}
	query := "recursive=true"
	for range maxPages {
		var page []struct {
			Type, Path, OID, XetHash string
			Size                     int64
			LFS                      struct {
				OID  string
				Size int64
			}
		}
		var header http.Header
		err := r.client.retry(ctx, maxAttempts, func() (err error) {
			header, err = r.client.getJSON(ctx, r.apiPath()+"/tree/"+commit+"?"+query, &page)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, item := range page {
			if item.Type == "file" {
				size := cmp.Or(item.LFS.Size, item.Size)
				files[item.Path] = entry{size, item.OID, item.LFS.OID, item.LFS.Size, item.XetHash}
			}
		}
		// Only the link's query is taken: a mirror's links can point at the Hub that it copies.
		next := nextPageQuery.FindStringSubmatch(header.Get("Link"))
		if next == nil {
			return files, nil
		}
		query = next[1]
	}
	return nil, fmt.Errorf("the list of files is longer than %d pages", maxPages)
}

func (c *Client) getJSON(ctx context.Context, path string, value any) (http.Header, error) {
	response, err := c.send(ctx, http.MethodGet, path, "")
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return nil, transient{error: err}
	}
	if json.Unmarshal(body, value) != nil {
		return nil, c.unreachable(errors.New("it does not answer as a Hub does: check HF_ENDPOINT and any proxy"))
	}
	return response.Header, nil
}

// head asks once for a file's commit, size and checksum.
func (r repository) head(ctx context.Context, revision, file string) (commit string, _ entry, _ error) {
	last, err := r.client.send(ctx, http.MethodHead, r.filePath(revision, file), "")
	if err != nil {
		return "", entry{}, err
	}
	_ = last.Body.Close()
	// Along a chain of redirects, the earliest answer is the Hub's own.
	earliest := func(name string) (value string) {
		for response := last; response != nil; response = response.Request.Response {
			value = cmp.Or(response.Header.Get(name), value)
		}
		return value
	}
	tag := cmp.Or(earliest("X-Linked-Etag"), last.Header.Get("ETag"))
	found := entry{Size: last.ContentLength, BlobID: strings.Trim(strings.TrimPrefix(tag, "W/"), `"`)}
	if size, err := strconv.ParseInt(earliest("X-Linked-Size"), 10, 64); err == nil {
		found.Size = size
	}
	if !found.described() {
		cause := errors.New("it gives no size and checksum for the file: check HF_ENDPOINT and any proxy")
		return "", entry{}, r.client.unreachable(cause)
	}
	return earliest("X-Repo-Commit"), found, nil
}

// describe returns a file's entry, asking the Hub if the listing gave only its name.
func (s *snapshot) describe(ctx context.Context, file string) (entry, error) {
	found := s.files[file]
	if found.described() {
		return found, nil
	}
	err := s.client.retry(ctx, maxAttempts, func() (err error) {
		_, found, err = s.head(ctx, s.commit, file)
		return err
	})
	return found, err
}
