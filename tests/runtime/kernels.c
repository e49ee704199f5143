/* Hand-written kernels, so that the runtime's tests need no compiler. See support/kernel_abi.h. */
#include <stdint.h>
#include <string.h>

#pragma GCC visibility push(default)

typedef int32_t (*Task)(void* closure, int64_t begin, int64_t end, void* scratch);
typedef struct Context {
  int32_t (*parallel_for)(const struct Context* context, Task task, void* closure, int64_t count);
} Context;

/* The tests patch this text to make a library that differs from this one. */
static const volatile char kMarker[] = "marker:A";

int32_t read_marker(void* const* buffers, const int64_t* dims, const Context* context) {
  (void)buffers, (void)dims, (void)context;
  return kMarker[7];
}

static int32_t add_range(void* closure, int64_t begin, int64_t end, void* scratch) {
  float* const* buffers = (float* const*)closure;
  volatile float* sum = scratch;
  for (int64_t i = begin; i < end; ++i) {
    *sum = buffers[0][i] + buffers[1][i];
    buffers[2][i] = *sum;
  }
  return 0;
}

/* (a, b, sum), with dims (count). It goes through scratch, so shared scratch would show. */
int32_t add(void* const* buffers, const int64_t* dims, const Context* context) {
  return context->parallel_for(context, add_range, (void*)buffers, dims[0]);
}

/* (table, indices, result), with dims (table size, count). Check 0 is the indices' range. */
int32_t gather(void* const* buffers, const int64_t* dims, const Context* context) {
  (void)context;
  for (int64_t i = 0; i < dims[1]; ++i) {
    const int64_t index = ((const int64_t*)buffers[1])[i];
    if (index < 0 || index >= dims[0]) return 1;
    ((float*)buffers[2])[i] = ((const float*)buffers[0])[index];
  }
  return 0;
}
