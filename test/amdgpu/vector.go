package amdgpu

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
)

func float(value uint64) float32   { return math.Float32frombits(uint32(value)) }
func unfloat(value float32) uint64 { return uint64(math.Float32bits(value)) }
func low24(value uint64) uint64    { return value & 0xFFFFFF }

func fusedMultiplyAdd(a, b, c uint64) uint64 {
	return unfloat(float32(float64(float(a))*float64(float(b)) + float64(float(c))))
}

// laneOperations get their destination's old value after their sources.
var laneOperations = map[string]func(a, b, c uint64) uint64{
	"v_mov_b32":        func(a, _, _ uint64) uint64 { return a },
	"v_mov_b64":        func(a, _, _ uint64) uint64 { return a },
	"v_not_b32":        func(a, _, _ uint64) uint64 { return ^a },
	"v_bfrev_b32":      func(a, _, _ uint64) uint64 { return uint64(bits.Reverse32(uint32(a))) },
	"v_and_b32":        func(a, b, _ uint64) uint64 { return a & b },
	"v_or_b32":         func(a, b, _ uint64) uint64 { return a | b },
	"v_xor_b32":        func(a, b, _ uint64) uint64 { return a ^ b },
	"v_or3_b32":        func(a, b, c uint64) uint64 { return a | b | c },
	"v_and_or_b32":     func(a, b, c uint64) uint64 { return a&b | c },
	"v_lshlrev_b32":    func(a, b, _ uint64) uint64 { return b << (a & 31) },
	"v_lshrrev_b32":    func(a, b, _ uint64) uint64 { return low(b) >> (a & 31) },
	"v_ashrrev_i32":    func(a, b, _ uint64) uint64 { return uint64(signed(b) >> (a & 31)) },
	"v_lshlrev_b64":    func(a, b, _ uint64) uint64 { return b << (a & 63) },
	"v_lshrrev_b64":    func(a, b, _ uint64) uint64 { return b >> (a & 63) },
	"v_lshl_or_b32":    func(a, b, c uint64) uint64 { return a<<(b&31) | c },
	"v_lshl_add_u32":   func(a, b, c uint64) uint64 { return a<<(b&31) + c },
	"v_lshl_add_u64":   func(a, b, c uint64) uint64 { return a<<(b&7) + c },
	"v_add_lshl_u32":   func(a, b, c uint64) uint64 { return (a + b) << (c & 31) },
	"v_alignbit_b32":   func(a, b, c uint64) uint64 { return (a<<32 | low(b)) >> (c & 31) },
	"v_bfe_u32":        func(a, b, c uint64) uint64 { return low(a) >> (b & 31) & (1<<(c&31) - 1) },
	"v_add_u32":        func(a, b, _ uint64) uint64 { return a + b },
	"v_add3_u32":       func(a, b, c uint64) uint64 { return a + b + c },
	"v_sub_u32":        func(a, b, _ uint64) uint64 { return a - b },
	"v_subrev_u32":     func(a, b, _ uint64) uint64 { return b - a },
	"v_min_u32":        func(a, b, _ uint64) uint64 { return min(low(a), low(b)) },
	"v_max_u32":        func(a, b, _ uint64) uint64 { return max(low(a), low(b)) },
	"v_mul_lo_u32":     func(a, b, _ uint64) uint64 { return a * b },
	"v_mul_hi_u32":     func(a, b, _ uint64) uint64 { return low(a) * low(b) >> 32 },
	"v_mul_u32_u24":    func(a, b, _ uint64) uint64 { return low24(a) * low24(b) },
	"v_mad_u32_u24":    func(a, b, c uint64) uint64 { return low24(a)*low24(b) + c },
	"v_add_f32":        func(a, b, _ uint64) uint64 { return unfloat(float(a) + float(b)) },
	"v_mul_f32":        func(a, b, _ uint64) uint64 { return unfloat(float(a) * float(b)) },
	"v_fmac_f32":       fusedMultiplyAdd,
	"v_fmamk_f32":      fusedMultiplyAdd,
	"v_mac_f32":        func(a, b, c uint64) uint64 { return unfloat(float32(float(a)*float(b)) + float(c)) },
	"v_madmk_f32":      func(a, b, c uint64) uint64 { return unfloat(float32(float(a)*float(b)) + float(c)) },
	"v_rcp_f32":        func(a, _, _ uint64) uint64 { return unfloat(1 / float(a)) },
	"v_rcp_iflag_f32":  func(a, _, _ uint64) uint64 { return unfloat(1 / float(a)) },
	"v_trunc_f32":      func(a, _, _ uint64) uint64 { return unfloat(float32(math.Trunc(float64(float(a))))) },
	"v_cvt_f32_u32":    func(a, _, _ uint64) uint64 { return unfloat(float32(uint32(a))) },
	"v_cvt_f32_i32":    func(a, _, _ uint64) uint64 { return unfloat(float32(int32(a))) },
	"v_cvt_u32_f32":    func(a, _, _ uint64) uint64 { return uint64(min(max(float64(float(a)), 0), math.MaxUint32)) },
	"v_cvt_f32_ubyte0": func(a, _, _ uint64) uint64 { return unfloat(float32(uint8(a))) },
}

// carryOperations write a mask of carries as their second operand. Those that take a third source read a mask.
var carryOperations = map[string]func(a, b, carry uint64) uint64{
	"v_add_co_u32":     func(a, b, _ uint64) uint64 { return a + b },
	"v_addc_co_u32":    func(a, b, carry uint64) uint64 { return a + b + carry },
	"v_sub_co_u32":     func(a, b, _ uint64) uint64 { return a - b },
	"v_subb_co_u32":    func(a, b, carry uint64) uint64 { return a - b - carry },
	"v_subrev_co_u32":  func(a, b, _ uint64) uint64 { return b - a },
	"v_subbrev_co_u32": func(a, b, carry uint64) uint64 { return b - a - carry },
}

// sources reads the operands from first on, and then the destination.
func (w *wave) sources(in *instruction, first, lane int) (values [4]uint64) {
	for i, o := range in.operands[first:] {
		values[i] = in.field(i, w.read(o, lane))
	}
	values[len(in.operands)-first] = w.read(in.operands[0], lane)
	return values
}

func eachLane(compute func(in *instruction, s [4]uint64, lane int) uint64) meaning {
	return func(w *wave, in *instruction) {
		for lane := range w.activeLanes() {
			w.write(in.operands[0], lane, compute(in, w.sources(in, 1, lane), lane))
		}
	}
}

func eachLaneWithCarry(compute func(s [4]uint64, lane int) (result, carry uint64)) meaning {
	return func(w *wave, in *instruction) {
		var carries uint64
		for lane := range w.activeLanes() {
			result, carry := compute(w.sources(in, 2, lane), lane)
			w.write(in.operands[0], lane, result)
			carries |= carry << lane
		}
		w.write(in.operands[1], 0, carries)
	}
}

func half(value uint64, high bool) uint64 { return low(value >> (32 * bit(high))) }

// packed works on two floats at once. Its modifiers say which half of each source goes into each result.
func packed(operate func(a, b, _ uint64) uint64) meaning {
	return eachLane(func(in *instruction, s [4]uint64, _ int) uint64 {
		result := func(modifier string, unset bool) uint64 {
			return operate(half(s[0], in.selects(modifier, 0, unset)), half(s[1], in.selects(modifier, 1, unset)), 0)
		}
		return result("op_sel", false) | result("op_sel_hi", true)<<32
	})
}

func vectorMeaning(name string) meaning {
	if operate, ok := laneOperations[name]; ok {
		return eachLane(func(_ *instruction, s [4]uint64, _ int) uint64 { return operate(s[0], s[1], s[2]) })
	}
	if operate, ok := carryOperations[name]; ok {
		return eachLaneWithCarry(func(s [4]uint64, lane int) (uint64, uint64) {
			result := operate(low(s[0]), low(s[1]), s[2]>>lane&1)
			return result, result >> 32 & 1
		})
	}
	switch name {
	case "v_mad_u64_u32":
		return eachLaneWithCarry(func(s [4]uint64, _ int) (uint64, uint64) { return bits.Add64(low(s[0])*low(s[1]), s[2], 0) })
	case "v_cndmask_b32":
		return eachLane(func(_ *instruction, s [4]uint64, lane int) uint64 { return s[s[2]>>lane&1] })
	case "v_bitop3_b32":
		return eachLane(func(in *instruction, s [4]uint64, _ int) uint64 {
			return applyTruthTable(in.number("bitop3"), s[0], s[1], s[2])
		})
	case "v_mbcnt_lo_u32_b32":
		return eachLane(func(_ *instruction, s [4]uint64, lane int) uint64 { return lanesBelow(low(s[0]), lane) + s[1] })
	case "v_mbcnt_hi_u32_b32":
		return eachLane(func(_ *instruction, s [4]uint64, lane int) uint64 { return lanesBelow(s[0]<<32, lane) + s[1] })
	case "v_pk_add_f32":
		return packed(laneOperations["v_add_f32"])
	case "v_pk_mul_f32":
		return packed(laneOperations["v_mul_f32"])
	case "v_pk_mov_b32":
		return eachLane(func(in *instruction, s [4]uint64, _ int) uint64 {
			return half(s[0], in.selects("op_sel", 0, false)) | half(s[1], in.selects("op_sel", 1, false))<<32
		})
	case "v_readfirstlane_b32":
		return func(w *wave, in *instruction) {
			w.write(in.operands[0], 0, w.read(in.operands[1], bits.TrailingZeros64(w.exec())%lanes))
		}
	case "v_readlane_b32":
		return func(w *wave, in *instruction) {
			w.write(in.operands[0], 0, w.read(in.operands[1], int(w.read(in.operands[2], 0)%lanes)))
		}
	case "v_writelane_b32":
		return func(w *wave, in *instruction) {
			w.write(in.operands[0], int(w.read(in.operands[2], 0)%lanes), w.read(in.operands[1], 0))
		}
	}
	return nil
}

func applyTruthTable(table, a, b, c uint64) (result uint64) {
	for i := range 32 {
		result |= table >> (a>>i&1<<2 | b>>i&1<<1 | c>>i&1) & 1 << i
	}
	return result
}

func lanesBelow(mask uint64, lane int) uint64 { return uint64(bits.OnesCount64(mask & (1<<lane - 1))) }

func memoryMeaning(name string) meaning {
	// A global address is the sum of a vector operand, the last operand and the offset.
	global := func(address int, access func(w *wave, data operand, lane int, address uint64)) meaning {
		return func(w *wave, in *instruction) {
			for lane := range w.activeLanes() {
				access(w, in.operands[1-address], lane, w.read(in.operands[address], lane)+w.read(in.operands[2], lane)+in.number("offset"))
			}
		}
	}
	switch {
	case strings.HasPrefix(name, "s_load_dword"):
		return func(w *wave, in *instruction) {
			w.load(in.operands[0], 0, w.read(in.operands[1], 0)+w.read(in.operands[2], 0)+in.number("offset"))
		}
	case strings.HasPrefix(name, "global_load_dword"):
		return global(1, (*wave).load)
	case strings.HasPrefix(name, "global_store_dword"):
		return global(0, (*wave).store)
	case name == "global_atomic_umin_x2":
		return global(0, func(w *wave, data operand, lane int, address uint64) {
			if w.read(data, lane) < binary.LittleEndian.Uint64(w.view(address, 8)) {
				w.store(data, lane, address)
			}
		})
	}
	return nil
}
