package mix

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// Options are what a search takes beyond the settings of every evaluation.
type Options struct {
	// Sizes has a budget for each mix. With an ExpertsSize, they are for all but the routed experts.
	Sizes       []Size
	ExpertsSize *Size
	// Types, unless it is nil, names those that may be chosen.
	Types []string
	Pins  []Pin
	// From names GGUF models whose tensors may be taken.
	From []string

	// Sensitivities, unless it is empty, is the folder of an earlier run, which takes the place of a calibration.
	Sensitivities string
	// ProbeTokens is about how many of the calibration's tokens each tensor is tried on.
	ProbeTokens int

	NoMeasure bool   // the mixes are only chosen
	Write     string // the folder for their files, if any
}

// DefaultProbeTokens give each expert of the widest mixtures a hundred tokens or more.
const DefaultProbeTokens = 8192

// DefaultTypes are those that moeval has a quantiser for, and that every build of llama.cpp runs.
var DefaultTypes = []string{
	"Q2_K", "Q3_K", "IQ4_XS", "IQ4_NL", "Q4_0", "Q4_K", "Q4_1", "Q5_0", "Q5_K", "Q5_1", "Q6_K", "Q8_0",
}

// Size is a budget: a file's bytes, or its tensors' bits for a weight.
type Size struct {
	// Text is as it was given, with its unit in the usual case and without spaces.
	Text  string
	Bytes int64
	Bits  *big.Rat // nil for Bytes
}

var sizePattern = regexp.MustCompile(`(?i)^\s*(\d{1,18}(?:\.\d{1,18})?|\.\d{1,18})\s*(?:(bpw)|([kmgt])(i?)b?|b?)\s*$`)

// ParseSize reads such as 14GB, 13GiB, 4.5bpw or a number of bytes. GB and G are powers of 1,000, as on the Hub.
func ParseSize(text string) (Size, error) {
	parts := sizePattern.FindStringSubmatch(text)
	if parts == nil {
		return Size{}, fmt.Errorf("%.40q is no size: write it like 14GB, 13GiB, 4.5bpw or a number of bytes", text)
	}
	digits, inBits, prefix, binary := parts[1], parts[2] != "", strings.ToUpper(parts[3]), strings.ToLower(parts[4])
	number, _ := new(big.Rat).SetString(digits) // the pattern admits only numbers
	if inBits {
		const mostBits = 32
		if number.Cmp(big.NewRat(mostBits, 1)) > 0 {
			return Size{}, fmt.Errorf("%q is more than any type takes: give at most %dbpw", text, mostBits)
		}
		return Size{Text: digits + "bpw", Bits: number}, nil
	}
	if prefix == "" && !number.IsInt() {
		return Size{}, fmt.Errorf("%q needs a unit: write it like %sGB or %[2]sbpw", text, digits)
	}
	base := int64(1000)
	if binary != "" {
		base = 1024
	}
	for range strings.Index(" KMGT", prefix) {
		number.Mul(number, big.NewRat(base, 1))
	}
	const mostBytes = 1 << 50
	if number.Cmp(big.NewRat(mostBytes, 1)) > 0 {
		return Size{}, fmt.Errorf("%q is larger than any model", text)
	}
	return Size{Text: digits + prefix + binary + "B", Bytes: floor(number)}, nil
}

func floor(number *big.Rat) int64 { return new(big.Int).Quo(number.Num(), number.Denom()).Int64() }

// Pin fixes the type of the tensors in whose names a pattern is found.
type Pin struct {
	Text    string // as it was given
	Pattern *regexp.Regexp
	Type    string // in capitals
}

// ParsePin reads REGEX=TYPE.
func ParsePin(text string) (Pin, error) {
	pattern, name, _ := strings.Cut(text, "=")
	if pattern == "" || strings.TrimSpace(name) == "" {
		return Pin{}, fmt.Errorf("%.60q is no REGEX=TYPE, such as token_embd=q8_0", text)
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return Pin{}, fmt.Errorf("the pattern %#.200q cannot be used: %w", pattern, err)
	}
	return Pin{text, regexp.MustCompile("(?i)" + pattern), typeName(name)}, nil
}

func typeName(text string) string { return strings.ToUpper(strings.TrimSpace(text)) }

// Check refuses what is wrong whatever the model.
func (o Options) Check() error {
	for index, size := range o.Sizes {
		if slices.ContainsFunc(o.Sizes[:index], func(other Size) bool { return other.Text == size.Text }) {
			return fmt.Errorf("--size %s is given twice", size.Text)
		}
	}
	switch {
	case len(o.Sizes) == 0:
		return errors.New("give the file's budget as --size, such as 14GB or 4.5bpw")
	case o.ProbeTokens < 1:
		return errors.New("--probe-tokens must be at least 1")
	}
	return nil
}

// label tells a size's mix from the others of any run.
func (o Options) label(size Size) string {
	if o.ExpertsSize == nil {
		return size.Text
	}
	return size.Text + "-experts-" + o.ExpertsSize.Text
}
