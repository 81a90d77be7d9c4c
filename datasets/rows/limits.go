package rows

import "fmt"

// The limits of docs/reference/limits.md. Tests lower those that are variables.
var (
	// maxBytes bounds a file that is read whole, as stored and as inflated.
	maxBytes int64 = 2 << 30
	// maxRowBytes bounds the text in one row of such a file.
	maxRowBytes = 256 << 20
	// A streamed file is not held, and neither are the long cells of its rows.
	maxStreamBytes      int64 = 16 << 30
	maxStreamedRowBytes       = 1 << 30
	// Rows and values cost far more in memory than the few bytes that they take in a file.
	maxRows   = 10_000_000
	maxValues = 50_000_000
)

// maxDepth bounds the nesting of lists and objects.
const maxDepth = 100

var errTooDeep = fmt.Errorf("it nests lists or objects more than %d deep; flatten it", maxDepth)

// CheckSize refuses content that is to be read whole, such as an archive by the size that it declares.
func CheckSize(unpacked uint64) error {
	if unpacked > uint64(maxBytes) {
		return tooLarge(maxBytes)
	}
	return nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it holds more than %d MiB of data; give a part of it", limit>>20)
}

func checkCounts(rows, values int) error {
	switch {
	case rows > maxRows:
		return fmt.Errorf("it has more than %d rows; give a part of it", maxRows)
	case values > maxValues:
		return fmt.Errorf("it has more than %d values; give a part of it, or fewer columns", maxValues)
	}
	return nil
}

func rowTooLarge(limit int) error {
	return fmt.Errorf("the row holds more than %d MiB; split or remove it", limit>>20)
}

// extent is the bytes of text in a value, and the number of values inside it.
type extent struct {
	bytes  int64
	values int
}

func extentOf(value any) (whole extent) {
	add := func(inner any) {
		own := extentOf(inner)
		whole = extent{whole.bytes + own.bytes, whole.values + 1 + own.values}
	}
	switch value := value.(type) {
	case string:
		whole.bytes = int64(len(value))
	case []any:
		for _, inner := range value {
			add(inner)
		}
	case map[string]any:
		for _, inner := range value {
			add(inner)
		}
	}
	return whole
}
