package amdgpu

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// The scalar registers that have names.
const (
	vcc      = 106
	execMask = 126
)

type operandKind int

const (
	constant operandKind = iota
	scalar
	vector
)

// operand is a constant, or count registers from first on.
type operand struct {
	kind         operandKind
	first, count int
	value        uint64
	// negated flips the sign of a float.
	negated bool
}

// instruction is a line taken apart. Its name has no suffix for the encoding.
type instruction struct {
	line
	name      string
	operands  []operand
	modifiers map[string]string
	execute   func(*wave, *instruction)
}

var (
	encodingSuffix = regexp.MustCompile(`_(e32|e64|sdwa)$`)
	token          = regexp.MustCompile(`\w+\([^)]*\)|\w+:\[[^]]*]|[^ ,]+`)
	register       = regexp.MustCompile(`^(-?)([sv])\[?(\d+)(?::(\d+)])?$`)

	namedOperands = map[string]operand{
		"vcc": {kind: scalar, first: vcc, count: 2}, "vcc_lo": {kind: scalar, first: vcc, count: 1}, "vcc_hi": {kind: scalar, first: vcc + 1, count: 1},
		"exec": {kind: scalar, first: execMask, count: 2}, "exec_lo": {kind: scalar, first: execMask, count: 1},
		"exec_hi": {kind: scalar, first: execMask + 1, count: 1}, "off": {},
	}
)

func decode(l line) instruction {
	tokens := token.FindAllString(l.text, -1)
	in := instruction{line: l, name: encodingSuffix.ReplaceAllString(tokens[0], ""), modifiers: map[string]string{}}
	for _, text := range tokens[1:] {
		if o, ok := parseOperand(text); ok {
			in.operands = append(in.operands, o)
		} else {
			name, value, _ := strings.Cut(text, ":")
			in.modifiers[name] = value
		}
	}
	in.execute = meaningOf(in.name)
	return in
}

func parseOperand(text string) (operand, bool) {
	if o, ok := namedOperands[text]; ok {
		return o, true
	}
	if match := register.FindStringSubmatch(text); match != nil {
		o := operand{kind: scalar, count: 1, negated: match[1] != ""}
		if match[2] == "v" {
			o.kind = vector
		}
		o.first, _ = strconv.Atoi(match[3])
		if last, err := strconv.Atoi(match[4]); err == nil {
			o.count = last - o.first + 1
		}
		return o, true
	}
	if value, err := strconv.ParseInt(text, 0, 64); err == nil {
		return operand{value: uint64(value)}, true
	}
	if value, err := strconv.ParseUint(text, 0, 64); err == nil {
		return operand{value: value}, true
	}
	value, err := strconv.ParseFloat(text, 32)
	return operand{value: uint64(math.Float32bits(float32(value)))}, err == nil
}

// number is the value of a modifier such as offset:16, or 0 without it.
func (in *instruction) number(modifier string) uint64 {
	value, _ := strconv.ParseInt(in.modifiers[modifier], 0, 64)
	return uint64(value)
}

// selects reads one entry of a modifier such as op_sel:[1,0].
func (in *instruction) selects(modifier string, source int, unset bool) bool {
	if list, ok := in.modifiers[modifier]; ok {
		return list[1+2*source] == '1'
	}
	return unset
}

// field narrows a source to the byte or half that an SDWA instruction names.
func (in *instruction) field(source int, value uint64) uint64 {
	if len(in.modifiers) == 0 || source > 1 {
		return value
	}
	size, index, narrowed := strings.Cut(in.modifiers[[...]string{"src0_sel", "src1_sel"}[source]], "_")
	switch {
	case !narrowed:
		return value
	case size == "BYTE":
		return value >> (8 * (index[0] - '0')) & 0xFF
	}
	return value >> (16 * (index[0] - '0')) & 0xFFFF
}
