package vector

import "github.com/moeval/moeval/kernels"

// DeltaWidth is the number of a delta-rule state's value columns that are advanced together. Columns
// are independent, and this many stay in the first-level cache.
const DeltaWidth = 64

// DeltaLanes holds one value for each of those columns.
type DeltaLanes struct {
	Correction, Output, Recalled [DeltaWidth]float32
}

// DeltaStep advances a state of [len(decays), DeltaWidth] by one token, in a single pass:
//
//	state[i][j] = decays[i] × state[i][j] + keys[i] × Correction[j]
//	Output[j]   = Σ queries[i] × state[i][j]
//	Recalled[j] = Σ probes[i] × state[i][j]
//
// With the next token's keys times its decays as probes, Recalled is what its correction needs.
func DeltaStep(state, decays, keys, queries, probes []float32, lanes *DeltaLanes) {
	rows := len(decays)
	state, keys, queries, probes = state[:rows*DeltaWidth], keys[:rows], queries[:rows], probes[:rows]
	_, tier := wide(len(state))
	switch tier {
	case kernels.AVX512:
		deltaStepAVX512(&state[0], &decays[0], &keys[0], &queries[0], &probes[0], rows, &lanes.Correction[0])
	case kernels.AVX2:
		deltaStepAVX2(&state[0], &decays[0], &keys[0], &queries[0], &probes[0], rows, &lanes.Correction[0])
	case kernels.NEON:
		deltaStepNEON(&state[0], &decays[0], &keys[0], &queries[0], &probes[0], rows, &lanes.Correction[0])
	default:
		deltaStep(state, decays, keys, queries, probes, lanes)
	}
}

func deltaStep(state, decays, keys, queries, probes []float32, lanes *DeltaLanes) {
	lanes.Output, lanes.Recalled = [DeltaWidth]float32{}, [DeltaWidth]float32{}
	for index, decay := range decays {
		row := (*[DeltaWidth]float32)(state[index*DeltaWidth:])
		key, query, probe := keys[index], queries[index], probes[index]
		for lane := range row {
			row[lane] = decay*row[lane] + key*lanes.Correction[lane]
			lanes.Output[lane] += query * row[lane]
			lanes.Recalled[lane] += probe * row[lane]
		}
	}
}
