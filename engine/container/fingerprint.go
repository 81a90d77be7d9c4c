package container

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
)

// Saved runs hold fingerprints, so changing how tensors are sampled makes every model look new.
const (
	sampleBytes     = 64 << 20 // shared out among the tensors
	sampleReads     = 8192     // likewise
	leastPerTensor  = 256      // bytes
	mostPerTensor   = 1 << 20  // bytes
	mostReadsOfEach = 32
)

// sampleReaders is how many reads are in flight. They wait for a disk or a server, not for a core.
const sampleReaders = 16

// Fingerprint returns a SHA-256, in hexadecimal, of the tensors' names, types and shapes and of a bounded
// sample of each one's bytes. It does not depend on paths, on sharding or on Metadata.
//
// It tells at once, even over a network, that two models differ. Only Digest tells that they are the same: a large
// tensor may change between the samples.
func (s *Set) Fingerprint() (string, error) {
	tensors := slices.SortedFunc(maps.Values(s.Tensors), byName)
	reads := min(max(sampleReads/max(len(tensors), 1), 1), mostReadsOfEach)
	digests := make([][sha256.Size]byte, len(tensors))
	err := readEach(len(tensors), sampleReaders, s.allowance(), func(index int, sample []byte) (err error) {
		digests[index], err = tensors[index].digest(sample, reads)
		return err
	})
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for i, tensor := range tensors {
		fmt.Fprintf(hash, "%q %s %v %x\n", tensor.Name, tensor.Type, tensor.Shape, digests[i])
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// digest hashes the whole tensor if it fits in sample, and otherwise evenly spaced pieces that together
// fit: the middle for one read, and from the first byte to the last for several.
func (t *Tensor) digest(sample []byte, reads int) (digest [sha256.Size]byte, err error) {
	piece := int64(len(sample) / reads)
	if t.Bytes <= int64(len(sample)) {
		piece, reads = t.Bytes, 1
	}
	for i := range int64(reads) {
		offset := (t.Bytes - piece) / 2
		if reads > 1 {
			offset = (t.Bytes - piece) * i / int64(reads-1)
		}
		if _, err := t.File.ReadAt(sample[i*piece:(i+1)*piece], t.Offset+offset); err != nil {
			return digest, err
		}
	}
	return sha256.Sum256(sample[:int64(reads)*piece]), nil
}

func (s *Set) allowance() int {
	return min(max(sampleBytes/max(len(s.Tensors), 1), leastPerTensor), mostPerTensor)
}

// Sampled reports whether Fingerprint leaves any byte out.
func (s *Set) Sampled() bool {
	for _, tensor := range s.Tensors {
		if tensor.Bytes > int64(s.allowance()) {
			return true
		}
	}
	return false
}
