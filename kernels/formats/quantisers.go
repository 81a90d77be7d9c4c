package formats

// The types that are encoded by a search. The widths of the searches were chosen on real tensors, as the narrowest
// that clearly beat ggml: tools/quantiser_errors.py measures that.

var (
	mild  = emphasis{floor: 2, root: true}
	steep = emphasis{floor: 0.5}
	flat  = emphasis{floor: 64, root: true}
)

var (
	quantiserQ4_0 = quantiser{
		lowest: -8, highest: 7, pack: packQ4_0,
		weighted: mild, below: span{-1, 1, 13}, above: span{-0.6, 0.6, 5}, refinements: 1,
	}
	quantiserQ5_0 = quantiser{
		lowest: -16, highest: 15, pack: packQ5_0,
		weighted: mild, below: span{-1.8, 1, 15}, above: span{-0.6, 0.4, 5}, refinements: 1,
	}
	quantiserQ4_1 = quantiser{
		highest: 15, minimum: signedMinimum, pack: packQ4_1,
		plain: flat, weighted: mild, below: span{-0.6, 0.6, 5}, above: span{-0.6, 0.6, 5}, refinements: 2,
	}
	quantiserQ5_1 = quantiser{
		highest: 31, minimum: signedMinimum, pack: packQ5_1,
		plain: flat, weighted: mild, below: span{-0.7, 0.5, 5}, above: span{-0.7, 0.5, 5}, refinements: 2,
	}
	quantiserIQ4NL = quantiser{
		lowest: -127, highest: 113, iq4: true, pack: packQ4_0,
		plain: steep, weighted: mild, below: span{-24, 16, 9}, above: span{-16, 16, 7}, refinements: 1,
	}
	quantiserIQ4XS = quantiser{
		lowest: -127, highest: 113, iq4: true, leastMultiple: -32, greatestMultiple: 31, pack: packIQ4XS,
		plain: steep, weighted: mild, below: span{-24, 16, 9}, above: span{-16, 16, 7}, refinements: 1,
		anchorings: 3, reach: 1,
	}
	quantiserQ2K = quantiser{
		highest: 3, minimum: unsignedMinimum, greatestMultiple: 15, pack: packQ2K,
		plain: emphasis{floor: 0.1, root: true}, weighted: mild,
		below: span{-0.3, 0.7, 4}, above: span{-0.3, 0.7, 4}, refinements: 2,
		anchorings: 3, reach: 1,
	}
	quantiserQ3K = quantiser{
		lowest: -4, highest: 3, leastMultiple: -32, greatestMultiple: 31, pack: packQ3K,
		plain: steep, weighted: mild, below: span{-1, 1, 9}, above: span{-0.4, 0.6, 4}, refinements: 1,
		anchorings: 3, reach: 1,
	}
	quantiserQ4K = quantiser{
		highest: 15, minimum: unsignedMinimum, greatestMultiple: 63, pack: packQ4K,
		plain: mild, weighted: mild, below: span{-0.5, 0.6, 4}, above: span{-0.5, 0.6, 4}, refinements: 2,
		anchorings: 3, reach: 1,
	}
	quantiserQ5K = quantiser{
		highest: 31, minimum: unsignedMinimum, greatestMultiple: 63, pack: packQ5K,
		plain: mild, weighted: mild, below: span{-0.6, 0.5, 4}, above: span{-0.6, 0.5, 4}, refinements: 2,
		anchorings: 3, reach: 1,
	}
	quantiserQ6K = quantiser{
		lowest: -32, highest: 31, leastMultiple: -128, greatestMultiple: 127, pack: packQ6K,
		plain: steep, weighted: flat, below: span{-3.5, 0.5, 17}, refinements: 1,
		anchorings: 3, reach: 1,
	}
)
