// Package gate evaluates conditions such as "mean_kld>0.05" on a result.
package gate

import (
	"errors"

	"github.com/moeval/moeval/results"
)

// Gate is a condition under which a run fails.
type Gate struct{}

// Parse reads KEY OPERATOR NUMBER.
func Parse(text string) (Gate, error) { return Gate{}, errors.ErrUnsupported }

// Check reports whether the key names a number in the document, which may be assemble.Outline's.
func (g Gate) Check(document results.Document) error { return errors.ErrUnsupported }

// Evaluate returns a sentence that says why the run fails, or "" if the condition does not hold.
func (g Gate) Evaluate(document results.Document) (failure string, err error) {
	return "", errors.ErrUnsupported
}
