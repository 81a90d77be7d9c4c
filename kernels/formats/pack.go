package formats

// Each of these fills a cleared block. The unpackers document the layouts.

// joinPlanes fills packed with planes of width bits, one for each len(packed) codes, from bit `from` of the codes on.
func joinPlanes(packed, codes []byte, from, width uint) {
	mask := (uint64(1)<<width - 1) * eachLane
	for j := 0; j < len(packed); j += 8 {
		var joined uint64
		for at, shift := j, uint(0); at < len(codes); at, shift = at+len(packed), shift+width {
			joined |= load64(codes[at:]) >> from & mask << shift
		}
		store64(packed[j:], joined)
	}
}

// joinRuns is joinPlanes for each run of packed, which takes as many codes as fill it.
func joinRuns(packed, codes []byte, run int, from, width uint) {
	count := run * 8 / int(width)
	for ; len(packed) > 0; packed, codes = packed[run:], codes[count:] {
		joinPlanes(packed[:run], codes[:count], from, width)
	}
}

func fifthBits(codes []byte) (bits uint32) {
	for j, code := range codes[:32] {
		bits |= uint32(code>>4) << j
	}
	return bits
}

// packQ4_0 serves IQ4_NL too.
func packQ4_0(block []byte, r *rounded) {
	store16(block, r.scale)
	joinPlanes(block[2:18], r.codes[:32], 0, 4)
}

func packQ4_1(block []byte, r *rounded) {
	store16(block, r.scale)
	store16(block[2:], r.minimum^0x8000)
	joinPlanes(block[4:20], r.codes[:32], 0, 4)
}

func packQ5_0(block []byte, r *rounded) {
	store16(block, r.scale)
	store32(block[2:], fifthBits(r.codes[:]))
	joinPlanes(block[6:22], r.codes[:32], 0, 4)
}

func packQ5_1(block []byte, r *rounded) {
	store16(block, r.scale)
	store16(block[2:], r.minimum^0x8000)
	store32(block[4:], fifthBits(r.codes[:]))
	joinPlanes(block[8:24], r.codes[:32], 0, 4)
}

func packQ2K(block []byte, r *rounded) {
	for g := range 16 {
		block[g] = byte(r.scales[g]) | byte(r.minimums[g])<<4
	}
	joinRuns(block[16:80], r.codes[:], 32, 0, 2)
	store16(block[80:], r.scale)
	store16(block[82:], r.minimum)
}

func packQ3K(block []byte, r *rounded) {
	joinPlanes(block[:32], r.codes[:], 2, 1)
	joinRuns(block[32:96], r.codes[:], 32, 0, 2)
	for g, scale := range r.scales {
		stored := byte(scale + 32)
		block[96+g%8] |= stored & 15 << (g / 8 * 4)
		block[104+g%4] |= stored >> 4 << (g / 4 * 2)
	}
	store16(block[108:], r.scale)
}

func packSixBitScales(header []byte, r *rounded) {
	store16(header, r.scale)
	store16(header[2:], r.minimum)
	for g := range 4 {
		laterScale, laterMinimum := byte(r.scales[g+4]), byte(r.minimums[g+4])
		header[4+g] = byte(r.scales[g]) | laterScale>>4<<6
		header[8+g] = byte(r.minimums[g]) | laterMinimum>>4<<6
		header[12+g] = laterScale&15 | laterMinimum<<4
	}
}

func packQ4K(block []byte, r *rounded) {
	packSixBitScales(block, r)
	joinRuns(block[16:144], r.codes[:], 32, 0, 4)
}

func packQ5K(block []byte, r *rounded) {
	packSixBitScales(block, r)
	joinPlanes(block[16:48], r.codes[:], 4, 1)
	joinRuns(block[48:176], r.codes[:], 32, 0, 4)
}

func packQ6K(block []byte, r *rounded) {
	joinRuns(block[:128], r.codes[:], 64, 0, 4)
	joinRuns(block[128:192], r.codes[:], 32, 4, 2)
	copy(block[192:208], asBytes(r.scales[:]))
	store16(block[208:], r.scale)
}

func packIQ4XS(block []byte, r *rounded) {
	var high, low uint32
	for g, scale := range r.scales[:8] {
		stored := uint32(scale + 32)
		high |= stored >> 4 << (2 * g)
		low |= stored & 15 << (4 * g)
	}
	store16(block, r.scale)
	store16(block[2:], uint16(high))
	store32(block[4:], low)
	joinRuns(block[8:136], r.codes[:], 16, 0, 4)
}
