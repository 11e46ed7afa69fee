package amdgpu

import (
	"cmp"
	"math/bits"
	"regexp"
	"strings"
)

// hardwareID is what every wave reads from HW_ID: CU 5 of shader array 1 of shader engine 6.
const hardwareID = 6<<13 | 1<<12 | 5<<8

type meaning = func(*wave, *instruction)

// meaningOf returns what an instruction does. One that is not known fails only if it is reached.
func meaningOf(name string) meaning {
	for _, find := range []func(string) meaning{controlMeaning, scalarMeaning, comparisonMeaning, vectorMeaning, memoryMeaning} {
		if found := find(name); found != nil {
			return found
		}
	}
	return func(*wave, *instruction) { panic("the emulator does not know this instruction") }
}

var branchConditions = map[string]func(*wave) bool{
	"s_branch":         func(*wave) bool { return true },
	"s_cbranch_scc0":   func(w *wave) bool { return !w.scc },
	"s_cbranch_scc1":   func(w *wave) bool { return w.scc },
	"s_cbranch_vccz":   func(w *wave) bool { return w.scalars[vcc]|w.scalars[vcc+1] == 0 },
	"s_cbranch_vccnz":  func(w *wave) bool { return w.scalars[vcc]|w.scalars[vcc+1] != 0 },
	"s_cbranch_execz":  func(w *wave) bool { return w.exec() == 0 },
	"s_cbranch_execnz": func(w *wave) bool { return w.exec() != 0 },
}

func controlMeaning(name string) meaning {
	if taken, ok := branchConditions[name]; ok {
		return func(w *wave, in *instruction) {
			if taken(w) {
				w.branch(in)
			}
		}
	}
	switch name {
	// No kernel that is emulated passes data across a barrier.
	case "s_nop", "s_waitcnt", "s_barrier", "buffer_wbl2", "buffer_inv", "buffer_invl2", "buffer_wbinvl1_vol":
		return func(*wave, *instruction) {}
	case "s_memrealtime":
		return func(w *wave, in *instruction) { w.write(in.operands[0], 0, w.clock) }
	case "s_getreg_b32":
		return func(w *wave, in *instruction) {
			value, known := map[string]uint64{"hwreg(HW_REG_HW_ID)": hardwareID, "hwreg(HW_REG_XCC_ID, 0, 4)": w.xcc}[in.text[strings.Index(in.text, "hwreg"):]]
			if !known {
				panic("the emulator does not know this register")
			}
			w.write(in.operands[0], 0, value)
		}
	}
	return nil
}

func low(value uint64) uint64   { return uint64(uint32(value)) }
func signed(value uint64) int64 { return int64(int32(value)) }

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// bitwise operations set SCC if their result is not zero, and come in two widths.
var bitwise = map[string]func(a, b uint64, width uint64) uint64{
	"and":   func(a, b, _ uint64) uint64 { return a & b },
	"or":    func(a, b, _ uint64) uint64 { return a | b },
	"xor":   func(a, b, _ uint64) uint64 { return a ^ b },
	"nor":   func(a, b, _ uint64) uint64 { return ^(a | b) },
	"andn2": func(a, b, _ uint64) uint64 { return a &^ b },
	"orn2":  func(a, b, _ uint64) uint64 { return a | ^b },
	"not":   func(a, _, _ uint64) uint64 { return ^a },
	"lshl":  func(a, b, width uint64) uint64 { return a << (b % width) },
	"lshr":  func(a, b, width uint64) uint64 { return a >> (b % width) },
	"bfe":   func(a, b, width uint64) uint64 { return a >> (b % width) & (1<<(b>>16&127) - 1) },
}

var bitwiseName = regexp.MustCompile(`^s_([a-z2]+)(_saveexec)?_[bu](32|64)$`)

// arithmetic operations take SCC and return its new value.
var arithmetic = map[string]func(a, b uint64, scc bool) (uint64, bool){
	"s_mov_b32":     func(a, _ uint64, scc bool) (uint64, bool) { return a, scc },
	"s_mov_b64":     func(a, _ uint64, scc bool) (uint64, bool) { return a, scc },
	"s_movk_i32":    func(a, _ uint64, scc bool) (uint64, bool) { return uint64(int16(a)), scc },
	"s_brev_b32":    func(a, _ uint64, scc bool) (uint64, bool) { return uint64(bits.Reverse32(uint32(a))), scc },
	"s_ff1_i32_b64": func(a, _ uint64, scc bool) (uint64, bool) { return uint64(bits.TrailingZeros64(a)) | -bit(a == 0), scc },
	"s_mul_i32":     func(a, b uint64, scc bool) (uint64, bool) { return a * b, scc },
	"s_mul_hi_u32":  func(a, b uint64, scc bool) (uint64, bool) { return low(a) * low(b) >> 32, scc },
	"s_min_u32":     func(a, b uint64, _ bool) (uint64, bool) { return min(low(a), low(b)), low(a) < low(b) },
	"s_max_u32":     func(a, b uint64, _ bool) (uint64, bool) { return max(low(a), low(b)), low(a) > low(b) },
	"s_add_u32":     func(a, b uint64, _ bool) (uint64, bool) { return withCarry(low(a) + low(b)) },
	"s_addc_u32":    func(a, b uint64, scc bool) (uint64, bool) { return withCarry(low(a) + low(b) + bit(scc)) },
	"s_sub_u32":     func(a, b uint64, _ bool) (uint64, bool) { return withCarry(low(a) - low(b)) },
	"s_subb_u32":    func(a, b uint64, scc bool) (uint64, bool) { return withCarry(low(a) - low(b) - bit(scc)) },
	"s_add_i32":     func(a, b uint64, _ bool) (uint64, bool) { return withOverflow(signed(a) + signed(b)) },
	"s_sub_i32":     func(a, b uint64, _ bool) (uint64, bool) { return withOverflow(signed(a) - signed(b)) },
	"s_addk_i32":    func(a, b uint64, _ bool) (uint64, bool) { return withOverflow(signed(a) + int64(int16(b))) },
	"s_mulk_i32":    func(a, b uint64, scc bool) (uint64, bool) { return a * uint64(int16(b)), scc },
	"s_cselect_b32": selectBySCC,
	"s_cselect_b64": selectBySCC,
}

func withCarry(sum uint64) (uint64, bool)   { return sum, sum>>32 != 0 }
func withOverflow(sum int64) (uint64, bool) { return uint64(sum), sum != int64(int32(sum)) }

func selectBySCC(a, b uint64, scc bool) (uint64, bool) {
	if scc {
		return a, scc
	}
	return b, scc
}

func scalarMeaning(name string) meaning {
	if operate, ok := arithmetic[name]; ok {
		first := 1
		if name == "s_addk_i32" || name == "s_mulk_i32" {
			first = 0
		}
		return func(w *wave, in *instruction) {
			var result uint64
			result, w.scc = operate(w.read(in.operands[first], 0), w.read(in.operands[len(in.operands)-1], 0), w.scc)
			w.write(in.operands[0], 0, result)
		}
	}
	match := bitwiseName.FindStringSubmatch(name)
	if match == nil || bitwise[match[1]] == nil {
		return nil
	}
	operate := bitwise[match[1]]
	if match[2] != "" {
		return func(w *wave, in *instruction) {
			saved := w.exec()
			w.setExec(operate(w.read(in.operands[1], 0), saved, 64))
			w.write(in.operands[0], 0, saved)
			w.scc = w.exec() != 0
		}
	}
	return func(w *wave, in *instruction) {
		width := 32 * uint64(in.operands[0].count)
		a, b := w.read(in.operands[1], 0)&(1<<width-1), w.read(in.operands[len(in.operands)-1], 0)
		w.write(in.operands[0], 0, operate(a, b, width))
		w.scc = w.read(in.operands[0], 0) != 0
	}
}

var comparisonName = regexp.MustCompile(`^([sv])_cmp(k?)_(eq|ne|lg|lt|le|gt|ge)_(u32|i32|u64|i64)$`)

// outcomes tells whether a condition holds for less, equal and greater.
var outcomes = map[string][3]bool{
	"eq": {false, true, false}, "ne": {true, false, true}, "lg": {true, false, true},
	"lt": {true, false, false}, "le": {true, true, false}, "gt": {false, false, true}, "ge": {false, true, true},
}

var orders = map[string]func(a, b uint64) int{
	"u32": func(a, b uint64) int { return cmp.Compare(low(a), low(b)) },
	"i32": func(a, b uint64) int { return cmp.Compare(signed(a), signed(b)) },
	"i64": func(a, b uint64) int { return cmp.Compare(int64(a), int64(b)) },
	"u64": cmp.Compare[uint64],
}

func comparisonMeaning(name string) meaning {
	match := comparisonName.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	holds, order := outcomes[match[3]], orders[match[4]]
	if match[1] == "s" {
		return func(w *wave, in *instruction) {
			b := w.read(in.operands[1], 0)
			if match[2] == "k" && match[4] == "i32" {
				b = uint64(int16(b))
			}
			w.scc = holds[1+order(w.read(in.operands[0], 0), b)]
		}
	}
	return func(w *wave, in *instruction) {
		var mask uint64
		for lane := range w.activeLanes() {
			s := w.sources(in, 1, lane)
			mask |= bit(holds[1+order(s[0], s[1])]) << lane
		}
		w.write(in.operands[0], 0, mask)
	}
}
