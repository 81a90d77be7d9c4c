package text

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// NewSegmenter reads jieba's dictionary and tables. read gives the text, as UTF-8, of paths within the folder
// `jieba` of its source package. The tables are Python files that hold one literal each; they are parsed, never run.
func NewSegmenter(read func(path string) ([]byte, error)) (*Segmenter, error) {
	s := &Segmenter{}
	for place := range places {
		s.start[place], s.emission[place] = impossible, map[rune]float64{}
		s.transition[place] = [places]float64{impossible, impossible, impossible, impossible}
	}
	for _, file := range []struct {
		path  string
		parse func(string) error
	}{
		{"dict.txt", s.parseDictionary},
		{"finalseg/prob_start.py", s.parseStart},
		{"finalseg/prob_trans.py", s.parseTransitions},
		{"finalseg/prob_emit.py", s.parseEmissions},
	} {
		content, err := read(file.path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s is missing", file.path)
		}
		if err == nil {
			err = file.parse(string(content))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.path, err)
		}
	}
	return s, nil
}

func (s *Segmenter) parseDictionary(content string) error {
	counts, total, number := make(map[string]uint32, strings.Count(content, "\n")), int64(0), 0
	for line := range strings.Lines(content) {
		number++
		line = strings.Trim(line, " \t\r\n")
		if line == "" {
			continue
		}
		word, rest, _ := strings.Cut(line, " ")
		digits, _, _ := strings.Cut(rest, " ")
		count, err := strconv.ParseUint(digits, 10, 32)
		if err != nil || !utf8.ValidString(word) {
			return fmt.Errorf("line %d is not a word and its count", number)
		}
		counts[word], total = uint32(count), total+int64(count)
	}
	if total == 0 {
		return errors.New("it has no words")
	}
	s.words, s.unknown = make(map[string]float64, 3*len(counts)/2), -logarithm(total)
	byCount := map[uint32]float64{0: math.Inf(-1)}
	for word, count := range counts {
		if _, known := byCount[count]; !known {
			byCount[count] = logarithm(int64(count)) + s.unknown
		}
		s.words[word] = byCount[count]
		for offset := range word {
			if _, known := s.words[word[:offset]]; !known {
				s.words[word[:offset]] = math.Inf(-1)
			}
		}
	}
	return nil
}

// logarithm is the natural logarithm, correctly rounded. Two cuts that use the same words in another order
// differ only by rounding, and math.Log's last bit is neither C's nor the same on every processor.
func logarithm(number int64) float64 {
	wide := func(value float64) *big.Float { return new(big.Float).SetPrec(96).SetFloat64(value) }
	// number = mantissa × 2^exponent, and log mantissa = 2 atanh(ratio) with |ratio| ≤ 1/3.
	mantissa, exponent := math.Frexp(float64(number))
	if mantissa == 0.5 {
		mantissa, exponent = 1, exponent-1
	}
	const log2High = float64(math.Ln2)
	sum := wide(log2High)
	sum.Add(sum, wide(2.3190468138462996e-17)).Mul(sum, wide(float64(exponent)))
	ratio := wide(mantissa - 1)
	ratio.Quo(ratio, wide(mantissa+1))
	square, power, term := wide(0).Mul(ratio, ratio), wide(0).Add(ratio, ratio), wide(0)
	for odd := 1.0; odd < 56; odd += 2 {
		sum.Add(sum, term.Quo(power, wide(odd)))
		power.Mul(power, square)
	}
	result, _ := sum.Float64()
	return result
}

var (
	innerTable = regexp.MustCompile(`'([BEMS])':\s*\{([^{}]*)\}`)
	onlyTable  = regexp.MustCompile(`\{([^{}]*)\}`)
)

// parseEntries reads `'c': -1.5, '\u4e00': -2`, the inside of a dictionary from characters to numbers.
func parseEntries(content string) (map[rune]float64, error) {
	entries := map[rune]float64{}
	for entry := range strings.SplitSeq(content, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		quoted, number, _ := strings.Cut(entry, ":")
		key, keyErr := strconv.Unquote(strings.TrimPrefix(quoted, "u"))
		value, valueErr := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if keyErr != nil || valueErr != nil || utf8.RuneCountInString(key) != 1 || !(value <= 0) ||
			math.IsInf(value, 0) {
			return nil, fmt.Errorf("%.40q is not a character and its log-probability", entry)
		}
		entries[[]rune(key)[0]] = value
	}
	return entries, nil
}

// parseTables reads a dictionary that has a table for each place in a word.
func parseTables(content string) (tables [places]map[rune]float64, err error) {
	for _, match := range innerTable.FindAllStringSubmatch(content, -1) {
		tables[strings.Index(placeLetters, match[1])], err = parseEntries(match[2])
		if err != nil {
			return tables, err
		}
	}
	for place, table := range tables {
		if len(table) == 0 {
			return tables, fmt.Errorf("it has no table for the state %c", placeLetters[place])
		}
	}
	return tables, nil
}

func setByPlace(values *[places]float64, entries map[rune]float64) {
	for place, letter := range placeLetters {
		if value, found := entries[letter]; found {
			values[place] = value
		}
	}
}

func (s *Segmenter) parseStart(content string) error {
	match := onlyTable.FindStringSubmatch(content)
	if match == nil {
		return errors.New("it has no table")
	}
	entries, err := parseEntries(match[1])
	setByPlace(&s.start, entries)
	return err
}

func (s *Segmenter) parseTransitions(content string) error {
	tables, err := parseTables(content)
	for place, table := range tables {
		setByPlace(&s.transition[place], table)
	}
	return err
}

func (s *Segmenter) parseEmissions(content string) (err error) {
	s.emission, err = parseTables(content)
	return err
}
