package engine_test

import (
	"context"
	"reflect"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/metrics/divergence"
)

// foreignBackend makes devices that have the CPU compute, but whose tensors and caches the CPU would panic on, and
// whose downloads are copies. It notes the operations that they are asked for.
type foreignBackend map[string]bool

func (b foreignBackend) Open(ctx context.Context, settings device.Settings, room device.Room) (device.Device, error) {
	inner, err := cpu.Backend{}.Open(ctx, settings, room)
	return foreignDevice{inner, b}, err
}

func (b foreignBackend) Rehearsal(settings device.Settings) device.Device {
	return foreignDevice{cpu.Backend{}.Rehearsal(settings), foreignBackend{}}
}

func (foreignBackend) Traits() device.Traits { return device.Traits{} }

type foreignDevice struct {
	device.Device
	called foreignBackend
}

type foreignBuffer struct{ inner any }

type foreignCache struct{ device.KVCache }

func (c foreignCache) Copy(length int) device.KVCache { return foreignCache{c.KVCache.Copy(length)} }

func foreign(t device.Tensor) device.Tensor {
	t.Buffer = foreignBuffer{t.Buffer}
	return t
}

// own returns a copy of an argument with the CPU's tensors and caches. It panics if any was the CPU's already.
func own[T any](argument T) T {
	unwrap(reflect.ValueOf(&argument).Elem())
	return argument
}

func unwrap(value reflect.Value) {
	switch target := value.Addr().Interface().(type) {
	case *device.Tensor:
		if target.Buffer != nil {
			target.Buffer = target.Buffer.(foreignBuffer).inner
		}
		return
	case *device.KVCache:
		*target = (*target).(foreignCache).KVCache
		return
	case *[]int32, *[]int, *[]device.Gated: // the host's, which a device may write to
		return
	}
	if value.Kind() == reflect.Struct {
		for _, field := range value.Fields() {
			unwrap(field)
		}
	} else if value.Kind() == reflect.Slice && !value.IsNil() {
		value.Set(reflect.AppendSlice(reflect.MakeSlice(value.Type(), 0, value.Len()), value))
		for index := range value.Len() {
			unwrap(value.Index(index))
		}
	}
}

func (d foreignDevice) call(name string) device.Device {
	d.called[name] = true
	return d.Device
}

func (d foreignDevice) Tensor(rows, width int) device.Tensor {
	return foreign(d.Device.Tensor(rows, width))
}

func (d foreignDevice) Kept(rows, width int) device.Tensor {
	return foreign(d.Device.Kept(rows, width))
}

func (d foreignDevice) Owned(rows, width int) device.Tensor {
	return foreign(d.Device.Owned(rows, width))
}

func (d foreignDevice) NewKVCache(shape *device.Causal) device.KVCache {
	return foreignCache{d.Device.NewKVCache(shape)}
}

func (d foreignDevice) Download(source device.Tensor) []float32 {
	return slices.Clone(d.Device.Download(own(source)))
}

func (d foreignDevice) Upload(target device.Tensor, values []float32) {
	d.call("Upload").Upload(own(target), values)
}

func (d foreignDevice) Copy(transfers ...device.Transfer) {
	d.call("Copy").Copy(own(transfers)...)
}

func (d foreignDevice) Zero(target device.Tensor) {
	d.call("Zero").Zero(own(target))
}

func (d foreignDevice) AddScaled(sums, values device.Tensor, factor float32) {
	d.call("AddScaled").AddScaled(own(sums), own(values), factor)
}

func (d foreignDevice) Map(values device.Tensor, function device.Function, factor float32) {
	d.call("Map").Map(own(values), function, factor)
}

func (d foreignDevice) Multiply(values, factors device.Tensor) {
	d.call("Multiply").Multiply(own(values), own(factors))
}

func (d foreignDevice) Normalise(target, values device.Tensor, norm device.Norm) {
	d.call("Normalise").Normalise(own(target), own(values), norm)
}

func (d foreignDevice) FaultyRows(values device.Tensor) (first, count int) {
	return d.call("FaultyRows").FaultyRows(own(values))
}

func (d foreignDevice) CompareRows(ref, coder device.Tensor, squaredErrors bool) []device.Comparison {
	return d.call("CompareRows").CompareRows(own(ref), own(coder), squaredErrors)
}

func (d foreignDevice) Decode(target device.Tensor, matrix *device.Matrix, firstRow int) {
	d.call("Decode").Decode(own(target), matrix, firstRow)
}

func (d foreignDevice) Embed(target device.Tensor, table *device.Matrix, ids []int32, scale float32, firstColumn int) {
	d.call("Embed").Embed(own(target), table, ids, scale, firstColumn)
}

func (d foreignDevice) EmbedNGrams(
	target device.Tensor, table device.NGramTable, batch *device.Batch, ids device.Recent,
) {
	d.call("EmbedNGrams").EmbedNGrams(own(target), table, batch, own(ids))
}

func (d foreignDevice) SortRows(matrix *device.Matrix) []int {
	return d.call("SortRows").SortRows(matrix)
}

func (d foreignDevice) CompareWeights(pieces []device.WeightPiece) []device.Comparison {
	return d.call("CompareWeights").CompareWeights(pieces)
}

func (d foreignDevice) Project(input device.Tensor, targets ...device.Target) {
	d.call("Project").Project(own(input), own(targets)...)
}

func (d foreignDevice) ProjectHeads(output, input device.Tensor, matrix *device.Matrix, heads int, transposed bool) {
	d.call("ProjectHeads").ProjectHeads(own(output), own(input), matrix, heads, transposed)
}

func (d foreignDevice) AddGated(
	sums, input device.Tensor, network *device.Gated, activation device.Activation, weights device.Tensor,
) {
	d.call("AddGated").AddGated(own(sums), own(input), network, activation, own(weights))
}

func (d foreignDevice) Route(
	routing device.Routing, logits device.Tensor, router *device.Router, batch *device.Batch, prior *device.CachePrior,
) {
	d.call("Route").Route(own(routing), own(logits), router, batch, prior)
}

func (d foreignDevice) AddExperts(sums, input device.Tensor, experts device.Experts) {
	d.call("AddExperts").AddExperts(own(sums), own(input), own(experts))
}

func (d foreignDevice) SumInputs(sums map[*device.Matrix]*device.Squares) {
	d.call("SumInputs").SumInputs(sums)
}

func (d foreignDevice) PrepareHeads(batch *device.Batch, rope *device.Rope, all ...device.Heads) {
	d.call("PrepareHeads").PrepareHeads(batch, rope, own(all)...)
}

func (d foreignDevice) Pool(target device.Tensor, batch *device.Batch, pooling device.Pooling) {
	d.call("Pool").Pool(own(target), batch, own(pooling))
}

func (d foreignDevice) Select(visible device.Tensor, batch *device.Batch, selection device.Selection) {
	d.call("Select").Select(own(visible), batch, own(selection))
}

func (d foreignDevice) Attend(output device.Tensor, batch *device.Batch, attention device.Attention) {
	d.call("Attend").Attend(own(output), batch, own(attention))
}

func (d foreignDevice) AttendPaged(batch *device.Batch, attention device.Attention, heads [][]*paging.Head) {
	d.call("AttendPaged").AttendPaged(batch, own(attention), heads)
}

func (d foreignDevice) Page(heads [][]*paging.Head, caches []device.KVCache, length int) {
	d.call("Page").Page(heads, own(caches), length)
}

func (d foreignDevice) AddConvolved(sums device.Tensor, batch *device.Batch, input device.Convolved) {
	d.call("AddConvolved").AddConvolved(own(sums), batch, own(input))
}

func (d foreignDevice) Recur(batch *device.Batch, rule device.DeltaRule) {
	d.call("Recur").Recur(batch, own(rule))
}

func (d foreignDevice) Scan(batch *device.Batch, space device.StateSpace) {
	d.call("Scan").Scan(batch, own(space))
}

func (d foreignDevice) MixDepth(target, sums device.Tensor, score *device.Matrix, norm device.Norm) {
	d.call("MixDepth").MixDepth(own(target), own(sums), score, norm)
}

func (d foreignDevice) MixStreams(target, streams, gates device.Tensor) {
	d.call("MixStreams").MixStreams(own(target), own(streams), own(gates))
}

func (d foreignDevice) AddToStreams(state, values device.Tensor, count int) {
	d.call("AddToStreams").AddToStreams(own(state), own(values), count)
}

func (d foreignDevice) ReadStreams(target, state, logits device.Tensor, mixing *device.Mixing) {
	d.call("ReadStreams").ReadStreams(own(target), own(state), own(logits), mixing)
}

func (d foreignDevice) RemixStreams(state, values device.Tensor, count int) {
	d.call("RemixStreams").RemixStreams(own(state), own(values), count)
}

func (d foreignDevice) AddMatched(state device.Tensor, match device.Match) {
	d.call("AddMatched").AddMatched(own(state), own(match))
}

func (d foreignDevice) CompareHeads(
	ref device.Head, coders []device.Head, rows, targets []int32, progress func(done float64),
) []device.Tally {
	return d.call("CompareHeads").CompareHeads(own(ref), own(coders), rows, targets, progress)
}

func (d foreignDevice) CompareRecords(
	ref []divergence.Record, coders []device.Head, rows, targets []int32,
) []device.Tally {
	return d.call("CompareRecords").CompareRecords(ref, own(coders), rows, targets)
}

func (d foreignDevice) CountAhead(coder device.Head, rows []int32, tallies []*device.Tally) []int {
	return d.call("CountAhead").CountAhead(own(coder), rows, tallies)
}

func (d foreignDevice) Summarise(
	head device.Head, rows []int32, top int, asked [][]int32, progress func(done float64),
) []device.Summary {
	return d.call("Summarise").Summarise(own(head), rows, top, asked, progress)
}
