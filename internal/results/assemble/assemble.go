package assemble

import (
	"errors"

	"github.com/moeval/moeval/results"
)

// Document computes every figure, and returns warnings about those that the data support poorly.
func Document(in Input) (results.Document, []string, error) {
	return results.Document{}, nil, errors.ErrUnsupported
}

// Outline returns a document with the keys and nulls that Document will give, and meaningless numbers, so
// that gates can be checked before the long work. It needs only Protocol, Coder, Ref, Sequences, the
// number of Problems, and each layer's MoE.
func Outline(in Input) (results.Document, error) {
	return results.Document{}, errors.ErrUnsupported
}

// CheckDomains refuses domain names whose keys would collide with other keys of the result.
func CheckDomains(names []string) error { return errors.ErrUnsupported }
