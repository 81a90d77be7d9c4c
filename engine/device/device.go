// Package device is the seam between a forward pass and the hardware. Blocks and the schedulers call the closed set
// of Operations on tensors that they cannot look into. A Device implements them, and owns the memory. Package cpu
// has the first, and gpu another.
//
// A device is idle after its first error, and throughout a rehearsal. While idle it hands out memory but computes
// nothing. So a forward pass needs no error checks, and the code that computes also tells how much memory it will need.
package device

import (
	"context"

	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/metrics/divergence"
)

// Backend is a kind of device.
type Backend interface {
	// Open returns a device with room for the activations that a rehearsal has counted. It must be closed.
	Open(ctx context.Context, settings Settings, room Room) (Device, error)
	// Rehearsal returns a device that computes nothing, and counts the memory that an open one would take.
	Rehearsal(settings Settings) Device
	Traits() Traits
}

// Room is bytes of the host's memory, as Needs counts them for activations, and of the device's own, as OwnNeeds does.
type Room struct{ Host, Own int }

// Traits are what a plan must know of a backend.
type Traits struct {
	// Identity names all that decides the bits of its results, for the keys of what is saved. The CPU's is empty.
	Identity string
	// Memory is the budget in bytes for its devices' own memory, and TensorBytes the most that one tensor can have
	// there. Both are 0 if its devices work in the host's memory.
	Memory, TensorBytes int
	// HasSixteenBits says that the setting SixteenBits makes its devices faster. That rounding cannot show beside
	// weights whose error has at least the share LeastError of their square.
	HasSixteenBits bool
	LeastError     float64
}

// Settings are the user's.
type Settings struct {
	Threads int
	// Exact rounds no activations to 8 bits, apart from those of matrices that have RoundsInput.
	Exact bool
	// SixteenBits lets both sides of a product be rounded to 16 bits in place of float32, where that is faster: to
	// integers on the CPU, and to float16 on a GPU. Routers and attention are left alone.
	SixteenBits bool
}

// Device serves one goroutine at a time, except that any may call Fail, Err and Idle.
type Device interface {
	Memory
	Operations

	// Fail records an error, unless there is one already.
	Fail(err error)
	// Err returns the first error, cancellation included.
	Err() error
	// Idle reports whether operations are being skipped, so that tensors hold nothing of use.
	Idle() bool
	// Skip makes the device idle, or ends that.
	Skip(skipping bool)
	// Finish returns once the operations so far are done. Only a clock needs it, since results wait by themselves.
	Finish()
	Close()
}

// Memory holds activations and weights. New memory has arbitrary contents.
type Memory interface {
	// Tensor returns scratch, which lasts until Release.
	Tensor(rows, width int) Tensor
	// Indices returns scratch integers that the host can read and write.
	Indices(count int) []int32
	// Kept returns a tensor that lasts until Rewind.
	Kept(rows, width int) Tensor
	// Owned returns a tensor that lasts for as long as it is referred to. Needs does not count it.
	Owned(rows, width int) Tensor
	// NewKVCache returns an empty cache, which lasts likewise.
	NewKVCache(shape *Causal) KVCache

	Mark() Mark
	// Release frees the scratch that was taken since a mark: defer dev.Release(dev.Mark()).
	Release(mark Mark)
	// Rewind frees the kept tensors as well. The zero Mark frees all of both.
	Rewind(mark Mark)
	// Needs returns the most bytes of the host's used so far: for activations, and for all workers' private buffers.
	Needs() (activations, workers int)
	// OwnNeeds returns the most bytes of the device's own memory used so far, and those of the largest tensor there.
	OwnNeeds() (bytes, largestTensor int)

	// Download returns a tensor's values. They may be its own memory or a copy, so they are good until the tensor
	// next changes, and to write to them leaves it undefined until an Upload.
	Download(source Tensor) []float32
	// Upload sets a tensor's values.
	Upload(target Tensor, values []float32)

	// Prefetch starts reading weights that will be multiplied soon.
	Prefetch(matrices ...*Matrix)
	// KeepResident is for a model that fits in memory and multiplies a few tokens many times. The matrices given are
	// unpacked once, and held until Close. No result changes. It may be called once.
	KeepResident(matrices []*Matrix) error
	// ResidentBytes is what KeepResident takes for a matrix, or 0 if that is not worth keeping.
	ResidentBytes(matrix *Matrix) int
}

// Operations is all the arithmetic of the engine. A row's result never depends on the other sequences of its batch,
// or on the number of threads. No operation turns a NaN or an infinity into a plausible number.
type Operations interface {
	// These go row by row, and their tensors may be Columns of others.

	// Copy copies each source to its target. None may overlap another.
	Copy(transfers ...Transfer)
	Zero(target Tensor)
	// AddScaled adds factor × values to sums.
	AddScaled(sums, values Tensor, factor float32)
	// Map replaces each value by function(factor × value).
	Map(values Tensor, function Function, factor float32)
	// Multiply multiplies values by factors. If those are fewer, each serves an equal run of values.
	Multiply(values, factors Tensor)
	// Normalise fills target from the start of each row of values, which may be the same tensor.
	Normalise(target, values Tensor, norm Norm)
	// FaultyRows returns the first row that holds a NaN or an infinity, and the number of such rows.
	FaultyRows(values Tensor) (first, count int)
	// CompareRows returns a comparison for each row, with a SquaredError if asked; nil while idle.
	CompareRows(ref, coder Tensor, squaredErrors bool) []Comparison

	// These read weights without multiplying by them.

	// Decode fills target with a matrix's rows from firstRow on.
	Decode(target Tensor, matrix *Matrix, firstRow int)
	// Embed fills each row of target, which may be Columns, with scale × the table's row for its id, from firstColumn
	// on and as often as it fits.
	Embed(target Tensor, table *Matrix, ids []int32, scale float32, firstColumn int)
	// EmbedNGrams fills target, [tokens, heads × size]. It also notes the tokens in ids, [tokens, 1].
	EmbedNGrams(target Tensor, table NGramTable, batch *Batch, ids Recent)
	// SortRows returns the numbers of a matrix's rows in the rows' lexical order, stably; nil while idle.
	SortRows(matrix *Matrix) []int
	// CompareWeights returns each piece's RefSquare and SquaredError; nil while idle.
	CompareWeights(pieces []WeightPiece) []Comparison

	// These are products with weights.

	// Project applies linear maps to every row of one input. No output may share the input's memory.
	Project(input Tensor, targets ...Target)
	// ProjectHeads multiplies each head of input by its own share of a matrix's rows, or by the transpose of that
	// share, in float32. Both tensors are divided evenly among the heads, and the product reads and writes the start
	// of each head's part.
	ProjectHeads(output, input Tensor, matrix *Matrix, heads int, transposed bool)
	// AddGated adds a network's outputs to sums, times weights, [tokens, 1], unless that is the zero Tensor.
	AddGated(sums, input Tensor, network *Gated, activation Activation, weights Tensor)
	// Route fills routing from a router's logits, under a prior if there is one. A token whose logits are not finite
	// gets NaN weights.
	Route(routing Routing, logits Tensor, router *Router, batch *Batch, prior *CachePrior)
	// AddExperts adds the weighted outputs of each token's experts to sums.
	AddExperts(sums, input Tensor, experts Experts)
	// SumInputs has those products, from now on, add the squares of what each listed matrix multiplies to its sums,
	// token by token. ProjectHeads has its heads' sums end to end. Sums of another length are left alone.
	SumInputs(sums map[*Matrix]*Squares)

	// These let tokens see earlier ones.

	// PrepareHeads normalises, clips and then turns heads, in place. rope may be nil.
	PrepareHeads(batch *Batch, rope *Rope, all ...Heads)
	// Pool writes each complete group's vector to the row of its last token, and zeros to the other rows.
	Pool(target Tensor, batch *Batch, pooling Pooling)
	// Select sets, in each row of visible, a bit for each position that the token may see. visible may be Columns.
	Select(visible Tensor, batch *Batch, selection Selection)
	// Attend writes [tokens, Heads × ValueSize] to output, which may be the queries if the shapes agree.
	Attend(output Tensor, batch *Batch, attention Attention)
	// AttendPaged is Attend in place of the queries, with paged caches, [segment][key-value head], for Caches.
	AttendPaged(batch *Batch, attention Attention, heads [][]*paging.Head)
	// Page appends the first length positions of each cache to its paged heads, [cache][key-value head].
	Page(heads [][]*paging.Head, caches []KVCache, length int)
	// AddConvolved adds a convolution's outputs to sums, which may be Columns.
	AddConvolved(sums Tensor, batch *Batch, input Convolved)
	// Recur runs the delta rule, and replaces its Gates by the gated outputs.
	Recur(batch *Batch, rule DeltaRule)
	// Scan runs a state-space model, and replaces its Gates by the gated outputs.
	Scan(batch *Batch, space StateSpace)

	// These serve states that hold several vectors, or streams, for each token.

	// MixDepth sets target to the norm of a softmax mixture of the vectors in each row of sums, which may be Columns.
	// A vector's logit is its product with score, once it is normalised without weights.
	MixDepth(target, sums Tensor, score *Matrix, norm Norm)
	// MixStreams sets target to the mean over the streams of sigmoid(gates) × streams. It overwrites the gates.
	MixStreams(target, streams, gates Tensor)
	// AddToStreams adds values to each of a state's count streams, times twice that stream's weight. The weights
	// follow the streams.
	AddToStreams(state, values Tensor, count int)
	// ReadStreams sets target to the sum of a state's streams, by the reading weights that come of the logits. It
	// stores any further weights after the streams.
	ReadStreams(target, state, logits Tensor, mixing *Mixing)
	// RemixStreams replaces each of count streams by its mixture of them all plus its share of values, by the weights
	// that ReadStreams stored.
	RemixStreams(state, values Tensor, count int)
	// AddMatched adds gated values to each of a state's streams.
	AddMatched(state Tensor, match Match)

	// These apply output heads to some rows and return statistics, so that logits are never held whole. They return
	// nil while idle. progress, which may be nil, is told the share of the vocabulary that is done.

	// CompareHeads returns a tally for each row and coder, [row × coders + coder]. targets has each row's true
	// token; if it is nil, only the tallies' Pairs are filled.
	CompareHeads(ref Head, coders []Head, rows, targets []int32, progress func(done float64)) []Tally
	// CompareRecords is CompareHeads for a ref that is a record for each row, over as many ids as each coder has.
	// A tally's Pair is for divergence.Recorded, and its RefTarget is a log-probability.
	CompareRecords(ref []divergence.Record, coders []Head, rows, targets []int32) []Tally
	// CountAhead returns, for each row's tally, the number of tokens that the coder ranks before the ref's best.
	CountAhead(coder Head, rows []int32, tallies []*Tally) []int
	// Summarise returns for each row its top likeliest tokens, and the logits of those asked for: [row][ascending id].
	Summarise(head Head, rows []int32, top int, asked [][]int32, progress func(done float64)) []Summary
}

// Mark is a point in the use of a device's memory.
type Mark struct {
	Scratch, Kept int
	Host          int // the scratch on the host, for a device with memory of its own
}

// KVCache is one layer's keys and values of one sequence, in the device's own layout.
type KVCache interface {
	// Grow makes room for a length, and returns the bytes that it took, or while idle would have taken.
	Grow(length int) (bytes int)
	// Copy returns a cache that goes its own way after a length.
	Copy(length int) KVCache
}

// PagePositions is the number of positions by which caches grow.
const PagePositions = 256

// Pieces is the number of pieces of a size that cover count.
func Pieces(count, size int) int { return (count + size - 1) / size }
