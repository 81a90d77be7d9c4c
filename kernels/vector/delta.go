package vector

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
	if !deltaStepWide(state[:rows*DeltaWidth], decays, keys[:rows], queries[:rows], probes[:rows], lanes) {
		deltaStep(state, decays, keys, queries, probes, lanes)
	}
}

func deltaStep(state, decays, keys, queries, probes []float32, lanes *DeltaLanes) {
	lanes.Output, lanes.Recalled = [DeltaWidth]float32{}, [DeltaWidth]float32{}
	for index, decay := range decays {
		row := (*[DeltaWidth]float32)(state[index*DeltaWidth:])
		key := keys[index]
		query := queries[index]
		probe := probes[index]
		for lane := range row {
			row[lane] = decay*row[lane] + key*lanes.Correction[lane]
			lanes.Output[lane] += query * row[lane]
			lanes.Recalled[lane] += probe * row[lane]
		}
	}
}
