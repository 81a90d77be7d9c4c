package tokenizer

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// Fingerprint returns the SHA-256, in hex, of what every real id means. It is the same for a model's folder and
// for its GGUF file, and does not cover the rules that split and merge text.
func (t *Tokenizer) Fingerprint() string {
	var listing []byte
	for id := range int32(t.Size()) {
		meaning := t.vocabulary.meaning(id)
		listing = append(binary.AppendUvarint(listing, uint64(len(meaning))), meaning...)
	}
	digest := sha256.Sum256(listing)
	return hex.EncodeToString(digest[:])
}

// Compare checks that ids mean the same bytes to both models, and returns how many ids they share.
// One of them may have more at the end, if those are added tokens or few; ids from shared up mean nothing to the other.
func Compare(ref, coder *Tokenizer) (shared int, warnings []string, err error) {
	const advice = "compare a model with the one that it was made from"
	shared = min(ref.Size(), coder.Size())
	a, b := ref.vocabulary, coder.vocabulary
	for id := range int32(shared) {
		if a.pieces[id] != b.pieces[id] && a.meaning(id) != b.meaning(id) {
			return 0, nil, fmt.Errorf("the tokenizers differ: id %d is %s in the ref and %s in the coder; %s",
				id, a.describe(id), b.describe(id), advice)
		}
	}
	if ref.Size() != coder.Size() {
		longer, name := a, "ref"
		if coder.Size() > shared {
			longer, name = b, "coder"
		}
		first := int32(shared)
		if longer.ordinaryFrom(first) > max(16, shared/100) {
			return 0, nil, fmt.Errorf("the tokenizers differ: "+
				"the ref has %d tokens and the coder %d, and id %d is %s in the ref and %s in the coder; %s",
				ref.Size(), coder.Size(), first, a.describe(first), b.describe(first), advice)
		}
		warnings = append(warnings, fmt.Sprintf(
			"the %s's tokenizer has %d more at the end, from id %d (%s); only the %d shared tokens are compared",
			name, len(longer.pieces)-shared, first, longer.describe(first), shared))
	}
	if refStart, coderStart := ref.describeStart(), coder.describeStart(); refStart != coderStart {
		warnings = append(warnings, fmt.Sprintf(
			"the ref's tokenizer adds %s and the coder's adds %s; both models get the ref's ids", refStart, coderStart))
	}
	return shared, warnings, nil
}

func (t *Tokenizer) describeStart() string {
	if !t.addBOS {
		return "no BOS"
	}
	return fmt.Sprintf("BOS (id %d)", t.bos)
}

func (v *vocabulary) describe(id int32) string {
	if piece := v.piece(id); piece != "" {
		return fmt.Sprintf("%q", piece)
	}
	return "unused"
}

// ordinaryFrom counts the tokens from an id up that are neither added nor padding.
func (v *vocabulary) ordinaryFrom(first int32) int {
	count := 0
	for id := first; int(id) < len(v.pieces); id++ {
		if v.pieces[id] != "" && !v.isAdded[id] {
			count++
		}
	}
	return count
}
