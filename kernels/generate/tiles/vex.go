package main

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

var dotOpcodes = map[string]uint32{"VPDPBUSD": 0x50, "VPDPWSSD": 0x52}

// encodeAVXVNNI spells out the dot products of the 256-bit routines. Go's assembler knows only their AVX-512
// encoding, which the processors with AVX-VNNI alone do not run. It follows the allocation of registers.
func encodeAVXVNNI(function *ir.Function) error {
	if !strings.HasSuffix(function.Name, "AVXVNNI") {
		return nil
	}
	var nodes []ir.Node
	for _, node := range function.Nodes {
		instruction, _ := node.(*ir.Instruction)
		if instruction == nil || dotOpcodes[instruction.Opcode] == 0 {
			nodes = append(nodes, node)
			continue
		}
		var numbers [3]uint32 // second source, first source, sum
		for index, register := range instruction.Operands {
			numbers[index] = uint32(register.(reg.Physical).PhysicalIndex())
			if numbers[index] > 15 {
				return fmt.Errorf("%s needs more than 16 registers", function.Name)
			}
		}
		// VEX.256.66.0F38.W0 opcode /r, in which the registers' high bits and the first source are inverted.
		second, first, sum := numbers[0], numbers[1], numbers[2]
		prefix := 0xc4 | (0xe2^sum>>3<<7^second>>3<<5)<<8 | (0x7d^first<<3)<<16
		nodes = append(nodes,
			&ir.Instruction{
				Opcode: "LONG", Operands: []operand.Op{operand.U32(prefix | dotOpcodes[instruction.Opcode]<<24)},
			},
			&ir.Instruction{Opcode: "BYTE", Operands: []operand.Op{operand.U8(0xc0 | sum&7<<3 | second&7)}})
	}
	function.Nodes = nodes
	return nil
}
