package main

func formats() {
	decode("decodeF16", halfToSingle)
	decode("decodeBF16", brainToSingle)
	expand()
	unpackQ8_0()
	unpackQ4_0()
	unpackIQ4NL()
	unpackIQ4XS()
	unpackNibblePlanes("Q4K", false)
	unpackNibblePlanes("Q5K", true)
	unpackQ6K()
	levelUnpackers()
	measurers()
}

func decode(name string, widen widening) {
	function(name, "(destination []float32, source []byte)", "equals "+name+", for a positive multiple of 32 values.")
	destination, source := argument("destination_base"), argument("source_base")
	countDown("loop", argument("destination_len"), 32, func() {
		store(destination, 0, widen.of(loaded(source, 0, 4)...)...)
		advance(2*32, source)
		advance(4*32, destination)
	})
	emit("RET")
}

// scaleWords turns 32-bit integers into float32, times the first lane of scale.
func scaleWords(words []vector, scale vector) []vector {
	for _, register := range words {
		scvtf(register, register)
		fmulLane(register, register, scale, 0)
	}
	return words
}

// scaleBytes returns 16 signed bytes as float32, times the first lane of scale.
func scaleBytes(bytes, scale vector) []vector {
	return scaleWords(int16To32.of(int8To16.of(bytes)...), scale)
}

func expand() {
	function("expand", "(destination []float32, codes []int8, scales, minimums []float32, group int)", "equals expand.")
	destination := argument("destination_base")
	codes := argument("codes_base")
	scales := argument("scales_base")
	group := argument("group")
	minimums, groups := argument("minimums_base"), argument("scales_len")
	loop := func(name string, hasMinimum bool) {
		countDown(name, groups, 1, func() {
			left, scale, minimum := newScalar(), newVector(), newVector()
			emit("FMOVS.P 4(%s), F%d", scales, scale)
			if hasMinimum {
				emit("VLD1R.P 4(%s), [V%d.S4]", minimums, minimum)
			}
			emit("MOVD %s, %s", group, left)
			countDown(name+"Codes", left, 16, func() {
				weights := scaleBytes(loaded(codes, 0, 1)[0], scale)
				if hasMinimum {
					for _, weight := range weights {
						fsub(weight, weight, minimum) // not fused with the product, as in ggml
					}
				}
				store(destination, 0, weights...)
				advance(16, codes)
				advance(4*16, destination)
			})
		})
		emit("RET")
	}
	emit("CBNZ %s, shifted", argument("minimums_len"))
	loop("plain", false)
	loop("shifted", true)
}
