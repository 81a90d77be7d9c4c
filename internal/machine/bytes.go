package machine

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
)

// unitLetters are in order of size: the letter at i stands for 1024^(i+1).
const unitLetters = "KMGTPE"

var sizePattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(?:([` + unitLetters + `])I?)?B?$`)

// ParseBytes reads a size such as "8G", "512MiB", "1.5g" or "4096". Every unit is a power of 1024, however
// it is spelt. A fraction of a byte is dropped.
func ParseBytes(text string) (int64, error) {
	parts := sizePattern.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size; write it like 8G, 1.5G or 512M", text)
	}
	size, ok := new(big.Rat).SetString(parts[1])
	if !ok {
		return 0, fmt.Errorf("%.40q has too many digits; write it like 8G, 1.5G or 512M", text)
	}
	shift := 0
	if parts[2] != "" {
		shift = 10 * (strings.Index(unitLetters, parts[2]) + 1)
	}
	bytes := new(big.Int).Lsh(size.Num(), uint(shift))
	bytes.Quo(bytes, size.Denom())
	if !bytes.IsInt64() {
		return 0, fmt.Errorf("%q is too large a size; the limit is just under 8 EiB", text)
	}
	return bytes.Int64(), nil
}

// FormatBytes writes a size for people, in powers of 1024: "512 B", "1.5 GiB", "8 GiB", "269 MiB".
func FormatBytes(bytes int64) string {
	size, unit := float64(bytes), "B"
	for _, letter := range unitLetters {
		if math.Abs(size) < 1023.5 {
			break
		}
		size, unit = size/1024, string(letter)+"iB"
	}
	if math.Abs(size) >= 100 {
		return fmt.Sprintf("%.0f %s", size, unit)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + " " + unit
}
