package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/gate"
)

// checkGates refuses, as wrong usage, a condition whose key is no number of one of some documents or outlines.
func checkGates(gates []gate.Gate, documents []any) error {
	for _, document := range documents {
		for _, condition := range gates {
			if _, err := condition.Evaluate(document); err != nil {
				return usageError{err}
			}
		}
	}
	return nil
}

// gated is a document to test, and the name that a message gives it, if any.
type gated struct {
	name     string
	document any
}

func applyGates(gates []gate.Gate, subjects ...gated) error {
	var failures []string
	for _, subject := range subjects {
		for _, condition := range gates {
			switch reason, err := condition.Evaluate(subject.document); {
			case err != nil:
				return err
			case reason != "" && subject.name != "":
				failures = append(failures, subject.name+": "+reason)
			case reason != "":
				failures = append(failures, reason)
			}
		}
	}
	if failures != nil {
		return failure{errors.New(strings.Join(slices.Compact(failures), "\n")), statusGate}
	}
	return nil
}
