package formats

// The types that are encoded by a search. The efforts were chosen on real tensors, to leave less error than ggml both
// by the imatrix alone and by ggml's own weighting, which also favours large weights.

// quantisers are a type's searches without an imatrix and with one. Either may be nil.
type quantisers struct{ plain, weighted *quantiser }

func (g grid) searched(plain, weighted effort) quantisers {
	return quantisers{&quantiser{g, plain}, &quantiser{g, weighted}}
}

func (g grid) searchedIfWeighted(weighted effort) quantisers {
	return quantisers{weighted: &quantiser{g, weighted}}
}

var (
	flat  = emphasis{floor: 64, root: true}
	mild  = emphasis{floor: 2, root: true}
	firm  = emphasis{floor: 0.1, root: true}
	steep = emphasis{floor: 0.5}
)

var (
	forQ4_0 = grid{lowest: -8, highest: 7, pack: packQ4_0}.searchedIfWeighted(
		effort{emphasis: mild, below: span{-1, 1, 13}, above: span{-0.6, 0.6, 5}, refinements: 1})
	forQ5_0 = grid{lowest: -16, highest: 15, pack: packQ5_0}.searchedIfWeighted(
		effort{emphasis: mild, below: span{-1.8, 1, 15}, above: span{-0.6, 0.4, 5}, refinements: 1})
	forQ4_1 = grid{highest: 15, minimum: signedMinimum, pack: packQ4_1}.searched(
		effort{emphasis: flat, below: span{-0.3, 0.3, 2}, above: span{-0.3, 0.3, 2}, refinements: 1},
		effort{emphasis: mild, below: span{-0.6, 0.6, 5}, above: span{-0.6, 0.6, 5}, refinements: 2, reach: 1})
	forQ5_1 = grid{highest: 31, minimum: signedMinimum, pack: packQ5_1}.searched(
		effort{emphasis: flat, below: span{-0.3, 0.3, 2}, above: span{-0.3, 0.3, 2}, refinements: 1},
		effort{emphasis: mild, below: span{-0.7, 0.5, 5}, above: span{-0.7, 0.5, 5}, refinements: 2, reach: 1})

	forIQ4NL = grid{lowest: -127, highest: 113, iq4: true, pack: packQ4_0}.searched(
		effort{emphasis: steep, below: span{-24, 16, 9}, above: span{-16, 16, 7}, refinements: 1},
		effort{emphasis: mild, below: span{-24, 16, 9}, above: span{-16, 16, 7}, refinements: 1})
	forIQ4XS = grid{
		lowest: -127, highest: 113, iq4: true, leastMultiple: -32, greatestMultiple: 31, pack: packIQ4XS,
	}.searched(
		effort{emphasis: steep, below: span{-24, 16, 9}, above: span{-16, 16, 7}, refinements: 1, reach: 1},
		effort{
			emphasis: mild, below: span{-24, 16, 9}, above: span{-16, 16, 7}, refinements: 1, anchorings: 1, reach: 1,
		})

	forQ2K = grid{highest: 3, minimum: unsignedMinimum, greatestMultiple: 15, pack: packQ2K}.searched(
		effort{emphasis: firm, below: span{-0.2, 0.5, 3}, above: span{-0.2, 0.5, 3}, refinements: 1, reach: 1},
		effort{
			emphasis: mild, below: span{-0.3, 0.7, 4}, above: span{-0.3, 0.7, 4},
			refinements: 2, anchorings: 3, reach: 1,
		})
	forQ3K = grid{lowest: -4, highest: 3, leastMultiple: -32, greatestMultiple: 31, pack: packQ3K}.searched(
		effort{emphasis: steep, below: span{-0.8, 0.6, 6}, above: span{-0.2, 0.4, 2}, refinements: 1, reach: 1},
		effort{
			emphasis: mild, below: span{-1, 1, 9}, above: span{-0.4, 0.6, 4}, refinements: 1, anchorings: 3, reach: 1,
		})
	forQ4K = grid{highest: 15, minimum: unsignedMinimum, greatestMultiple: 63, pack: packQ4K}.searched(
		effort{emphasis: mild, below: span{-0.4, 0.4, 3}, above: span{-0.4, 0.4, 3}, refinements: 1, reach: 1},
		effort{
			emphasis: mild, below: span{-0.5, 0.6, 4}, above: span{-0.5, 0.6, 4},
			refinements: 2, anchorings: 3, reach: 1,
		})
	forQ5K = grid{highest: 31, minimum: unsignedMinimum, greatestMultiple: 63, pack: packQ5K}.searched(
		effort{emphasis: mild, below: span{-0.5, 0.3, 3}, above: span{-0.5, 0.3, 3}, refinements: 1, reach: 1},
		effort{
			emphasis: mild, below: span{-0.6, 0.5, 4}, above: span{-0.6, 0.5, 4},
			refinements: 2, anchorings: 3, reach: 1,
		})
	forQ6K = grid{lowest: -32, highest: 31, leastMultiple: -128, greatestMultiple: 127, pack: packQ6K}.searched(
		effort{emphasis: steep, below: span{-2.5, 0.5, 11}, refinements: 1, reach: 1},
		effort{emphasis: flat, below: span{-3, 1, 17}, refinements: 1, anchorings: 3, reach: 1})
)
