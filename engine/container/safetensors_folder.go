package container

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
)

const (
	weightsSuffix = ".safetensors"
	indexSuffix   = ".safetensors.index.json"
	singleName    = "model" + weightsSuffix
	indexName     = "model" + indexSuffix
)

// OpenSafetensors opens the checkpoint in a folder: the files that its index names or, without an index,
// all its safetensors files. Mistral's second copy of the weights, consolidated.safetensors, is ignored
// beside model*.safetensors. The folder's files must implement io.ReaderAt. label is its name in messages.
func OpenSafetensors(folder fs.FS, label string) (*Set, error) {
	set := &Set{}
	if err := set.loadSafetensors(folder, cmp.Or(label, ".")); err != nil {
		_ = set.Close()
		return nil, err
	}
	return set, nil
}

func (s *Set) loadSafetensors(folder fs.FS, label string) error {
	names, listing, err := chooseFiles(folder, label)
	if err != nil {
		return err
	}
	for _, name := range names {
		file, err := openFile(folder, label, name)
		if errors.Is(err, errMissing) && listing != nil {
			return fmt.Errorf("%s: this shard is missing, though %s lists it; download it into the same folder",
				displayPath(label, name), listing.path)
		} else if err != nil {
			return err
		}
		s.Files = append(s.Files, file)
		tensors, err := readSafetensors(file)
		if err != nil {
			return err
		}
		if err := s.add(tensors); err != nil {
			return err
		}
		if listing != nil {
			if err := listing.checkShard(name, tensors); err != nil {
				return err
			}
		}
	}
	if listing != nil {
		return listing.checkComplete(label, s)
	}
	return nil
}

// chooseFiles returns the names of the checkpoint's files, and its index if it has one.
func chooseFiles(folder fs.FS, label string) ([]string, *index, error) {
	all, err := visibleFiles(folder, label)
	if err != nil {
		return nil, nil, err
	}
	if len(matching(all, "model", weightsSuffix))+len(matching(all, "model", indexSuffix)) > 0 {
		all = slices.DeleteFunc(all, func(name string) bool { return strings.HasPrefix(name, "consolidated") })
	}
	weights, indexes := matching(all, "", weightsSuffix), matching(all, "", indexSuffix)
	switch {
	case slices.Contains(indexes, indexName):
		indexes = []string{indexName}
	case len(indexes) > 1:
		return nil, nil, fmt.Errorf("%s: holds the indexes %s and %s; keep one checkpoint in each folder",
			label, indexes[0], indexes[1])
	case len(indexes) == 0 && len(weights) == len(matching(weights, "adapter_model", "")):
		return nil, nil, noWeights(label, all)
	case len(indexes) == 0:
		return weights, nil, checkSeries(label, weights)
	}

	listing, err := openIndex(folder, label, indexes[0])
	if err != nil {
		return nil, nil, err
	}
	if slices.Contains(weights, singleName) && !slices.Contains(listing.shards, singleName) {
		for _, shard := range listing.shards {
			if _, present := slices.BinarySearch(weights, shard); present {
				return nil, nil, fmt.Errorf("%s: holds both %s and shards such as %s; "+
					"remove the copy that is out of date", label, singleName, shard)
			}
		}
		// Tools that save a model as one file often copy the index of the model that they started from.
		return []string{singleName}, nil, nil
	}
	return withSiblings(listing.shards, weights), listing, nil
}

// visibleFiles lists a folder in order, without hidden files such as the "._" twins that macOS leaves.
func visibleFiles(folder fs.FS, label string) ([]string, error) {
	entries, err := fs.ReadDir(folder, ".")
	if err != nil {
		return nil, fmt.Errorf("%s: cannot be read as a folder: %w; check the path", label, files.Cause(err))
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return names, nil
}

func matching(names []string, prefix, suffix string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !strings.HasPrefix(name, prefix) || !strings.HasSuffix(name, suffix)
	})
}

// withSiblings adds to the listed shards any present file of the same series, so that a shard that the
// index leaves out is noticed.
func withSiblings(listed, present []string) []string {
	wanted := map[series]bool{}
	for _, name := range listed {
		if shard, ok := parseShardName(name); ok {
			wanted[shard.series] = true
		}
	}
	names := slices.Clone(listed)
	for _, name := range present {
		if shard, ok := parseShardName(name); ok && wanted[shard.series] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkSeries finds a missing or foreign shard from the file names alone, for a folder with no index.
func checkSeries(label string, names []string) error {
	var firsts []shardName // of each series
	numbers := map[series]map[int]bool{}
	for _, name := range names {
		shard, ok := parseShardName(name)
		if !ok {
			continue
		}
		if numbers[shard.series] == nil {
			for _, other := range firsts {
				if other.prefix == shard.prefix {
					return fmt.Errorf("%s: is from another split than %s; keep the shards of one model in each folder",
						displayPath(label, name), other.sibling(other.number))
				}
			}
			firsts, numbers[shard.series] = append(firsts, shard), map[int]bool{}
		}
		numbers[shard.series][shard.number] = true
	}
	for _, shard := range firsts {
		last := shard.total
		if numbers[shard.series][0] { // a series that counts from 0 ends at the total or one below it
			last--
		}
		for number := 1; number <= last; number++ {
			if !numbers[shard.series][number] {
				return missingShard(label, shard.sibling(number), number, shard.total)
			}
		}
	}
	return nil
}

// noWeights explains a folder that holds no safetensors checkpoint.
func noWeights(label string, names []string) error {
	if found := matching(names, "", ".gguf"); len(found) > 0 {
		return fmt.Errorf("%s: holds GGUF files and no safetensors; name the file itself, such as %s",
			label, displayPath(label, found[0]))
	}
	if found := matching(names, "adapter_model", ""); len(found) > 0 {
		return fmt.Errorf("%s: is an adapter, not a whole model; merge it into its base model first",
			displayPath(label, found[0]))
	}
	pickles := slices.Concat(matching(names, "pytorch_model", ".bin"), matching(names, "", ".pth"),
		matching(names, "", ".pt"))
	if len(pickles) > 0 {
		return fmt.Errorf("%s: is a PyTorch pickle, which moeval does not read; "+
			"save the model as safetensors with save_pretrained", displayPath(label, pickles[0]))
	}
	return fmt.Errorf(
		"%s: holds no .safetensors file; name the folder with the model's weights, or finish downloading them", label)
}
