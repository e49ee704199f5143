// Prints this CPU's peak of float32 operations in a second, on the given number of threads. It shares nothing
// with Tilery, whose own peak it checks. Build it with -O2 -march=native -ffp-contract=fast -fopenmp.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__AVX512F__)
enum { kVectorBytes = 64, kChains = 24 };
#elif defined(__AVX__)
enum { kVectorBytes = 32, kChains = 12 };
#elif defined(__aarch64__)
enum { kVectorBytes = 16, kChains = 24 };
#else
enum { kVectorBytes = 16, kChains = 12 };
#endif
enum { kLanes = kVectorBytes / sizeof(float), kSteps = 1000000, kRepeats = 100 };

typedef float Vector __attribute__((vector_size(kVectorBytes)));

// These keep the compiler from folding the loop or dropping it.
static volatile float opaque_one = 1;
static volatile float sink;

static float multiply_and_add(float seed) {
  Vector sums[kChains];
#pragma GCC unroll 24
  for (int i = 0; i < kChains; ++i) sums[i] = (Vector){0} + seed * (float)i;
  const Vector factor = (Vector){0} + 0.5F * seed;
  const Vector term = (Vector){0} + seed;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (int i = 0; i < kChains; ++i) sums[i] = sums[i] * factor + term;
  }
  Vector total = {0};
#pragma GCC unroll 24
  for (int i = 0; i < kChains; ++i) total += sums[i];
  float result = 0;
  for (int lane = 0; lane < kLanes; ++lane) result += total[lane];
  return result;
}

int main(int argc, char** argv) {
  const int threads = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 1;
  double best = 0;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const double start = omp_get_wtime();
    float total = 0;
#pragma omp parallel num_threads(threads) reduction(+ : total)
    total += multiply_and_add(opaque_one);
    sink = total;
    const double rate = 2.0 * threads * kSteps * kChains * kLanes / (omp_get_wtime() - start);
    if (rate > best) best = rate;
  }
  printf("%.0f\n", best);
  return 0;
}
