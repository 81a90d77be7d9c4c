//go:build gpu

package vulkan

import "unsafe"

// This file mirrors the structs of vulkan_core.h, under their names less "Vk". Blank fields are those that are not
// used here. Go and C pad them alike on 64-bit systems.

// The values of VkStructureType.
const (
	typeApplicationInfo               = 0
	typeInstanceCreateInfo            = 1
	typeDeviceQueueCreateInfo         = 2
	typeDeviceCreateInfo              = 3
	typeSubmitInfo                    = 4
	typeMemoryAllocateInfo            = 5
	typeFenceCreateInfo               = 8
	typeBufferCreateInfo              = 12
	typeShaderModuleCreateInfo        = 16
	typePipelineShaderStageCreateInfo = 18
	typeComputePipelineCreateInfo     = 29
	typePipelineLayoutCreateInfo      = 30
	typeDescriptorSetLayoutCreateInfo = 32
	typeDescriptorPoolCreateInfo      = 33
	typeDescriptorSetAllocateInfo     = 34
	typeWriteDescriptorSet            = 35
	typeCommandPoolCreateInfo         = 39
	typeCommandBufferAllocateInfo     = 40
	typeCommandBufferBeginInfo        = 42
	typeMemoryBarrier                 = 46
	typeVulkan11Features              = 49
	typeVulkan11Properties            = 50
	typeVulkan12Features              = 51
	typeFeatures2                     = 1000059000
	typeProperties2                   = 1000059001
	typeMemoryProperties2             = 1000059006
	typeMessengerCreateInfo           = 1000128004
	typeDriverProperties              = 1000196000
	typeFloatControlsProperties       = 1000197000
	typeSubgroupSizeControlProperties = 1000225000
	typeRequiredSubgroupSize          = 1000225001
	typeSubgroupSizeControlFeatures   = 1000225002
	typeMemoryBudgetProperties        = 1000237000
	typeCooperativeMatrixFeatures     = 1000506000
	typeCooperativeMatrixProperties   = 1000506001
)

// Other constants that several files use.
const (
	version12 = 1<<22 | 2<<12
	version13 = 1<<22 | 3<<12

	shaderStageCompute      = 0x20
	descriptorStorageBuffer = 7
)

// header starts every struct that can be chained to others.
type header struct {
	kind uint32
	next *header
}

// extend adds a struct to the chain.
func (h *header) extend(other *header) { other.next, h.next = h.next, other }

type applicationInfo struct {
	header
	name       *byte
	_          uint32
	_          *byte
	_          uint32
	apiVersion uint32
}

type instanceCreateInfo struct {
	header
	flags          uint32
	application    *applicationInfo
	_              uint32
	_              **byte
	extensionCount uint32
	extensions     **byte
}

type extensionProperties struct {
	name [256]byte
	_    uint32
}

type messengerCreateInfo struct {
	header
	_, severities, types uint32
	callback, _          uintptr
}

type messengerCallbackData struct {
	_       header
	_       uint32
	_       *byte
	_       int32
	message *byte
}

type properties2 struct {
	header
	apiVersion, driverVersion, vendorID, deviceID, deviceType uint32
	name                                                      [256]byte
	_                                                         [16]byte
	limits                                                    limits
	_                                                         [5]uint32
}

type limits struct {
	_                               [7]uint32
	maxStorageBufferRange           uint32
	_                               [11]uint32
	maxPerStageStorageBuffers       uint32
	_                               [34]uint32
	maxComputeSharedMemorySize      uint32
	maxComputeWorkGroupCount        [3]uint32
	maxComputeWorkGroupInvocations  uint32
	_                               [23]uint32
	minStorageBufferOffsetAlignment uint64
	_                               [21]uint64
}

type vulkan11Properties struct {
	header
	_                       [12]uint32
	subgroupSize            uint32
	_                       [8]uint32
	maxMemoryAllocationSize uint64
}

type driverProperties struct {
	header
	_          uint32
	name, info [256]byte
	_          [4]byte
}

type floatControlsProperties struct {
	header
	_                               [3]uint32
	signedZeroInfNanPreserveFloat32 uint32
	_                               [13]uint32
}

type subgroupSizeControlProperties struct {
	header
	least, most, _, requirableStages uint32
}

// The features are arrays of VkBool32. These are the places of those that are used.
const (
	featureInt16 = 41 // of features2

	featureStorage16 = 0 // of vulkan11Features

	featureStorage8, featureFloat16, featureInt8      = 2, 7, 8 // of vulkan12Features
	featureMemoryModel, featureMemoryModelDeviceScope = 41, 42
)

type features2 struct {
	header
	has [55]uint32
}

type vulkan11Features struct {
	header
	has [12]uint32
}

type vulkan12Features struct {
	header
	has [47]uint32
}

type subgroupSizeControlFeatures struct {
	header
	sizeControl, fullSubgroups uint32
}

type cooperativeMatrixFeatures struct {
	header
	cooperativeMatrix, _ uint32
}

type cooperativeMatrixProperties struct {
	header
	m, n, k, aType, bType, cType, resultType, saturating, scope uint32
}

type memoryType struct{ flags, heap uint32 }

type memoryProperties2 struct {
	header
	typeCount uint32
	types     [32]memoryType
	heapCount uint32
	heaps     [16]struct {
		size uint64
		_    uint32
	}
}

type memoryBudgetProperties struct {
	header
	budget, usage [16]uint64
}

type queueFamilyProperties struct {
	flags uint32
	_     [5]uint32
}

type deviceQueueCreateInfo struct {
	header
	_, family, count uint32
	priorities       *float32
}

type deviceCreateInfo struct {
	header
	_, queueCount  uint32
	queues         *deviceQueueCreateInfo
	_              uint32
	_              **byte
	extensionCount uint32
	extensions     **byte
	_              uintptr
}

type bufferCreateInfo struct {
	header
	_           uint32
	size        uint64
	usage, _, _ uint32
	_           uintptr
}

type memoryRequirements struct {
	size, _ uint64
	types   uint32
}

type memoryAllocateInfo struct {
	header
	size       uint64
	memoryType uint32
}

type shaderModuleCreateInfo struct {
	header
	_     uint32
	bytes uint64
	code  *uint32
}

type descriptorSetLayoutBinding struct {
	binding, descriptorType, count, stages uint32
	_                                      uintptr
}

type descriptorSetLayoutCreateInfo struct {
	header
	_, count uint32
	bindings *descriptorSetLayoutBinding
}

type pushConstantRange struct{ stages, _, size uint32 }

type pipelineLayoutCreateInfo struct {
	header
	_, setCount uint32
	sets        *handle
	rangeCount  uint32
	ranges      *pushConstantRange
}

type specializationMapEntry struct {
	id, offset uint32
	size       uint64
}

type specializationInfo struct {
	count   uint32
	entries *specializationMapEntry
	bytes   uint64
	data    *uint32
}

type requiredSubgroupSize struct {
	header
	size uint32
}

type pipelineShaderStageCreateInfo struct {
	header
	flags, stage   uint32
	module         handle
	entry          *byte
	specialization *specializationInfo
}

type computePipelineCreateInfo struct {
	header
	_         uint32
	stage     pipelineShaderStageCreateInfo
	layout, _ handle
	_         int32
}

type descriptorPoolSize struct{ descriptorType, count uint32 }

type descriptorPoolCreateInfo struct {
	header
	_, maxSets, sizeCount uint32
	sizes                 *descriptorPoolSize
}

type descriptorSetAllocateInfo struct {
	header
	pool    handle
	count   uint32
	layouts *handle
}

type descriptorBufferInfo struct {
	buffer       handle
	offset, size uint64
}

type writeDescriptorSet struct {
	header
	set                         handle
	_, _, count, descriptorType uint32
	_                           unsafe.Pointer
	buffers                     *descriptorBufferInfo
	_                           unsafe.Pointer
}

type commandPoolCreateInfo struct {
	header
	_, family uint32
}

type commandBufferAllocateInfo struct {
	header
	pool     handle
	_, count uint32
}

type commandBufferBeginInfo struct {
	header
	flags uint32
	_     uintptr
}

type fenceCreateInfo struct {
	header
	_ uint32
}

type memoryBarrier struct {
	header
	sourceAccess, targetAccess uint32
}

type bufferCopy struct{ sourceOffset, targetOffset, size uint64 }

type submitInfo struct {
	header
	_        uint32
	_, _     uintptr
	count    uint32
	commands *handle
	_        uint32
	_        uintptr
}
