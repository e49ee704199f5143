#include "runtime/vta/isa.h"

#include <algorithm>

#include "support/error.h"

namespace tilery::runtime::vta {
namespace {

constexpr int kWordBits = 64;

// Goes through fields in order, so that one list of them serves to write, to read and to measure.
class Fields {
 public:
  enum class Mode { Write, Read, Measure };

  explicit Fields(Mode mode, const Bits& bits = {}) : mode_(mode), bits_(bits) {}

  const Bits& bits() const { return bits_; }
  int position() const { return position_; }

  void number(const char* name, int width, int64_t& value, bool is_signed = false) {
    if (position_ < kWordBits && position_ + width > kWordBits) position_ = kWordBits;
    const int start = position_;
    position_ += width;
    if (mode_ == Mode::Measure) return;
    const int64_t count = int64_t{1} << width;
    const int64_t least = is_signed ? -count / 2 : 0;
    if (mode_ == Mode::Write && (value < least || value >= least + count))
      throw invalid_input("the field '{}' is {}, which does not fit its {} bits", name, value, width);
    if (width == 0) return;
    TILERY_ASSERT(position_ <= 2 * kWordBits);
    uint64_t& word = bits_[start / kWordBits];
    if (mode_ == Mode::Write) {
      word |= static_cast<uint64_t>(value & (count - 1)) << start % kWordBits;
    } else {
      value = static_cast<int64_t>(word >> start % kWordBits) & (count - 1);
      if (value >= least + count) value -= count;
    }
  }

  void flag(bool& value) {
    int64_t wide = value ? 1 : 0;
    number("", 1, wide);
    value = wide != 0;
  }

  template <class Enum>
  void choice(const char* name, Enum& value, Enum last) {
    auto wide = static_cast<int64_t>(value);
    number(name, 3, wide);
    if (wide > static_cast<int64_t>(last)) throw invalid_model("there is no {} {}", name, wide);
    value = static_cast<Enum>(wide);
  }

 private:
  Mode mode_;
  Bits bits_;
  int position_ = 0;
};

void list(Fields& fields, Transfer& transfer) {
  fields.choice("memory_type", transfer.memory, Memory::Accumulator8);
  fields.number("sram_base", 16, transfer.sram_base);
  fields.number("dram_base", 32, transfer.dram_base);
  fields.number("y_size", 16, transfer.y_size);
  fields.number("x_size", 16, transfer.x_size);
  fields.number("x_stride", 16, transfer.x_stride);
  fields.number("y_pad_0", 4, transfer.y_pad[0]);
  fields.number("y_pad_1", 4, transfer.y_pad[1]);
  fields.number("x_pad_0", 4, transfer.x_pad[0]);
  fields.number("x_pad_1", 4, transfer.x_pad[1]);
}

void list(Fields& fields, Computation& computation, bool is_gemm, const Config& config) {
  const int dst_bits = config.index_bits(Memory::Accumulator);
  const int src_bits = is_gemm ? config.index_bits(Memory::Input) : dst_bits;
  fields.flag(computation.reset);
  fields.number("uop_bgn", config.index_bits(Memory::Uop), computation.uop_begin);
  fields.number("uop_end", config.index_bits(Memory::Uop) + 1, computation.uop_end);
  fields.number("iter_out", 14, computation.outer.extent);
  fields.number("iter_in", 14, computation.inner.extent);
  fields.number("dst_factor_out", dst_bits, computation.outer.dst);
  fields.number("dst_factor_in", dst_bits, computation.inner.dst);
  fields.number("src_factor_out", src_bits, computation.outer.src);
  fields.number("src_factor_in", src_bits, computation.inner.src);
  if (is_gemm) {
    fields.number("wgt_factor_out", config.index_bits(Memory::Weight), computation.outer.weight);
    fields.number("wgt_factor_in", config.index_bits(Memory::Weight), computation.inner.weight);
  } else {
    fields.choice("alu_opcode", computation.op, AluOp::Mul);
    fields.flag(computation.uses_immediate);
    fields.number("imm", 16, computation.immediate, true);
  }
}

void list(Fields& fields, Instruction& instruction, const Config& config) {
  fields.choice("opcode", instruction.opcode, Opcode::Alu);
  for (bool* flag :
       {&instruction.pop_prev, &instruction.pop_next, &instruction.push_prev, &instruction.push_next})
    fields.flag(*flag);
  if (instruction.is_transfer()) {
    list(fields, instruction.transfer);
  } else if (instruction.opcode != Opcode::Finish) {
    list(fields, instruction.computation, instruction.opcode == Opcode::Gemm, config);
  }
}

void list(Fields& fields, MicroOp& op, const Config& config) {
  const int dst_bits = config.index_bits(Memory::Accumulator);
  fields.number("dst_idx", dst_bits, op.dst);
  fields.number("src_idx", std::max(dst_bits, config.index_bits(Memory::Input)), op.src);
  fields.number("wgt_idx", config.index_bits(Memory::Weight), op.weight);
}

template <class Record>
Fields listed(Fields::Mode mode, Record record, const Config& config) {
  Fields fields(mode);
  list(fields, record, config);
  return fields;
}

template <class Record>
Record read(const Bits& bits, const Config& config) {
  Fields fields(Fields::Mode::Read, bits);
  Record record;
  list(fields, record, config);
  return record;
}

}  // namespace

Unit Instruction::unit() const {
  if (opcode == Opcode::Store) return Unit::Store;
  const bool is_factor = transfer.memory == Memory::Input || transfer.memory == Memory::Weight;
  return opcode == Opcode::Load && is_factor ? Unit::Load : Unit::Compute;
}

Bits encode(const Instruction& instruction, const Config& config) {
  return listed(Fields::Mode::Write, instruction, config).bits();
}

uint32_t encode(const MicroOp& op, const Config& config) {
  return static_cast<uint32_t>(listed(Fields::Mode::Write, op, config).bits()[0]);
}

Instruction decode(const Bits& bits, const Config& config) { return read<Instruction>(bits, config); }

MicroOp decode(uint32_t bits, const Config& config) { return read<MicroOp>({bits, 0}, config); }

int bits_needed(Opcode opcode, const Config& config) {
  return listed(Fields::Mode::Measure, Instruction{.opcode = opcode}, config).position();
}

}  // namespace tilery::runtime::vta
