package formats

import (
	"math"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Bit patterns of float32 and of IEEE half precision.
const (
	magnitudeMask = 0x7fffffff
	infinityBits  = 0x7f800000
	halfInfinity  = 0x7c00
	halfNaN       = 0x7e00
)

// halves holds the value of every half-precision pattern whose sign is clear.
var halves = func() (table [1 << 15]float32) {
	for half := range uint32(len(table)) {
		switch {
		case half < 0x400:
			table[half] = float32(half) * 0x1p-24
		case half < halfInfinity:
			table[half] = math.Float32frombits(half<<13 + (127-15)<<23)
		case half == halfInfinity:
			table[half] = math.Float32frombits(infinityBits)
		default: // A NaN keeps its payload and becomes quiet, as in hardware.
			table[half] = math.Float32frombits((half|halfNaN)<<13 | infinityBits)
		}
	}
	return table
}()

func fromHalf(half uint16) float32 {
	return math.Float32frombits(math.Float32bits(halves[half&0x7fff]) | uint32(half&0x8000)<<16)
}

func loadHalf(data []byte) float32 { return fromHalf(load16(data)) }

// toHalf rounds to the nearest half, ties to even.
func toHalf(value float32) uint16 {
	bits := math.Float32bits(value)
	sign, magnitude := uint16(bits>>16)&0x8000, bits&magnitudeMask
	switch {
	case magnitude > infinityBits:
		return sign | halfNaN
	case magnitude >= (127+16)<<23:
		return sign | halfInfinity
	case magnitude < (127-14)<<23:
		// Next to 0.5 a float32 steps by 2^-24, as a subnormal half does, so the sum does the rounding.
		return sign | uint16(math.Float32bits(math.Float32frombits(magnitude)+0.5))
	}
	return sign | uint16((magnitude-(127-15)<<23+0xfff+magnitude>>13&1)>>13)
}

func floatBytes(values []float32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))
}

func decodeF32(destination []float32, source []byte) {
	if !cpu.IsBigEndian {
		copy(floatBytes(destination), source)
		return
	}
	for i := range destination {
		destination[i] = math.Float32frombits(load32(source[4*i:]))
	}
}

func decodeF16(destination []float32, source []byte) {
	for i := range destination {
		destination[i] = loadHalf(source[2*i : 2*i+2])
	}
}

func decodeBF16(destination []float32, source []byte) {
	for ; len(destination) >= 4 && len(source) >= 8; destination, source = destination[4:], source[8:] {
		low, high := load32(source), load32(source[4:])
		destination[0] = math.Float32frombits(low << 16)
		destination[1] = math.Float32frombits(low &^ 0xffff)
		destination[2] = math.Float32frombits(high << 16)
		destination[3] = math.Float32frombits(high &^ 0xffff)
	}
	for i := range destination {
		destination[i] = math.Float32frombits(uint32(load16(source[2*i:])) << 16)
	}
}

func encodeF32(destination []byte, source []float32) {
	if !cpu.IsBigEndian {
		copy(destination[:4*len(source)], floatBytes(source))
		return
	}
	for i, value := range source {
		store32(destination[4*i:], math.Float32bits(value))
	}
}

func encodeF16(destination []byte, source []float32) {
	for i, value := range source {
		store16(destination[2*i:], toHalf(value))
	}
}

func encodeBF16(destination []byte, source []float32) {
	for i, value := range source {
		bits := math.Float32bits(value)
		if bits&magnitudeMask > infinityBits {
			bits |= 1 << 22 // Dropping the low half could otherwise turn a NaN into an infinity.
		} else {
			bits += 0x7fff + bits>>16&1
		}
		store16(destination[2*i:], uint16(bits>>16))
	}
}
