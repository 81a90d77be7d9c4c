package container

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/moeval/moeval/internal/files"
)

// index is a model.safetensors.index.json: the file that holds each tensor.
type index struct {
	path   string // for messages
	shards []string
	shard  map[string]string // by tensor
}

func openIndex(folder fs.FS, label, name string) (*index, error) {
	file, err := openFile(folder, label, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.close() }()
	if file.Size > maxHeaderBytes {
		return nil, file.errorf("has %d bytes, and the limit for an index is %d; %s",
			file.Size, maxHeaderBytes, downloadAgain)
	}
	data := make([]byte, file.Size)
	if _, err := file.ReadAt(data, 0); err != nil {
		return nil, err
	}
	text, err := files.DecodeText(data)
	s := &scanner{data: text}
	if s.peek() != '{' {
		return nil, file.impostor(data[:min(len(data), 512)], "an index in JSON")
	}
	if err != nil {
		return nil, file.errorf("%v", err)
	}
	return scanIndex(file, s)
}

func scanIndex(file *File, s *scanner) (*index, error) {
	result := &index{path: file.Path, shard: map[string]string{}}
	cleaned := map[string]string{} // each shard's name as written, and as a path within the folder
	var invalid error
	entry := func(key []byte) {
		tensor, written := string(s.short(key)), s.name()
		if s.err != nil || invalid != nil {
			return
		}
		shard, seen := cleaned[string(written)]
		if !seen {
			shard = path.Clean(string(written))
			cleaned[string(written)] = shard
			if !fs.ValidPath(shard) || shard == "." ||
				bytes.ContainsFunc(written, func(r rune) bool { return r < ' ' }) {
				invalid = file.errorf("puts tensor %q in %q, which is no file within the folder; correct the index",
					tensor, written)
			}
		}
		before := len(result.shard)
		result.shard[tensor] = shard
		if len(result.shard) == before {
			invalid = file.errorf("lists tensor %q twice; correct the index", tensor)
		} else if before == maxTensors {
			invalid = file.errorf("lists more than %d tensors, which is the limit", maxTensors)
		}
	}
	s.object(func(key []byte) {
		if string(key) == "weight_map" {
			s.object(entry)
		} else {
			s.skip()
		}
	})
	switch err := s.finish(); {
	case invalid != nil:
		return nil, invalid
	case err != nil:
		return nil, file.errorf("is cut off or damaged: %w; %s", err, downloadAgain)
	case len(result.shard) == 0:
		return nil, file.errorf("has no tensors under \"weight_map\"; %s", downloadAgain)
	}
	result.shards = slices.Compact(slices.Sorted(maps.Values(cleaned)))
	return result, nil
}

const sameRevision = "download the index and the shards from one revision"

// checkShard verifies that the index puts each of a file's tensors in that file.
func (x *index) checkShard(name string, tensors []*Tensor) error {
	for _, tensor := range tensors {
		if listed, ok := x.shard[tensor.Name]; !ok {
			return tensor.Errorf("is not listed in %s; %s", x.path, sameRevision)
		} else if listed != name {
			return tensor.Errorf("belongs in %s according to %s; %s", listed, x.path, sameRevision)
		}
	}
	return nil
}

// checkComplete names the first tensor that the index lists and the set lacks. Every shard has passed
// checkShard, so equal counts mean that there is none.
func (x *index) checkComplete(label string, set *Set) error {
	if len(x.shard) == len(set.Tensors) {
		return nil
	}
	isPresent := func(name string) bool { return set.Tensors[name] != nil }
	name := slices.Min(slices.DeleteFunc(slices.Collect(maps.Keys(x.shard)), isPresent))
	return fmt.Errorf("%s: tensor %q is missing, though %s puts it here; %s",
		displayPath(label, x.shard[name]), name, x.path, sameRevision)
}
