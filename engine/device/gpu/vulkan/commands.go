//go:build gpu

package vulkan

import (
	"fmt"
	"slices"
)

// The bits of VkPipelineStageFlags and VkAccessFlags.
const (
	stageCompute, stageTransfer, stageHost                  = 0x800, 0x1000, 0x4000
	accessShaderRead, accessShaderWrite                     = 0x20, 0x40
	accessTransferRead, accessTransferWrite, accessHostRead = 0x800, 0x1000, 0x2000
)

// WorkPerByte is the number of multiply-adds that take about as long as reading or writing a byte.
const WorkPerByte = 16

// Access is a range that a command reads, or that it writes and perhaps reads too.
type Access struct {
	Range
	Writes bool
}

func (a Access) conflicts(other Access) bool {
	return (a.Writes || other.Writes) && a.overlaps(other.Range)
}

// hazards has the accesses since the last barrier. A barrier also orders the commands of earlier submissions, so
// they are kept from one to the next.
type hazards struct{ unordered []Access }

// note adds a command's accesses, and reports whether a barrier must come before it.
func (h *hazards) note(accesses ...Access) (needsBarrier bool) {
	const mostKept = 512 // so that searching them stays cheap
	needsBarrier = len(h.unordered) > mostKept || slices.ContainsFunc(accesses, func(own Access) bool {
		return slices.ContainsFunc(h.unordered, own.conflicts)
	})
	if needsBarrier {
		h.unordered = h.unordered[:0]
	}
	h.unordered = append(h.unordered, accesses...)
	return needsBarrier
}

// admit checks a command's accesses, and returns the batch to record it in, after any barrier; nil after an error.
func (q *Queue) admit(work float64, staged int, accesses ...Access) *batch {
	for _, a := range accesses {
		if a.Buffer == nil || a.Buffer.handle == 0 || a.Offset < 0 || a.Size <= 0 || a.Offset+a.Size > a.Buffer.size {
			q.failf("the %d bytes at %d lie in no buffer", a.Size, a.Offset)
		}
	}
	b := q.next(work, staged)
	if b != nil && q.note(accesses...) {
		const stages, writes = stageCompute | stageTransfer, accessShaderWrite | accessTransferWrite
		q.barrier(b, stages, writes, stages, writes|accessShaderRead|accessTransferRead)
	}
	return b
}

// failf records a caller's mistake, which a driver would not notice.
func (q *Queue) failf(format string, arguments ...any) {
	if q.err == nil {
		q.err = fmt.Errorf("a command for the GPU is faulty: "+format, arguments...)
	}
}

func (q *Queue) barrier(b *batch, sourceStages, sourceAccess, targetStages, targetAccess uint32) {
	barrier := memoryBarrier{header{kind: typeMemoryBarrier}, sourceAccess, targetAccess}
	q.device.do("vkCmdPipelineBarrier", b.commands, sourceStages, targetStages, 0, 1, &barrier, 0, nil, 0, nil)
}

// Dispatch runs a pipeline's workgroups. work estimates their multiply-adds. Each binding starts at a multiple of
// OffsetAlignment, and one that the shader does not mark readonly must say that it Writes.
func (q *Queue) Dispatch(p *Pipeline, groups [3]int, work float64, push []uint32, bindings ...Access) {
	d := q.device
	q.checkDispatch(p, groups, push, bindings)
	b := q.admit(work, 0, bindings...)
	if b == nil {
		return
	}
	var set handle
	allocation := descriptorSetAllocateInfo{
		header: header{kind: typeDescriptorSetAllocateInfo}, pool: b.descriptorPool, count: 1, layouts: &p.setLayout,
	}
	if !q.try("vkAllocateDescriptorSets", d.handle, &allocation, &set) {
		return
	}
	buffers := make([]descriptorBufferInfo, len(bindings))
	for index, binding := range bindings {
		buffers[index] = descriptorBufferInfo{binding.Buffer.handle, uint64(binding.Offset), uint64(binding.Size)}
	}
	// One write runs on through consecutive bindings that are alike.
	write := writeDescriptorSet{
		header: header{kind: typeWriteDescriptorSet}, set: set,
		count: uint32(len(buffers)), descriptorType: descriptorStorageBuffer, buffers: &buffers[0],
	}
	d.do("vkUpdateDescriptorSets", d.handle, 1, &write, 0, nil)
	const computeBindPoint = 1
	var words [PushWords]uint32
	copy(words[:], push)
	d.do("vkCmdBindPipeline", b.commands, computeBindPoint, p.handle)
	d.do("vkCmdBindDescriptorSets", b.commands, computeBindPoint, p.layout, 0, 1, &set, 0, nil)
	d.do("vkCmdPushConstants", b.commands, p.layout, shaderStageCompute, 0, 4*PushWords, &words)
	d.do("vkCmdDispatch", b.commands, groups[0], groups[1], groups[2])
}

func (q *Queue) checkDispatch(p *Pipeline, groups [3]int, push []uint32, bindings []Access) {
	if len(bindings) != p.bindings || len(push) > PushWords {
		q.failf("it has %d bindings for %d, and %d push constants", len(bindings), p.bindings, len(push))
	}
	for axis, count := range groups {
		if count < 0 || count > q.device.Groups[axis] {
			q.failf("it has %v workgroups, and the limit is %v", groups, q.device.Groups)
		}
	}
	for _, binding := range bindings {
		if binding.Size > q.device.BindingBytes || binding.Offset%q.device.OffsetAlignment != 0 {
			q.failf("the %d bytes at %d cannot be bound", binding.Size, binding.Offset)
		}
	}
}

// Copy copies between two ranges of one size, which must not overlap.
func (q *Queue) Copy(target, source Range) {
	if target.Size != source.Size || target.overlaps(source) {
		q.failf("it copies %d bytes at %d to %d at %d", source.Size, source.Offset, target.Size, target.Offset)
	}
	if b := q.admit(2*WorkPerByte*float64(source.Size), 0, Access{target, true}, Access{source, false}); b != nil {
		q.copy(b, target, source)
	}
}

// Fill sets every 32-bit word of a range.
func (q *Queue) Fill(target Range, word uint32) {
	if b := q.admit(WorkPerByte*float64(target.Size), 0, Access{target, true}); b != nil {
		q.device.do("vkCmdFillBuffer", b.commands, target.Buffer.handle, target.Offset, target.Size, word)
	}
}

func (q *Queue) copy(b *batch, target, source Range) {
	region := bufferCopy{uint64(source.Offset), uint64(target.Offset), uint64(source.Size)}
	q.device.do("vkCmdCopyBuffer", b.commands, source.Buffer.handle, target.Buffer.handle, 1, &region)
}

// stage takes room in the batch's slot.
func (b *batch) stage(bytes int) (Range, []byte) {
	const alignment = 64
	start := b.staged
	b.staged += (bytes + alignment - 1) / alignment * alignment
	return Range{b.slot, start, bytes}, b.slot.mapped[start:][:bytes:bytes]
}

// SlotBytes is the size of a slot.
func (q *Queue) SlotBytes() int { return q.batches[0].slot.size }

// Upload sets a range, in pieces that each fit a slot and hold whole units of bytes. fill writes the piece that
// starts at an offset within the range, in place. It may share that out among goroutines, but must not use the queue.
func (q *Queue) Upload(target Range, unit int, fill func(offset int, piece []byte)) {
	most := q.SlotBytes() / unit * unit
	if most == 0 {
		q.failf("a row of %d bytes is larger than a staging slot", unit)
	}
	for offset := 0; offset < target.Size && q.err == nil; offset += most {
		piece := Range{target.Buffer, target.Offset + offset, min(most, target.Size-offset)}
		if b := q.admit(WorkPerByte*float64(piece.Size), piece.Size, Access{piece, true}); b != nil {
			staged, bytes := b.stage(piece.Size)
			fill(offset, bytes)
			q.copy(b, piece, staged)
		}
	}
}

// Download copies a range to target, which is of its size. The bytes are there once Finish has returned nil.
func (q *Queue) Download(target []byte, source Range) {
	for offset := 0; offset < source.Size && q.err == nil; offset += q.SlotBytes() {
		piece := Range{source.Buffer, source.Offset + offset, min(q.SlotBytes(), source.Size-offset)}
		if b := q.admit(WorkPerByte*float64(piece.Size), piece.Size, Access{piece, false}); b != nil {
			staged, bytes := b.stage(piece.Size)
			q.copy(b, staged, piece)
			b.downloads = append(b.downloads, download{target[offset:], bytes})
		}
	}
}
