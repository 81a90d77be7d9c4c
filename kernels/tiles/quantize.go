package tiles

import "math"

// RecordValues is the number of activations that share a scale.
const RecordValues = 32

// Record is activations rounded to 8 bits as ggml's Q8_0 rounds them, but with a float32 scale,
// which cannot overflow. A NaN or infinity among the values makes the scale non-finite.
type Record struct {
	codes [RecordValues]int8
	scale float32
	// sum is -128 times the sum of the codes; halfSums is the same for each 16.
	sum      int32
	halfSums [2]int32
	// laneSums is, for each 16, -32 times the sums of the even and of the odd pairs of codes. Only x86-64 needs it.
	laneSums [2][2]int16
}

// RecordBytes is the size of a Record.
const RecordBytes = 56

// Quantize rounds len(records) × RecordValues values.
func Quantize(records []Record, values []float32) {
	values = values[:len(records)*RecordValues]
	if len(records) > 0 && !quantizeWide(records, values) {
		quantize(records, values)
	}
}

func quantize(records []Record, values []float32) {
	for index := range records {
		record, block := &records[index], values[index*RecordValues:][:RecordValues]
		var bits uint32
		for _, value := range block {
			bits = max(bits, math.Float32bits(value)&0x7fffffff)
		}
		largest := math.Float32frombits(bits)
		*record = Record{scale: largest / 127}
		inverse := 127 / max(largest, 1e-30)
		for position, value := range block {
			code := int8(math.RoundToEven(float64(value * inverse)))
			record.codes[position] = code
			record.halfSums[position/16] -= 128 * int32(code)
			record.laneSums[position/16][position/2%2] -= 32 * int16(code)
		}
		record.sum = record.halfSums[0] + record.halfSums[1]
	}
}
