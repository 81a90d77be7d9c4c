//go:build gpu

package vulkan

import (
	"encoding/binary"
	"fmt"
	"unsafe"
)

// The most that one dispatch takes. Every device has so many push constants, but its Limits may have fewer Bindings.
const (
	PushWords    = 32
	MostBindings = 16
)

// Shader is a compute shader, with all that is fixed when it is compiled.
type Shader struct {
	Code      []byte   // SPIR-V
	Bindings  int      // storage buffers of set 0, numbered from 0
	Constants []uint32 // the specialisation constants, by their ids
	// WholeSubgroups is for cooperative matrices. Every subgroup is then full, and of the device's SubgroupSize, of
	// which the workgroup's width must be a multiple.
	WholeSubgroups bool
}

// Pipeline is a compiled Shader.
type Pipeline struct {
	device                    *Device
	handle, layout, setLayout handle
	bindings                  int
}

// NewPipeline compiles a shader. The pipeline must be freed.
func (d *Device) NewPipeline(shader Shader) (*Pipeline, error) {
	if shader.Bindings < 1 || shader.Bindings > MostBindings {
		return nil, fmt.Errorf("a shader cannot have %d bindings", shader.Bindings)
	}
	p := &Pipeline{device: d, bindings: shader.Bindings}
	err := p.layOut()
	if err == nil {
		err = p.compile(shader)
	}
	if err != nil {
		p.Free()
		return nil, err
	}
	return p, nil
}

func (p *Pipeline) layOut() error {
	bindings := make([]descriptorSetLayoutBinding, p.bindings)
	for index := range bindings {
		bindings[index] = descriptorSetLayoutBinding{
			binding: uint32(index), descriptorType: descriptorStorageBuffer, count: 1, stages: shaderStageCompute,
		}
	}
	set := descriptorSetLayoutCreateInfo{
		header: header{kind: typeDescriptorSetLayoutCreateInfo}, count: uint32(p.bindings), bindings: &bindings[0],
	}
	if err := p.device.create("vkCreateDescriptorSetLayout", &set, &p.setLayout); err != nil {
		return err
	}
	layout := pipelineLayoutCreateInfo{
		header: header{kind: typePipelineLayoutCreateInfo}, setCount: 1, sets: &p.setLayout,
		rangeCount: 1, ranges: &pushConstantRange{stages: shaderStageCompute, size: 4 * PushWords},
	}
	return p.device.create("vkCreatePipelineLayout", &layout, &p.layout)
}

func (p *Pipeline) compile(shader Shader) error {
	d, words := p.device, make([]uint32, len(shader.Code)/4) // embedded bytes may not be aligned
	if _, err := binary.Decode(shader.Code, binary.LittleEndian, words); err != nil {
		return err
	}
	stage := pipelineShaderStageCreateInfo{
		header: header{kind: typePipelineShaderStageCreateInfo}, stage: shaderStageCompute, entry: cString("main"),
		specialization: specialise(shader.Constants),
	}
	module := shaderModuleCreateInfo{
		header: header{kind: typeShaderModuleCreateInfo}, bytes: uint64(4 * len(words)), code: unsafe.SliceData(words),
	}
	if err := d.create("vkCreateShaderModule", &module, &stage.module); err != nil {
		return err
	}
	defer d.destroy("vkDestroyShaderModule", &stage.module)
	if shader.WholeSubgroups {
		const requireFullSubgroups = 0x2
		stage.flags = requireFullSubgroups
		if d.requiresSize {
			size := &requiredSubgroupSize{header{kind: typeRequiredSubgroupSize}, uint32(d.SubgroupSize)}
			stage.extend(&size.header)
		}
	}
	info := computePipelineCreateInfo{
		header: header{kind: typeComputePipelineCreateInfo}, stage: stage, layout: p.layout,
	}
	return d.try("vkCreateComputePipelines", d.handle, 0, 1, &info, nil, &p.handle)
}

func specialise(constants []uint32) *specializationInfo {
	if len(constants) == 0 {
		return nil
	}
	entries := make([]specializationMapEntry, len(constants))
	for id := range entries {
		entries[id] = specializationMapEntry{uint32(id), uint32(4 * id), 4}
	}
	return &specializationInfo{uint32(len(entries)), &entries[0], uint64(4 * len(constants)), &constants[0]}
}

// Free must wait until every queue that used the pipeline has finished or is closed.
func (p *Pipeline) Free() {
	p.device.destroy("vkDestroyPipeline", &p.handle)
	p.device.destroy("vkDestroyPipelineLayout", &p.layout)
	p.device.destroy("vkDestroyDescriptorSetLayout", &p.setLayout)
}
