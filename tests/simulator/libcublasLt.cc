// As much of cuBLASLt as -libs=cublas uses, by its manual: column-major matrices, and
// D = epilogue(alpha A B + beta C). It computes on the host, in its turn on the simulated driver's stream.

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numbers>

#include "simulator/half.h"

extern "C" {
int cuCtxGetCurrent(void** context);
int cuLaunchHostFunc(void* stream, void (*function)(void*), void* argument);
int simulator_contents(void** contents, const void* address, size_t bytes);
}

namespace tilery::simulator {
namespace {

constexpr int kNotInitialized = 1, kInvalidValue = 7, kExecutionFailed = 13;
constexpr int kFloat32 = 0, kFloat16 = 2, kBFloat16 = 14;
constexpr int kInFloat32 = 68, kInTf32 = 77;
constexpr uint32_t kRelu = 2, kBias = 4, kGelu = 32;

struct Layout {
  int type = 0;
  int64_t rows = 0, columns = 0, leading = 0;
  int32_t batch = 1;
  int64_t step = 0;
};
struct Operation {
  int arithmetic = 0;
  uint32_t epilogue = 1;
  const void* bias = nullptr;
};
struct Preference {
  uint64_t workspace_bytes = 0;
  uint32_t reduction_schemes = 0;
};
// The caller hands it back, as the algorithm.
struct Choice {
  uint64_t workspace_bytes;
};
struct Library {
  void* context;
};

void* current_context() {
  void* context = nullptr;
  cuCtxGetCurrent(&context);
  return context;
}

template <class T>
int set(T& field, const void* value, size_t bytes) {
  if (bytes != sizeof(T)) return kInvalidValue;
  std::memcpy(static_cast<void*>(&field), value, bytes);
  return 0;
}

// Matrices in the device's memory.
class Matrices {
 public:
  Matrices(const void* address, const Layout& layout) : layout_(layout) {
    const int64_t count = position(layout.batch - 1, layout.rows - 1, layout.columns - 1) + 1;
    simulator_contents(&contents_, address, count * (layout.type == kFloat32 ? 4 : 2));
  }

  bool exist() const { return contents_ != nullptr; }

  float get(int64_t matrix, int64_t row, int64_t column) const {
    const int64_t at = position(matrix, row, column);
    if (layout_.type == kFloat32) return static_cast<const float*>(contents_)[at];
    const uint16_t bits = static_cast<const uint16_t*>(contents_)[at];
    return layout_.type == kFloat16 ? from_half(bits) : std::bit_cast<float>(uint32_t{bits} << 16);
  }

  void put(int64_t matrix, int64_t row, int64_t column, float value) const {
    const int64_t at = position(matrix, row, column);
    if (layout_.type == kFloat32) {
      static_cast<float*>(contents_)[at] = value;
      return;
    }
    const auto bits = std::bit_cast<uint32_t>(value);
    static_cast<uint16_t*>(contents_)[at] =
        layout_.type == kBFloat16 ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : half_of(value);
  }

 private:
  int64_t position(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * layout_.step + column * layout_.leading + row;
  }

  Layout layout_;
  void* contents_ = nullptr;
};

struct Product {
  Operation operation;
  Layout shape;
  int64_t depth;
  float alpha, beta;
  Matrices a, b, c, d, bias;

  float factor(float x) const {
    if (operation.arithmetic != kInTf32) return x;
    return std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & 0xffffe000);
  }

  double element(int64_t matrix, int64_t row, int64_t column) const {
    double x = 0;
    for (int64_t k = 0; k < depth; ++k)
      x += double{factor(a.get(matrix, row, k))} * factor(b.get(matrix, k, column));
    x = alpha * x + (beta == 0 ? 0 : beta * c.get(matrix, row, column));
    if (operation.epilogue & kBias) x += bias.get(0, row, 0);
    if (operation.epilogue & kRelu) return std::fmax(x, 0);
    if (!(operation.epilogue & kGelu)) return x;
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }

  static void run(void* queued) {
    const std::unique_ptr<Product> product(static_cast<Product*>(queued));
    const Layout& shape = product->shape;
    for (int64_t matrix = 0; matrix < shape.batch; ++matrix) {
      for (int64_t column = 0; column < shape.columns; ++column) {
        for (int64_t row = 0; row < shape.rows; ++row)
          product->d.put(matrix, row, column, static_cast<float>(product->element(matrix, row, column)));
      }
    }
  }
};

bool are_valid(const Operation& operation, const Layout& a, const Layout& b, const Layout& c,
               const Layout& d) {
  for (const Layout& layout : {a, b, c, d}) {
    if (layout.type != d.type || layout.batch != d.batch || layout.batch < 1 || layout.rows < 1 ||
        layout.columns < 1 || layout.leading < layout.rows)
      return false;
  }
  return a.rows == d.rows && a.columns == b.rows && b.columns == d.columns && c.rows == d.rows &&
         c.columns == d.columns && (operation.bias != nullptr) == ((operation.epilogue & kBias) != 0) &&
         (operation.arithmetic == kInFloat32 || (operation.arithmetic == kInTf32 && d.type == kFloat32));
}

// For the tests to count handles.
void trace(const char* event) {
  if (std::getenv("SIMULATOR_TRACE")) std::fprintf(stderr, "cuBLASLt: %s\n", event);
}

}  // namespace

#define EXPORT extern "C" [[gnu::visibility("default")]] int
// NOLINTBEGIN(readability-identifier-naming)

EXPORT cublasLtCreate(void** library) {
  if (!current_context()) return kNotInitialized;
  trace("create");
  *library = new Library{current_context()};
  return 0;
}

EXPORT cublasLtDestroy(void* handle) {
  const std::unique_ptr<Library> library(static_cast<Library*>(handle));
  trace(library->context == current_context() ? "destroy" : "destroy in another context");
  return 0;
}

EXPORT cublasLtMatrixLayoutInit_internal(void* layout, size_t size, int type, int64_t rows, int64_t columns,
                                         int64_t leading) {
  if (size < sizeof(Layout)) return kInvalidValue;
  new (layout) Layout{type, rows, columns, leading};
  return 0;
}

EXPORT cublasLtMatrixLayoutSetAttribute(void* object, int attribute, const void* value, size_t bytes) {
  auto& layout = *static_cast<Layout*>(object);
  if (attribute == 5) return set(layout.batch, value, bytes);
  return attribute == 6 ? set(layout.step, value, bytes) : kInvalidValue;
}

EXPORT cublasLtMatmulDescInit_internal(void* operation, size_t size, int arithmetic, int type_of_scales) {
  if (size < sizeof(Operation) || type_of_scales != kFloat32) return kInvalidValue;
  new (operation) Operation{arithmetic};
  return 0;
}

EXPORT cublasLtMatmulDescSetAttribute(void* object, int attribute, const void* value, size_t bytes) {
  auto& operation = *static_cast<Operation*>(object);
  if (attribute == 7) return set(operation.epilogue, value, bytes);
  return attribute == 8 ? set(operation.bias, value, bytes) : kInvalidValue;
}

EXPORT cublasLtMatmulPreferenceInit_internal(void* preference, size_t size) {
  if (size < sizeof(Preference)) return kInvalidValue;
  new (preference) Preference;
  return 0;
}

EXPORT cublasLtMatmulPreferenceSetAttribute(void* object, int attribute, const void* value, size_t bytes) {
  auto& preference = *static_cast<Preference*>(object);
  if (attribute == 1) return set(preference.workspace_bytes, value, bytes);
  return attribute == 3 ? set(preference.reduction_schemes, value, bytes) : kInvalidValue;
}

// Its choice takes all the workspace that is offered.
EXPORT cublasLtMatmulAlgoGetHeuristic(void*, const void*, const void*, const void*, const void*, const void*,
                                      const void* preference, int, void* best, int* found) {
  new (best) Choice{static_cast<const Preference*>(preference)->workspace_bytes};
  *found = 1;
  return 0;
}

EXPORT cublasLtMatmul(void* library, const void* description, const float* alpha, const void* a,
                      const void* of_a, const void* b, const void* of_b, const float* beta, const void* c,
                      const void* of_c, void* d, const void* of_d, const void* choice, void* workspace,
                      size_t workspace_bytes, void* stream) {
  const auto layout = [](const void* object) { return *static_cast<const Layout*>(object); };
  const auto& operation = *static_cast<const Operation*>(description);
  const Layout shape = layout(of_d);
  if (static_cast<Library*>(library)->context != current_context()) return kNotInitialized;
  void* scratch = nullptr;
  if (!are_valid(operation, layout(of_a), layout(of_b), layout(of_c), shape) ||
      workspace_bytes < static_cast<const Choice*>(choice)->workspace_bytes ||
      reinterpret_cast<uintptr_t>(workspace) % 256 != 0 ||
      simulator_contents(&scratch, workspace, workspace_bytes) != 0)
    return kInvalidValue;
  const Matrices bias(operation.bias ? operation.bias : d, {shape.type, shape.rows, 1, shape.rows});
  auto product = std::make_unique<Product>(Product{operation,
                                                   shape,
                                                   layout(of_a).columns,
                                                   *alpha,
                                                   *beta,
                                                   {a, layout(of_a)},
                                                   {b, layout(of_b)},
                                                   {c, layout(of_c)},
                                                   {d, shape},
                                                   bias});
  if (!product->a.exist() || !product->b.exist() || !product->c.exist() || !product->d.exist() ||
      !bias.exist())
    return kInvalidValue;
  return cuLaunchHostFunc(stream, Product::run, product.release()) == 0 ? 0 : kExecutionFailed;
}

// NOLINTEND(readability-identifier-naming)

}  // namespace tilery::simulator
