//go:build gpu

package vulkan

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// The bits of VkMemoryPropertyFlags. Those above them mark types for special purposes.
const (
	deviceLocal = 1 << iota
	hostVisible
	hostCoherent
	hostCached
	ordinaryFlags = deviceLocal | hostVisible | hostCoherent | hostCached
)

// chooseMemoryType returns the best of the types whose bits are allowed, or -1.
//
// The device's buffers go in its largest local heap, and out of the host's sight if that can be. Staging goes outside
// the device's heaps, where it takes nothing from them, and is cached, since the host reads it too. It is always
// coherent, so nothing is ever flushed: Vulkan promises such a type for every buffer.
func chooseMemoryType(types []memoryType, heaps []Heap, allowed uint32, staging bool) int {
	best, bestMerits := -1, []int(nil)
	for index, t := range types {
		has := func(flag uint32) int { return int(min(t.flags&flag, 1)) }
		required, merits := uint32(deviceLocal), []int{heaps[t.heap].Bytes, -has(hostVisible)}
		if staging {
			required, merits = hostVisible|hostCoherent, []int{-has(deviceLocal), has(hostCached)}
		}
		usable := allowed>>index&1 == 1 && t.flags&required == required && t.flags&^ordinaryFlags == 0
		if usable && slices.Compare(merits, bestMerits) > 0 {
			best, bestMerits = index, merits
		}
	}
	return best
}

// LocalHeap is where the device's buffers go.
func (info *Info) LocalHeap() Heap {
	chosen := chooseMemoryType(info.memoryTypes, info.Heaps, ^uint32(0), false)
	if chosen < 0 {
		return Heap{}
	}
	return info.Heaps[info.memoryTypes[chosen].heap]
}

// Buffer is memory of a device. Its contents start arbitrary.
type Buffer struct {
	device         *Device
	handle, memory handle
	size           int
	mapped         []byte // if it is for staging
}

// Range is some bytes of a buffer.
type Range struct {
	Buffer       *Buffer
	Offset, Size int
}

func (r Range) overlaps(other Range) bool {
	return r.Buffer == other.Buffer && r.Offset < other.Offset+other.Size && other.Offset < r.Offset+r.Size
}

// NewBuffer returns memory that only a Queue can reach. It must be freed.
func (d *Device) NewBuffer(bytes int) (*Buffer, error) { return d.newBuffer(bytes, false) }

func (d *Device) newBuffer(bytes int, staging bool) (*Buffer, error) {
	b := &Buffer{device: d, size: bytes}
	if err := b.allocate(staging); err != nil {
		b.Free()
		return nil, fmt.Errorf("cannot reserve %d MiB on %s: %w", (bytes+1<<20-1)>>20, d.Name, err)
	}
	return b, nil
}

func (b *Buffer) allocate(staging bool) error {
	const transferSource, transferTarget, storage = 0x1, 0x2, 0x20
	d := b.device
	if b.size > d.AllocationBytes {
		return fmt.Errorf("%w: it gives at most %d MiB at once", ErrNoMemory, d.AllocationBytes>>20)
	}
	info := bufferCreateInfo{header: header{kind: typeBufferCreateInfo}, size: uint64(b.size)}
	info.usage = transferSource | transferTarget | storage
	if err := d.create("vkCreateBuffer", &info, &b.handle); err != nil {
		return err
	}
	var needs memoryRequirements
	d.do("vkGetBufferMemoryRequirements", d.handle, b.handle, &needs)
	chosen := chooseMemoryType(d.memoryTypes, d.Heaps, needs.types, staging)
	if chosen < 0 {
		return errors.New("its driver offers no suitable type of memory: update it")
	}
	allocation := memoryAllocateInfo{header{kind: typeMemoryAllocateInfo}, needs.size, uint32(chosen)}
	if err := d.create("vkAllocateMemory", &allocation, &b.memory); err != nil {
		return err
	}
	if err := d.try("vkBindBufferMemory", d.handle, b.handle, b.memory, 0); err != nil || !staging {
		return err
	}
	var start *byte
	if err := d.try("vkMapMemory", d.handle, b.memory, 0, b.size, 0, &start); err != nil {
		return err
	}
	if start == nil { // Mesa reports success even if it has run out of addresses
		return resultError("vkMapMemory", failedToMap)
	}
	b.mapped = unsafe.Slice(start, b.size)
	return nil
}

// Free must wait until every queue that used the buffer has finished or is closed. It does nothing to nil.
func (b *Buffer) Free() {
	if b != nil {
		b.device.destroy("vkDestroyBuffer", &b.handle)
		b.device.destroy("vkFreeMemory", &b.memory)
		b.mapped = nil
	}
}
