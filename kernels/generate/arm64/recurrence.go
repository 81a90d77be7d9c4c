package main

// stateRowBytes is one row of the recurrence's state: 64 values.
const stateRowBytes = 256

// deltaStep walks the rows once for each half of the columns. A half's corrections and two sums take
// 24 registers, which leaves four for a row's factors and four for its values.
func deltaStep() {
	const vectors = 8
	function("deltaStep", "(state, decays, keys, queries, probes *float32, count int, lanes *float32)",
		"equals deltaStep, for a positive count of rows.")
	columns, lanes, left := argument("state"), argument("lanes"), newScalar()
	emit("MOVD $%d, %s", stateRowBytes, left)
	countDown("columns", left, 16*vectors, func() {
		row := newScalar()
		decays := argument("decays")
		keys := argument("keys")
		queries := argument("queries")
		probes := argument("probes")
		emit("MOVD %s, %s", columns, row)
		corrections, outputs, recalled := loaded(lanes, 0, vectors), zeros(vectors), zeros(vectors)
		countDown("rows", argument("count"), 1, func() {
			decay, key, query, probe := nextSingle(decays), nextSingle(keys), nextSingle(queries), nextSingle(probes)
			values := newVectors(4)
			for first := 0; first < vectors; first += len(values) {
				load(row, 16*first, values...)
				for index, value := range values {
					fmulLane(value, value, decay, 0)
					fmlaLane(value, corrections[first+index], key, 0)
					fmlaLane(outputs[first+index], value, query, 0)
					fmlaLane(recalled[first+index], value, probe, 0)
				}
				store(row, 16*first, values...)
			}
			advance(stateRowBytes, row)
		})
		store(lanes, stateRowBytes, outputs...)
		store(lanes, 2*stateRowBytes, recalled...)
		advance(16*vectors, columns, lanes)
	})
	emit("RET")
}

// nextSingle loads a float32 into the first lane of a new register, and moves the pointer past it.
func nextSingle(pointer scalar) vector {
	register := newVector()
	emit("FMOVS.P 4(%s), F%d", pointer, register)
	return register
}
