package main

// transpose writes the routine that turns 16 rows of 32-bit words into a strip, four columns at a time.
func transpose() {
	function("transpose", "(strip, rows *uint32, rowBytes, columns int)",
		"equals transpose with no flip, for a positive multiple of four columns.")
	strip, source, stride := argument("strip"), argument("rows"), argument("rowBytes")
	countDown("block", argument("columns"), 4, func() {
		row, rows, pairs := newScalar(), newVectors(16), newVectors(4)
		emit("MOVD %s, %s", source, row)
		for _, register := range rows {
			emit("VLD1.P (%s)(%s), [V%d.S4]", row, stride, register)
		}
		// Each four registers are transposed in place.
		for first := 0; first < 16; first += 4 {
			block := rows[first:]
			for index, pair := range pairs {
				trn[index%2](pair, block[index&2], block[index&2+1])
			}
			for column := range 4 {
				trnDouble[column/2](block[column], pairs[column%2], pairs[column%2+2])
			}
		}
		for column := range 4 {
			store(strip, column*lineBytes, rows[column], rows[4+column], rows[8+column], rows[12+column])
		}
		advance(16, source)
		advance(4*lineBytes, strip)
	})
	emit("RET")
}

// quantize writes the routine that rounds activations to records.
func quantize() {
	function("quantize", "(records *Record, values *float32, count int)",
		"equals quantize, for a positive multiple of 32 values.")
	useConstants()
	records, values := argument("records"), argument("values")
	limit, tiny := eachSingle(127).load(), eachSingle(1e-30).load()
	countDown("record", argument("count"), 32, func() {
		parts, magnitudes, scale, inverse := loaded(values, 0, 8), newVectors(8), newVector(), newVector()
		for index, part := range parts {
			fabs(magnitudes[index], part)
		}
		// Compared as integers, so that a NaN wins and reaches the scale.
		largest := fold(magnitudes, umax)
		umaxv(largest, largest)
		emit("FDIVS F%d, F%d, F%d", limit, largest, scale)
		emit("FMOVS F%d, Record_scale(%s)", scale, records)
		fmax(largest, largest, tiny)
		emit("FDIVS F%d, F%d, F%d", largest, limit, inverse)
		for _, part := range parts {
			fmulLane(part, part, inverse, 0)
			fcvtns(part, part)
		}

		codes, sums := newVectors(2), []scalar{newScalar(), newScalar()}
		for half, sum := range sums {
			words := parts[4*half:][:4]
			uzp1Half(codes[0], words[0], words[1])
			uzp1Half(codes[1], words[2], words[3])
			uzp1Bytes(codes[0], codes[0], codes[1])
			emit("FMOVQ F%d, (Record_codes+%d)(%s)", codes[0], 16*half, records)
			total := fold(words, add)
			addv(total, total)
			emit("FMOVS F%d, %s", total, sum)
			emit("NEGW %s<<7, %[1]s", sum)
			emit("MOVW %s, (Record_halfSums+%d)(%s)", sum, 4*half, records)
		}
		emit("ADDW %s, %s", sums[1], sums[0])
		emit("MOVW %s, Record_sum(%s)", sums[0], records)
		advance(4*32, values)
		advance("Record__size", records)
	})
	emit("RET")
}
