#include "simulator/ptx_machine.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cstring>

namespace tilery::simulator {
namespace {

using Lanes = uint32_t;  // a bit for each

template <class Action>
void for_each_lane(Lanes lanes, const Action& action) {
  for (; lanes != 0; lanes &= lanes - 1) action(std::countr_zero(lanes));
}

class Warp {
 public:
  Warp(const Kernel& kernel, int first_thread, int threads, std::span<const uint64_t> arguments,
       const GlobalMemory& global)
      : kernel_(kernel),
        global_(global),
        first_thread_(first_thread),
        all_(UINT32_MAX >> (kWarpSize - threads)),
        registers_(kernel.registers.size()),
        locals_(kWarpSize * kernel.local_bytes, std::byte{0xff}) {
    for (size_t i = 0; i < registers_.size(); ++i) registers_[i].fill(kernel.registers[i]);
    for (size_t i = 0; i < arguments.size(); ++i) registers_[Kernel::kFirstParameter + i].fill(arguments[i]);
    for_each_lane(all_, [&](int lane) { registers_[Kernel::kThread][lane] = first_thread + lane; });
  }

  void start(int64_t block, SharedMemory& shared) {
    shared_ = &shared;
    registers_[Kernel::kBlock].fill(block);
    ready_ = {{0, all_}};
  }

  // Runs to the next barrier, and returns it. Null if the warp has ended.
  const Instruction* run() {
    while (true) {
      while (!ready_.empty()) run_earliest();
      if (waiting_.empty()) return nullptr;
      const auto [position, lanes] = *waiting_.begin();
      const Instruction& instruction = kernel_.code[position];
      if (lanes != (instruction.op == Op::Barrier ? all_ : UINT32_MAX))
        throw Fault("only part of a warp reaches " + instruction.text);
      waiting_.clear();
      ready_[position + 1] = lanes;
      if (instruction.op == Op::Barrier) return &instruction;
      execute(instruction, lanes);
    }
  }

 private:
  // Lanes that have parted meet again, because those that are behind run first.
  void run_earliest() {
    size_t position = ready_.begin()->first;
    Lanes lanes = ready_.begin()->second;
    ready_.erase(ready_.begin());
    for (; lanes != 0; ++position) {
      if (!ready_.empty() && ready_.begin()->first <= position) {
        ready_[position] |= lanes;
        return;
      }
      const Instruction& instruction = kernel_.code.at(position);
      const Lanes active = guarded(instruction, lanes);
      if (active == 0) continue;
      if (instruction.op < Op::Branch) {
        execute(instruction, active);
        continue;
      }
      lanes &= ~active;
      if (instruction.op == Op::Branch) ready_[instruction.offset] |= active;
      if (instruction.op >= Op::Barrier) waiting_[position] |= active;
    }
  }

  Lanes guarded(const Instruction& instruction, Lanes lanes) const {
    if (instruction.guard < 0) return lanes;
    Lanes set = 0;
    for_each_lane(lanes, [&](int lane) { set |= (registers_[instruction.guard][lane] & 1) << lane; });
    return instruction.is_guard_negated ? lanes & ~set : set;
  }

  void execute(const Instruction& instruction, Lanes lanes) try {
    switch (instruction.op) {
      case Op::Compute: return compute(instruction, lanes);
      case Op::Pack: return for_each_lane(lanes, [&](int lane) { pack(instruction, lane); });
      case Op::Unpack: return for_each_lane(lanes, [&](int lane) { unpack(instruction, lane); });
      case Op::Load: return load(instruction, lanes);
      case Op::Store: return store(instruction, lanes);
      case Op::AtomicMin: return for_each_lane(lanes, [&](int lane) { lower_word(instruction, lane); });
      case Op::Shuffle: return shuffle(instruction);
      case Op::LoadMatrices: return load_matrices(instruction);
      case Op::Multiply: return multiply(instruction);
      default: throw Fault("an instruction that the simulator lacks");
    }
  } catch (const Fault& fault) {
    throw Fault(std::string(fault.what()) + ": " + instruction.text);
  }

  void compute(const Instruction& instruction, Lanes lanes) {
    std::array<const Register*, Sources().size()> from{};
    for (size_t i = 0; i < from.size(); ++i)
      from[i] = &registers_[i < instruction.sources.size() ? instruction.sources[i] : 0];
    Register& to = registers_[instruction.results[0]];
    if (instruction.rounding != FE_TONEAREST) std::fesetround(instruction.rounding);
    for_each_lane(lanes, [&](int i) {
      to[i] = instruction.formula(instruction, {(*from[0])[i], (*from[1])[i], (*from[2])[i], (*from[3])[i]});
    });
    if (instruction.rounding != FE_TONEAREST) std::fesetround(FE_TONEAREST);
  }

  void pack(const Instruction& instruction, int lane) {
    const Type part{'b', instruction.types[0].bits / static_cast<int>(instruction.sources.size())};
    uint64_t whole = 0;
    for (size_t i = 0; i < instruction.sources.size(); ++i)
      whole |= static_cast<uint64_t>(to_integer(part, registers_[instruction.sources[i]][lane]))
               << (i * part.bits);
    registers_[instruction.results[0]][lane] = whole;
  }

  void unpack(const Instruction& instruction, int lane) {
    const size_t bits = instruction.types[0].bits / instruction.results.size();
    const uint64_t whole = registers_[instruction.sources[0]][lane];
    for (size_t i = 0; i < instruction.results.size(); ++i)
      registers_[instruction.results[i]][lane] = whole >> (i * bits);
  }

  std::byte* find(const Instruction& instruction, bool is_shared, int lane, size_t bytes) {
    uint64_t address = registers_[instruction.address][lane] + instruction.offset;
    if (is_shared) address &= UINT32_MAX;
    if (address % bytes != 0) throw Fault("a misaligned access");
    const bool writes = instruction.op == Op::Store;
    if (is_shared || address - kSharedStart < kSpaceBytes)
      return shared_->find(address, bytes, first_thread_ + lane, writes);
    if (const uint64_t offset = address - kLocalStart; offset < kernel_.local_bytes)
      return &locals_[lane * kernel_.local_bytes + offset];
    if (const uint64_t offset = address - kTablesStart; offset < kernel_.tables.size() && !writes)
      return const_cast<std::byte*>(&kernel_.tables[offset]);
    return global_.find(address, bytes);
  }

  void load(const Instruction& instruction, Lanes lanes) {
    const bool is_shared = instruction.has("shared");
    const size_t size = instruction.types[0].bits / 8;
    for_each_lane(lanes, [&](int lane) {
      const std::byte* from = find(instruction, is_shared, lane, size * instruction.results.size());
      for (size_t i = 0; i < instruction.results.size(); ++i) {
        uint64_t bits = 0;
        std::memcpy(&bits, from + i * size, size);
        registers_[instruction.results[i]][lane] = to_integer(instruction.types[0], bits);
      }
    });
  }

  void store(const Instruction& instruction, Lanes lanes) {
    const bool is_shared = instruction.has("shared");
    const size_t size = instruction.types[0].bits / 8;
    for_each_lane(lanes, [&](int lane) {
      std::byte* to = find(instruction, is_shared, lane, size * instruction.sources.size());
      for (size_t i = 0; i < instruction.sources.size(); ++i)
        std::memcpy(to + i * size, &registers_[instruction.sources[i]][lane], size);
    });
  }

  void lower_word(const Instruction& instruction, int lane) {
    int32_t& word = *reinterpret_cast<int32_t*>(find(instruction, false, lane, sizeof(int32_t)));
    const auto offered = static_cast<int32_t>(registers_[instruction.sources[0]][lane]);
    for (const int result : instruction.results) registers_[result][lane] = word;
    word = std::min(word, offered);
  }

  void shuffle(const Instruction& instruction) {
    const Register given = registers_[instruction.sources[0]];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const uint64_t other = (lane ^ registers_[instruction.sources[1]][lane]) % kWarpSize;
      registers_[instruction.results[0]][lane] = given[other];
    }
  }

  // Lane 8m + r gives the address of row r of matrix m. Lane 4r + p takes pair p of each matrix's row r.
  void load_matrices(const Instruction& instruction) {
    std::array<std::array<uint16_t, 8>, kWarpSize> rows{};
    for (int lane = 0; lane < 8 * std::ssize(instruction.results); ++lane)
      std::memcpy(&rows[lane], find(instruction, true, lane, sizeof rows[0]), sizeof rows[0]);
    const bool transposes = instruction.has("trans");
    for (size_t matrix = 0; matrix < instruction.results.size(); ++matrix) {
      const auto element = [&](int row, int column) -> uint32_t {
        return transposes ? rows[8 * matrix + column][row] : rows[8 * matrix + row][column];
      };
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const int row = lane / 4, column = lane % 4 * 2;
        registers_[instruction.results[matrix]][lane] = element(row, column) | element(row, column + 1) << 16;
      }
    }
  }

  // A line is a row of A or a column of B. It has eight words, of one element or two. Each register holds
  // four words of eight lines: lane 4r + w has word w of line r.
  void multiply(const Instruction& instruction) {
    using Line = std::array<double, 16>;
    const Type type = instruction.types[1];
    const int in_word = 32 / type.bits;
    std::array<Line, 16> a{};
    std::array<Line, 8> b{};
    const auto spread = [&](int source, Line* lines, int first_word) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const uint64_t word = registers_[instruction.sources[source]][lane];
        for (int i = 0; i < in_word; ++i)
          lines[lane / 4][(first_word + lane % 4) * in_word + i] = to_float(type, word >> (16 * i));
      }
    };
    for (int i = 0; i < 4; ++i) spread(i, &a[i % 2 == 0 ? 0 : 8], i / 2 * 4);
    for (int i = 0; i < 2; ++i) spread(4 + i, b.data(), i * 4);

    std::array<Register, 4> sums{};
    for (int i = 0; i < 4; ++i) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const Line &row = a[lane / 4 + i / 2 * 8], &column = b[lane % 4 * 2 + i % 2];
        double sum = to_float({'f', 32}, registers_[instruction.sources[6 + i]][lane]);
        for (size_t k = 0; k < row.size(); ++k) sum += row[k] * column[k];
        sums[i][lane] = std::bit_cast<uint32_t>(static_cast<float>(sum));
      }
    }
    for (int i = 0; i < 4; ++i) registers_[instruction.results[i]] = sums[i];
  }

  using Register = std::array<uint64_t, kWarpSize>;

  const Kernel& kernel_;
  const GlobalMemory& global_;
  SharedMemory* shared_ = nullptr;
  int first_thread_;
  Lanes all_;
  std::vector<Register> registers_;
  std::vector<std::byte> locals_;
  // Lanes, by the position of their next instruction.
  std::map<size_t, Lanes> ready_;
  std::map<size_t, Lanes> waiting_;
};

void run_block(std::span<Warp> warps, int64_t block, SharedMemory shared) {
  for (Warp& warp : warps) warp.start(block, shared);
  while (true) {
    const Instruction* barrier = warps[0].run();
    for (Warp& warp : warps.subspan(1)) {
      if (warp.run() != barrier) throw Fault("only part of a block reaches a barrier");
    }
    if (!barrier) return;
    shared.pass_barrier();
  }
}

}  // namespace

void run_grid(const Kernel& kernel, int64_t blocks, int threads, std::span<const uint64_t> arguments,
              const GlobalMemory& memory) {
  std::vector<Warp> warps;
  for (int first = 0; first < threads; first += kWarpSize)
    warps.emplace_back(kernel, first, std::min(threads - first, kWarpSize), arguments, memory);
  // Backwards, since no kernel may count on their order.
  for (int64_t block = blocks; block-- > 0;) run_block(warps, block, SharedMemory(kernel));
}

}  // namespace tilery::simulator
