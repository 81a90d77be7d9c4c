package formats

import (
	"encoding/binary"
	"unsafe"
)

// The portable decoders work on eight codes at once, one in each byte (lane) of a uint64.
const (
	eachLane   = 0x0101010101010101
	lowPairs   = 0x03 * eachLane
	lowNibbles = 0x0f * eachLane
	signBits   = 0x80 * eachLane
)

func load16(data []byte) uint16 { return binary.LittleEndian.Uint16(data) }
func load32(data []byte) uint32 { return binary.LittleEndian.Uint32(data) }
func load64(data []byte) uint64 { return binary.LittleEndian.Uint64(data) }

func store16(data []byte, value uint16) { binary.LittleEndian.PutUint16(data, value) }
func store32(data []byte, value uint32) { binary.LittleEndian.PutUint32(data, value) }
func store64(data []byte, value uint64) { binary.LittleEndian.PutUint64(data, value) }

func asBytes(codes []int8) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(codes))), len(codes))
}

// subtract takes offset from each lane (both below 128), giving signed bytes. Working around 128
// keeps a borrow from crossing lanes.
func subtract(lanes, offset uint64) uint64 { return (lanes + (0x80-offset)*eachLane) ^ signBits }

// spread[b] has bit j of b in lane j.
var spread = func() (table [256]uint64) {
	for value := range table {
		for lane := range 8 {
			table[value] |= uint64(value>>lane&1) << (8 * lane)
		}
	}
	return table
}()

// negate flips the sign of lane j where bit j of signs is set. No lane may be zero.
func negate(lanes uint64, signs byte) uint64 {
	chosen := spread[signs]
	return (lanes ^ chosen*0xff) + chosen
}

// repeat gives every group the same scale.
func repeat(scales []float32, scale float32) {
	for i := range scales {
		scales[i] = scale
	}
}
