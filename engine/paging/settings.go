// Package paging is a KV cache that stores its keys and values in packed pages, and attention that reads them.
//
// A page is the keys, or the values, of one head for Tokens consecutive positions. The positions after the last
// whole page wait in a float32 tail. Three settings are independent: the codec that packs a page, the storage policy
// that lets some pages escape to float16, and the read policy that chooses the pages which a query sees.
package paging

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/kernels/tiles"
)

// Tokens is the number of positions in a page. As keys, they are one strip of a panel.
const Tokens = tiles.StripRows

// Settings are a profile's.
type Settings struct {
	Keys, Values *Codec
	// Rotate turns keys and values by a Hadamard matrix before they are packed, as llama.cpp does for heads
	// whose size is a multiple of 64. That spreads outlying channels.
	Rotate bool
	// PackTail has attention read the tail's positions, too, through the codec. llama.cpp packs each one as it
	// arrives, and the newest positions get much of the attention.
	PackTail bool
	Storage  Storage
	Read     Read

	Selector Selector // for Learned
	Seed     uint64   // for the random policies
}

// The policies' names. Oracle and Random are both a storage policy and a read policy.
const (
	Uniform  = "uniform"
	Recent   = "recent"
	Learned  = "learned"
	All      = "all"
	Window   = "window"
	Envelope = "envelope"
	Oracle   = "oracle"
	Random   = "random"
)

// Storage says which pages escape the codec, and stay in float16.
type Storage struct {
	Policy string
	// Amount is Recent's number of tokens, Random's share of pages, or what Learned adds to the logit of escaping.
	Amount float64
}

// Read says which pages a query sees, besides the tail. Every policy but All reads those that overlap the first
// Sink and the last Recent tokens, and all but Window add the Best others.
type Read struct {
	Policy             string
	Sink, Recent, Best int
}

// Selector decides, without packing a page, whether it should escape.
type Selector interface {
	// Logit is the log-odds that the codec is unsafe for the page. It is called concurrently.
	Logit(features *Features) float64
}

// String gives the settings as Apply reads them.
func (s Settings) String() string {
	text := "keys=" + s.Keys.Name + "+values=" + s.Values.Name
	if s.Keys == s.Values {
		text = "codec=" + s.Keys.Name
	}
	if s.Rotate {
		text += "+rotate=on"
	}
	if s.PackTail {
		text += "+tail=packed"
	}
	text += "+storage=" + s.Storage.Policy
	if s.Storage.Policy != Uniform && s.Storage.Policy != Oracle {
		text += fmt.Sprintf(":%g", s.Storage.Amount)
	}
	text += "+read=" + s.Read.Policy
	if s.Read.Policy != All {
		text += fmt.Sprintf(":%d:%d", s.Read.Sink, s.Read.Recent)
	}
	if s.Read.Policy != All && s.Read.Policy != Window {
		text += fmt.Sprintf(":%d", s.Read.Best)
	}
	return text
}

// Plain returns the settings of float32 pages that are all read, which change nothing.
func Plain() Settings {
	return Settings{
		Keys: float32Codec, Values: float32Codec, Storage: Storage{Policy: Uniform}, Read: Read{Policy: All},
	}
}

// Apply changes settings by a text such as "codec=q8_0+storage=recent:128+read=envelope:256:1024:4".
func (s *Settings) Apply(text string) error {
	for part := range strings.SplitSeq(strings.ToLower(text), "+") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		if err := s.set(name, value); err != nil {
			return fmt.Errorf("%q: %w", part, err)
		}
	}
	if s.Values.byChannel {
		return fmt.Errorf("%s is for keys only: name it as keys=, and give values= another codec", s.Values.Name)
	}
	if s.PackTail && s.Keys.byChannel {
		return fmt.Errorf("%s packs only whole pages, so it needs tail=f32", s.Keys.Name)
	}
	return nil
}

func (s *Settings) set(name, value string) (err error) {
	policy, numbers, err := splitPolicy(value)
	switch {
	case name == "codec":
		s.Keys, err = codecNamed(value)
		s.Values = s.Keys
	case name == "keys":
		s.Keys, err = codecNamed(value)
	case name == "values":
		s.Values, err = codecNamed(value)
	case name == "rotate" && (value == "on" || value == "off"):
		s.Rotate = value == "on"
	case name == "tail" && (value == "packed" || value == "f32"):
		s.PackTail = value == "packed"
	case name == "storage" && err == nil:
		s.Storage, err = newStorage(policy, numbers)
	case name == "read" && err == nil:
		s.Read, err = newRead(policy, numbers)
	case err == nil:
		err = errors.New("the settings are codec=, keys=, values=, rotate=on|off, tail=f32|packed, storage= and read=")
	}
	return err
}

func splitPolicy(text string) (policy string, numbers []float64, err error) {
	parts := strings.Split(text, ":")
	for _, part := range parts[1:] {
		number, err := strconv.ParseFloat(part, 64)
		if err != nil || !(math.Abs(number) <= 1<<30) {
			return "", nil, fmt.Errorf("%q is no number of a likely size", part)
		}
		numbers = append(numbers, number)
	}
	return parts[0], numbers, nil
}

func notCount(number float64) bool { return number < 0 || number != math.Trunc(number) }

func newStorage(policy string, numbers []float64) (Storage, error) {
	switch one := len(numbers) == 1; {
	case numbers == nil && (policy == Uniform || policy == Oracle || policy == Learned):
		return Storage{Policy: policy}, nil
	case one && (policy == Learned || policy == Recent && !notCount(numbers[0]) ||
		policy == Random && numbers[0] >= 0 && numbers[0] <= 1):
		return Storage{policy, numbers[0]}, nil
	}
	return Storage{}, errors.New("the storage policies are uniform, recent:TOKENS, oracle, learned[:BIAS] and " +
		"random:SHARE, with a share from 0 to 1")
}

func newRead(policy string, numbers []float64) (Read, error) {
	wanted, known := map[string]int{All: 0, Window: 2, Envelope: 3, Random: 3, Oracle: 3}[policy]
	if !known || len(numbers) != wanted || slices.ContainsFunc(numbers, notCount) || wanted > 0 && numbers[1] < 1 {
		return Read{}, errors.New("the read policies are all, window:SINK:RECENT, and envelope, random or oracle " +
			"with :SINK:RECENT:PAGES; RECENT is at least 1")
	}
	numbers = append(numbers, 0, 0, 0)
	return Read{policy, int(numbers[0]), int(numbers[1]), int(numbers[2])}, nil
}
