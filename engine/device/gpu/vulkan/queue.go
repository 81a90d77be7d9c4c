//go:build gpu

package vulkan

import (
	"context"
	"errors"
	"time"
)

const (
	// Slots is the number of submissions that can be in flight. Each has a slot of staging memory.
	Slots = 4
	// mostCommands are in one submission, so that the device need not wait for many small ones to be recorded.
	mostCommands = 256
)

// Queue records commands, and submits them in batches. They take effect as if they ran one after the other.
// It serves one goroutine at a time. After its first error it does nothing, and can only be closed.
type Queue struct {
	device *Device
	ctx    context.Context
	err    error

	batches [Slots]batch
	current int
	hazards
}

// batch is one submission, with all that must last until the device has done it.
type batch struct {
	commandPool, commands, descriptorPool, fence handle
	slot                                         *Buffer

	recording, inFlight bool
	count, staged       int // commands, and bytes of the slot
	work                float64
	downloads           []download
}

// download is bytes that will arrive in a slot, and where they go from there.
type download struct{ target, staged []byte }

// NewQueue returns a queue that stops waiting when the context ends. It must be closed.
func (d *Device) NewQueue(ctx context.Context, slotBytes int) (*Queue, error) {
	q := &Queue{device: d, ctx: ctx}
	for index := range q.batches {
		if err := q.batches[index].create(d, slotBytes); err != nil {
			q.Close()
			return nil, err
		}
	}
	return q, nil
}

func (b *batch) create(d *Device, slotBytes int) (err error) {
	pool := commandPoolCreateInfo{header: header{kind: typeCommandPoolCreateInfo}, family: d.family}
	if err := d.create("vkCreateCommandPool", &pool, &b.commandPool); err != nil {
		return err
	}
	commands := commandBufferAllocateInfo{
		header: header{kind: typeCommandBufferAllocateInfo}, pool: b.commandPool, count: 1,
	}
	if err := d.try("vkAllocateCommandBuffers", d.handle, &commands, &b.commands); err != nil {
		return err
	}
	descriptors := descriptorPoolCreateInfo{
		header: header{kind: typeDescriptorPoolCreateInfo}, maxSets: mostCommands,
		sizeCount: 1, sizes: &descriptorPoolSize{descriptorStorageBuffer, mostCommands * MostBindings},
	}
	if err := d.create("vkCreateDescriptorPool", &descriptors, &b.descriptorPool); err != nil {
		return err
	}
	fence := fenceCreateInfo{header: header{kind: typeFenceCreateInfo}}
	if err := d.create("vkCreateFence", &fence, &b.fence); err != nil {
		return err
	}
	b.slot, err = d.newBuffer(slotBytes, true)
	return err
}

// Close waits for what was submitted, which is little, and drops the rest.
func (q *Queue) Close() {
	d := q.device
	d.queueLock.Lock()
	_ = d.try("vkQueueWaitIdle", d.queue) // a lost device has stopped too
	d.queueLock.Unlock()
	for index := range q.batches {
		b := &q.batches[index]
		d.destroy("vkDestroyCommandPool", &b.commandPool)
		d.destroy("vkDestroyDescriptorPool", &b.descriptorPool)
		d.destroy("vkDestroyFence", &b.fence)
		b.slot.Free()
	}
}

// Err returns the first error.
func (q *Queue) Err() error { return q.err }

// try calls a function unless there was an error before, and reports whether all is still well.
func (q *Queue) try(function string, arguments ...any) bool {
	if q.err == nil {
		q.err = q.device.try(function, arguments...)
	}
	return q.err == nil
}

// MostWork is the number of multiply-adds that a slow device of this kind does in a fifth of a second. Submissions
// stay within it, since systems reset a device that takes two seconds over one. Callers must split larger dispatches.
func (info *Info) MostWork() float64 {
	switch info.Kind {
	case Discrete:
		return 1e11
	case Software:
		return 2e8
	}
	return 1e10
}

// next returns the batch for one more command, which stages so many bytes; nil after an error.
func (q *Queue) next(work float64, staged int) *batch {
	b := &q.batches[q.current]
	if b.count == mostCommands || b.work+work > q.device.MostWork() || b.staged+staged > b.slot.size {
		q.Submit()
		b = &q.batches[q.current]
	}
	if !b.recording {
		q.begin(b)
	}
	if q.err != nil {
		return nil
	}
	b.count++
	b.work += work
	return b
}

func (q *Queue) begin(b *batch) {
	const submittedOnce = 0x1
	q.await(b)
	q.try("vkResetCommandPool", q.device.handle, b.commandPool, 0)
	q.try("vkResetDescriptorPool", q.device.handle, b.descriptorPool, 0)
	info := commandBufferBeginInfo{header: header{kind: typeCommandBufferBeginInfo}, flags: submittedOnce}
	b.recording = q.try("vkBeginCommandBuffer", b.commands, &info)
}

// Submit has the device start on what is recorded. It is worth calling before the host turns to long work of its own.
func (q *Queue) Submit() {
	b, d := &q.batches[q.current], q.device
	if !b.recording || q.err != nil {
		return
	}
	if b.downloads != nil {
		q.barrier(b, stageTransfer, accessTransferWrite, stageHost, accessHostRead)
	}
	q.try("vkEndCommandBuffer", b.commands)
	info := submitInfo{header: header{kind: typeSubmitInfo}, count: 1, commands: &b.commands}
	d.queueLock.Lock()
	b.inFlight = q.try("vkQueueSubmit", d.queue, 1, &info, b.fence)
	d.queueLock.Unlock()
	b.recording, b.count, b.staged, b.work = false, 0, 0, 0
	q.current = (q.current + 1) % Slots
}

// await waits for a batch, if it is in flight, and delivers its downloads.
func (q *Queue) await(b *batch) {
	const patience = 20 * time.Millisecond // between looks at the context
	for q.err == nil && b.inFlight {
		if q.err = q.ctx.Err(); q.err != nil {
			return
		}
		err := q.device.try("vkWaitForFences", q.device.handle, 1, &b.fence, 1, patience)
		if errors.Is(err, errTimeout) {
			continue
		}
		q.err = err
		if q.try("vkResetFences", q.device.handle, 1, &b.fence) {
			for _, arrived := range b.downloads {
				copy(arrived.target, arrived.staged)
			}
			b.inFlight, b.downloads = false, nil
		}
	}
}

// Finish waits until every command is done and every download has arrived. It returns Err.
func (q *Queue) Finish() error {
	q.Submit()
	for age := range Slots {
		q.await(&q.batches[(q.current+age)%Slots])
	}
	return q.err
}
