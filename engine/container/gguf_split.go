package container

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/moeval/moeval/internal/files"
)

// The keys of a split file. split.no counts from 0, although file names count from 1, and
// split.tensors.count is the total over all shards.
const (
	keyShardIndex  = "split.no"
	keyShardCount  = "split.count"
	keyTensorTotal = "split.tensors.count"
)

// identityKeys must be the same in every shard that has them. Usually only the first shard has the general ones.
var identityKeys = []string{keyTensorTotal, "general.architecture", "general.name", "general.file_type", "general.uuid"}

// OpenGGUF opens a GGUF file of version 2 or 3, with its other shards if it is split. name is any shard, or any
// part of one that was cut up, within folder, whose files must implement io.ReaderAt. label is its name in messages.
func OpenGGUF(folder fs.FS, label, name string) (*Set, error) {
	set := &Set{}
	if err := set.loadGGUF(folder, label, name); err != nil {
		_ = set.Close()
		return nil, err
	}
	return set, nil
}

func (s *Set) loadGGUF(folder fs.FS, label, name string) error {
	open := func(name string) (*ggufHeader, error) {
		file, err := openWhole(folder, label, name)
		if err != nil {
			return nil, err
		}
		s.Files = append(s.Files, file)
		return readGGUF(file)
	}
	named, err := open(name)
	if err != nil {
		return err
	}
	shard, numbered := parseShardName(files.UncutName(name))
	if !numbered {
		if index, count := named.position(); count > 1 {
			return named.file.errorf("is shard %d of %d; give the shards back their names, "+
				"so that this one ends in -%05d-of-%05d.gguf", index+1, count, index+1, count)
		}
		return s.join([]*ggufHeader{named})
	}
	if err := named.checkPosition(shard.number, shard.total); err != nil {
		return err
	}
	var headers []*ggufHeader
	for number := 1; number <= shard.total; number++ {
		header := named
		if number != shard.number {
			header, err = open(shard.sibling(number))
			if errors.Is(err, errMissing) {
				return missingShard(label, shard.sibling(number), number, shard.total)
			} else if err != nil {
				return err
			}
			if err := header.checkPosition(number, shard.total); err != nil {
				return err
			}
		}
		headers = append(headers, header)
	}
	return s.join(headers)
}

// position returns the file's index among its shards, and their number. A whole file is 0 of 1.
func (h *ggufHeader) position() (index, count int64) {
	index, _ = h.metadata[keyShardIndex].(int64)
	count, _ = h.metadata[keyShardCount].(int64)
	if count <= 1 { // merging shards leaves a count of 0
		return 0, 1
	}
	return index, count
}

// checkPosition verifies that the file is the shard that its name says, counting from 1.
func (h *ggufHeader) checkPosition(number, total int) error {
	switch index, count := h.position(); {
	case count == 1 && (number != 1 || total != 1):
		return h.file.errorf("is named as shard %d of %d but is not part of a split model; "+
			"replace it with that shard, or rename it", number, total)
	case index+1 != int64(number) || count != int64(total) || number < 1 || number > total:
		return h.file.errorf("is named as shard %d of %d but says that it is shard %d of %d; %s",
			number, total, index+1, count, downloadAgain)
	}
	return nil
}

// join fills the set from the headers of all shards, in order.
func (s *Set) join(headers []*ggufHeader) error {
	first := headers[0]
	for i, header := range headers {
		s.Files[i] = header.file
	}
	for _, header := range headers {
		for _, key := range identityKeys {
			got, want := header.metadata[key], first.metadata[key]
			if got != nil && want != nil && fmt.Sprint(got) != fmt.Sprint(want) {
				return header.file.errorf("is from another model than %s: its %s is %.40q, not %.40q; "+
					"download the shards again", first.file.Path, key, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
		if err := s.add(header.tensors); err != nil {
			return err
		}
	}
	total, given := first.metadata[keyTensorTotal].(int64)
	if given && len(headers) > 1 && total != int64(len(s.Tensors)) {
		return first.file.errorf("its %d shards hold %d tensors, not the %d that it lists; "+
			"one is from another split, so download the shards again", len(headers), len(s.Tensors), total)
	}
	s.Metadata = first.metadata
	for _, key := range []string{keyShardIndex, keyShardCount, keyTensorTotal} {
		delete(s.Metadata, key)
	}
	return nil
}
