#pragma once

#include <array>
#include <cstdint>

namespace tilery::runtime::vta {

// docs/vta-runtime.md defines each.
struct Counters {
  int64_t input_bytes = 0;
  int64_t weight_bytes = 0;
  int64_t accumulator_bytes = 0;
  int64_t uop_bytes = 0;
  int64_t output_bytes = 0;
  int64_t gemm_steps = 0;
  int64_t alu_steps = 0;
  int64_t cycles = 0;
  int64_t gemm_cycles = 0;

  Counters& operator+=(const Counters& other);
  bool operator==(const Counters&) const = default;
};

struct CounterName {
  const char* name;
  int64_t Counters::* field;
};

inline constexpr std::array<CounterName, 9> kCounterNames{{{"inp_load_nbytes", &Counters::input_bytes},
                                                           {"wgt_load_nbytes", &Counters::weight_bytes},
                                                           {"acc_load_nbytes", &Counters::accumulator_bytes},
                                                           {"uop_load_nbytes", &Counters::uop_bytes},
                                                           {"out_store_nbytes", &Counters::output_bytes},
                                                           {"gemm_counter", &Counters::gemm_steps},
                                                           {"alu_counter", &Counters::alu_steps},
                                                           {"cycle_count", &Counters::cycles},
                                                           {"gemm_cycles", &Counters::gemm_cycles}}};

inline Counters& Counters::operator+=(const Counters& other) {
  for (const CounterName& counter : kCounterNames) this->*counter.field += other.*counter.field;
  return *this;
}

}  // namespace tilery::runtime::vta
