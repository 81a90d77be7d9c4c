//go:build gpu

package vulkan

import (
	"fmt"
	"slices"
)

// Kind is a VkPhysicalDeviceType.
type Kind int

// The kinds.
const (
	Other Kind = iota
	Integrated
	Discrete
	Virtual
	Software
)

func (k Kind) String() string {
	return [...]string{"other", "integrated", "discrete", "virtual", "software"}[k]
}

// Info describes a device.
type Info struct {
	Name string
	Kind Kind
	// Driver has the driver's name and version as its maker gives them. IDs has the numbers of the maker, the device
	// and the driver's version.
	Driver, IDs string
	// TooOld says that the driver lacks Vulkan 1.2. The rest is then zero, and the device cannot be opened.
	TooOld bool
	Limits
	Features
	Heaps []Heap

	physical    handle
	version     uint32
	extensions  []string
	memoryTypes []memoryType
}

// Limits are a device's.
type Limits struct {
	BindingBytes, AllocationBytes int
	OffsetAlignment               int // of a binding, in bytes; at most 256
	SharedBytes, Invocations      int // of a workgroup
	Bindings                      int // of a shader
	Groups                        [3]int
}

// Features are the optional things that shaders may use. An open Device has them all enabled.
type Features struct {
	Float16, Int8, Int16, Storage8, Storage16 bool
	// KeepsNaNs says that a shader can ask for arithmetic that honours NaNs and infinities in float32.
	KeepsNaNs bool
	// Shapes are those in which a subgroup multiplies cooperative matrices of float16, with sums in float32.
	Shapes []Shape
	// SubgroupSize is certain only in a pipeline with WholeSubgroups, and that needs some Shapes.
	SubgroupSize int

	memoryModel, deviceScope bool
	// requiresSize says that the device has several sizes of subgroup, so that a pipeline must ask for one.
	requiresSize bool
}

// Shape is that of the product of [M, K] and [K, N].
type Shape struct{ M, N, K int }

// Heap is one of a device's memories. Free is all of it, unless the driver tells what programs have left.
type Heap struct{ Bytes, Free int }

const (
	extensionBudget      = "VK_EXT_memory_budget"
	extensionMatrices    = "VK_KHR_cooperative_matrix"
	extensionSubgroups   = "VK_EXT_subgroup_size_control"
	extensionPortability = "VK_KHR_portability_subset"
)

// Devices lists the devices, of which there is at least one.
func (i *Instance) Devices() ([]Info, error) {
	handles, err := list(i.library, handle(0), "vkEnumeratePhysicalDevices", i.instance)
	if err != nil {
		return nil, err
	} else if len(handles) == 0 {
		return nil, fmt.Errorf("%w: its drivers find no device; %s", ErrUnavailable, Remedy())
	}
	infos := make([]Info, len(handles))
	for index, physical := range handles {
		if infos[index], err = i.describe(physical); err != nil {
			return nil, err
		}
	}
	return infos, nil
}

func (i *Instance) describe(physical handle) (info Info, err error) {
	all := &properties2{header: header{kind: typeProperties2}}
	i.do("vkGetPhysicalDeviceProperties", physical, &all.apiVersion)
	info = Info{
		Name: goString(&all.name[0]), IDs: fmt.Sprintf("%04x:%04x:%x", all.vendorID, all.deviceID, all.driverVersion),
		TooOld: all.apiVersion < version12, physical: physical, version: all.apiVersion,
	}
	if all.deviceType <= uint32(Software) {
		info.Kind = Kind(all.deviceType)
	}
	if info.TooOld {
		return info, nil
	}
	info.extensions, err = extensionNames(i.library, "vkEnumerateDeviceExtensionProperties", physical, nil)
	if err != nil {
		return info, err
	}
	driver := &driverProperties{header: header{kind: typeDriverProperties}}
	core := &vulkan11Properties{header: header{kind: typeVulkan11Properties}}
	subgroups := &subgroupSizeControlProperties{header: header{kind: typeSubgroupSizeControlProperties}}
	floats := &floatControlsProperties{header: header{kind: typeFloatControlsProperties}}
	all.extend(&floats.header)
	all.extend(&driver.header)
	all.extend(&core.header)
	if info.controlsSubgroups() {
		all.extend(&subgroups.header)
	}
	i.do("vkGetPhysicalDeviceProperties2", physical, all)

	info.Driver = goString(&driver.name[0]) + " " + goString(&driver.info[0])
	const beyondAnyMemory = 1 << 60 // some drivers give the largest uint64
	info.Limits = Limits{
		BindingBytes:    int(all.limits.maxStorageBufferRange),
		AllocationBytes: int(min(core.maxMemoryAllocationSize, beyondAnyMemory)),
		OffsetAlignment: int(all.limits.minStorageBufferOffsetAlignment),
		SharedBytes:     int(all.limits.maxComputeSharedMemorySize),
		Invocations:     int(all.limits.maxComputeWorkGroupInvocations),
		Bindings:        int(all.limits.maxPerStageStorageBuffers),
	}
	for axis, count := range all.limits.maxComputeWorkGroupCount {
		info.Groups[axis] = int(count)
	}
	info.SubgroupSize = int(core.subgroupSize)
	info.KeepsNaNs = floats.signedZeroInfNanPreserveFloat32 != 0
	i.readMemory(&info)
	return info, i.readFeatures(&info, subgroups)
}

func (info *Info) has(extension string) bool { return slices.Contains(info.extensions, extension) }

func (info *Info) controlsSubgroups() bool {
	return info.version >= version13 || info.has(extensionSubgroups)
}

func (i *Instance) readMemory(info *Info) {
	memory := &memoryProperties2{header: header{kind: typeMemoryProperties2}}
	budget := &memoryBudgetProperties{header: header{kind: typeMemoryBudgetProperties}}
	if info.has(extensionBudget) {
		memory.extend(&budget.header)
	}
	i.do("vkGetPhysicalDeviceMemoryProperties2", info.physical, memory)
	info.memoryTypes = memory.types[:memory.typeCount]
	for index, heap := range memory.heaps[:memory.heapCount] {
		free := int(heap.size)
		if info.has(extensionBudget) {
			free = min(free, max(int(budget.budget[index])-int(budget.usage[index]), 0))
		}
		info.Heaps = append(info.Heaps, Heap{int(heap.size), free})
	}
}

// featureChain is for asking what a device has, and for enabling it.
type featureChain struct {
	core      features2
	core11    vulkan11Features
	core12    vulkan12Features
	subgroups subgroupSizeControlFeatures
	matrices  cooperativeMatrixFeatures
}

func newFeatureChain(withMatrices bool) *featureChain {
	c := new(featureChain)
	c.core.kind, c.core11.kind, c.core12.kind = typeFeatures2, typeVulkan11Features, typeVulkan12Features
	c.subgroups.kind, c.matrices.kind = typeSubgroupSizeControlFeatures, typeCooperativeMatrixFeatures
	c.core.extend(&c.core11.header)
	c.core.extend(&c.core12.header)
	if withMatrices {
		c.core.extend(&c.subgroups.header)
		c.core.extend(&c.matrices.header)
	}
	return c
}

// pairs gives each flag of the features its place in the chain.
func (c *featureChain) pairs(f *Features) map[*bool]*uint32 {
	return map[*bool]*uint32{
		&f.Int16: &c.core.has[featureInt16], &f.Storage16: &c.core11.has[featureStorage16],
		&f.Storage8: &c.core12.has[featureStorage8], &f.Float16: &c.core12.has[featureFloat16],
		&f.Int8: &c.core12.has[featureInt8], &f.memoryModel: &c.core12.has[featureMemoryModel],
		&f.deviceScope: &c.core12.has[featureMemoryModelDeviceScope],
	}
}

func (i *Instance) readFeatures(info *Info, sizes *subgroupSizeControlProperties) error {
	chain := newFeatureChain(info.has(extensionMatrices) && info.controlsSubgroups())
	i.do("vkGetPhysicalDeviceFeatures2", info.physical, &chain.core)
	for flag, place := range chain.pairs(&info.Features) {
		*flag = *place != 0
	}
	hasMatrices := chain.matrices.cooperativeMatrix != 0 && chain.subgroups.fullSubgroups != 0
	if !hasMatrices || !info.Float16 || !info.Storage16 || !info.memoryModel {
		return nil
	}
	if sizes.least < sizes.most {
		if chain.subgroups.sizeControl == 0 || sizes.requirableStages&shaderStageCompute == 0 {
			return nil
		}
		const usual = 32
		info.SubgroupSize, info.requiresSize = int(min(max(usual, sizes.least), sizes.most)), true
	}
	blank := cooperativeMatrixProperties{header: header{kind: typeCooperativeMatrixProperties}}
	offered, err := list(i.library, blank, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", info.physical)
	const half, single, subgroupScope = 0, 1, 3
	for _, p := range offered {
		fitting := p.aType == half && p.bType == half && p.cType == single && p.resultType == single
		if fitting && p.scope == subgroupScope && p.saturating == 0 {
			info.Shapes = append(info.Shapes, Shape{int(p.m), int(p.n), int(p.k)})
		}
	}
	return err
}
