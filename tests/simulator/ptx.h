// PTX, as far as NVRTC writes it for Tilery's kernels, in a form that the CPU can interpret.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::simulator {

inline constexpr int kWarpSize = 32;

// Each state space has its own range of addresses, so converting an address changes nothing.
inline constexpr uint64_t kSpaceBytes = 1 << 24;
inline constexpr uint64_t kSharedStart = 1 * kSpaceBytes;
inline constexpr uint64_t kLocalStart = 2 * kSpaceBytes;
inline constexpr uint64_t kTablesStart = 3 * kSpaceBytes;

// What would stop a GPU, or make its results depend on chance.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Type {
  char kind = 'b';  // the first letter of its name: s, u, b, f, p(red) or t(f32); but 'h' for bf16
  int bits = 64;
};

struct Instruction;
// A register's bits beyond those of its type mean nothing.
using Sources = std::array<uint64_t, 4>;
using Formula = uint64_t (*)(const Instruction&, const Sources&);

enum class Op {
  Unknown,  // which faults only if it is reached
  Compute,
  Pack,
  Unpack,
  Load,
  Store,
  AtomicMin,
  Branch,
  Return,
  // These wait for other threads.
  Barrier,
  Shuffle,
  LoadMatrices,
  Multiply,
};

struct Instruction {
  std::string text;
  std::vector<std::string> words;  // of the opcode: "ld", "shared", "v4", "f32"
  std::vector<Type> types;
  Op op = Op::Unknown;
  Formula formula = nullptr;
  int rounding = 0;  // as <cfenv> has it
  bool saturates = false;
  unsigned accepted_orders = 0;  // of a comparison

  // Numbers of registers. Constants, parameters and the addresses of arrays are in registers too.
  int guard = -1;
  bool is_guard_negated = false;
  std::vector<int> results;
  std::vector<int> sources;
  int address = -1;
  int64_t offset = 0;  // from the address, or the position that a branch goes to

  bool has(std::string_view word) const;
};

struct Kernel {
  static constexpr int kThread = 0;
  static constexpr int kBlock = 1;
  static constexpr int kFirstParameter = 2;

  int parameter_count = 0;
  int most_threads = 1024;
  std::vector<uint64_t> registers;  // their first values
  std::vector<Instruction> code;
  // The ends of the arrays, by their starts.
  std::map<uint64_t, uint64_t, std::greater<>> shared_arrays;
  uint64_t shared_bytes = 0;
  uint64_t local_bytes = 0;
  std::vector<std::byte> tables;
};

// By name. Throws a Fault if the text is not PTX.
std::map<std::string, Kernel> parse_ptx(std::string_view text);

// Sets the formula of an instruction that computes each thread's result from that thread's sources, and what
// the formula reads. Returns false for any other.
bool choose_formula(Instruction& instruction);

// Of the low bits.
int64_t to_integer(Type type, uint64_t bits);
double to_float(Type type, uint64_t bits);

}  // namespace tilery::simulator
