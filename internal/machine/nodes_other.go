//go:build !linux

package machine

import "errors"

// Nodes knows of none on this system.
func Nodes() []Node { return nil }

// StayOn is for Linux alone.
func StayOn(Node) error { return errors.ErrUnsupported }

// Interleave is for Linux alone.
func Interleave([]byte, []Node) error { return errors.ErrUnsupported }
