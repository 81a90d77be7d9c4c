//go:build gpu

package vulkan

import (
	"fmt"
	"sync"
)

// Device is an open device. It is safe for concurrent use.
type Device struct {
	Info
	*library
	handle handle
	family uint32
	// All Queues submit to one queue of the driver's, under the lock.
	queue     handle
	queueLock sync.Mutex
}

// Open opens one of the instance's Devices. It must be closed.
func (i *Instance) Open(info Info) (*Device, error) {
	if info.TooOld {
		return nil, fmt.Errorf("the driver of %s lacks Vulkan 1.2: update it", info.Name)
	}
	family, found := i.computeFamily(info.physical)
	if !found {
		return nil, fmt.Errorf("%s cannot run compute shaders", info.Name)
	}
	chain, extensions := newFeatureChain(info.Shapes != nil), among(info.extensions, extensionPortability)
	for flag, place := range chain.pairs(&info.Features) {
		if *flag {
			*place = 1
		}
	}
	if info.Shapes != nil {
		extensions = append(extensions, among(info.extensions, extensionMatrices, extensionSubgroups)...)
		chain.matrices.cooperativeMatrix, chain.subgroups.fullSubgroups = 1, 1
	}
	if info.requiresSize {
		chain.subgroups.sizeControl = 1
	}
	queue := deviceQueueCreateInfo{header: header{kind: typeDeviceQueueCreateInfo}, family: family, count: 1}
	queue.priorities = new(float32(0.5))
	create := deviceCreateInfo{
		header: header{typeDeviceCreateInfo, &chain.core.header}, queueCount: 1, queues: &queue,
		extensionCount: uint32(len(extensions)), extensions: cStrings(extensions),
	}
	d := &Device{Info: info, library: i.library, family: family}
	if err := i.try("vkCreateDevice", info.physical, &create, nil, &d.handle); err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", info.Name, err)
	}
	d.do("vkGetDeviceQueue", d.handle, family, 0, &d.queue)
	return d, nil
}

// computeFamily prefers a family of queues that does not draw, so that a desktop stays responsive.
func (i *Instance) computeFamily(physical handle) (family uint32, found bool) {
	const graphics, compute = 0x1, 0x2
	var count uint32
	i.do("vkGetPhysicalDeviceQueueFamilyProperties", physical, &count, nil)
	families := make([]queueFamilyProperties, count)
	i.do("vkGetPhysicalDeviceQueueFamilyProperties", physical, &count, families)
	for _, wanted := range []uint32{compute, compute | graphics} {
		for index, properties := range families {
			if properties.flags&(compute|graphics) == wanted {
				return uint32(index), true
			}
		}
	}
	return 0, false
}

// Close comes after the end of its queues, buffers and pipelines.
func (d *Device) Close() { d.do("vkDestroyDevice", d.handle, nil) }

// create calls a function that makes an object. The object is 0 after an error, whatever the driver left there.
func (d *Device) create(function string, info any, object *handle) error {
	err := d.try(function, d.handle, info, nil, object)
	if err != nil {
		*object = 0
	}
	return err
}

// destroy ends an object, unless it is 0.
func (d *Device) destroy(function string, object *handle) {
	if *object != 0 {
		d.do(function, d.handle, *object, nil)
		*object = 0
	}
}
