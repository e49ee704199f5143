// What the files of the module _runtime share.
#pragma once

#include <chrono>
#include <deque>
#include <vector>

#include "common.h"
#include "runtime/runnable.h"

namespace tilery::python {

// An array's memory, held through the buffer protocol, which unlike DLPack allows any strides and alignment.
class BorrowedArray {
 public:
  BorrowedArray(DType dtype, nb::handle array) : dtype_(dtype) {
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_STRIDES) != 0) throw nb::python_error();
    shape_.assign(buffer_.shape, buffer_.shape + buffer_.ndim);
    strides_.assign(buffer_.strides, buffer_.strides + buffer_.ndim);
  }
  BorrowedArray(const BorrowedArray&) = delete;
  BorrowedArray& operator=(const BorrowedArray&) = delete;
  ~BorrowedArray() { PyBuffer_Release(&buffer_); }

  runtime::TensorView view() const { return {dtype_, shape_, buffer_.buf, strides_}; }
  bool is_read_only() const { return buffer_.readonly != 0; }

 private:
  DType dtype_;
  Py_buffer buffer_{};
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
};

// Lets Ctrl-C end a long loop. Taking the GIL at every iteration would stall on busy Python threads.
class SignalPoll {
 public:
  void operator()() {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_ < std::chrono::milliseconds(100)) return;
    last_ = now;
    check_signals();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

inline DType dtype_of(nb::handle name) { return dtype_named(string_of(name)).value(); }

// From a list of (name, type, array or tensor), which must outlive this.
class NamedInputs {
 public:
  explicit NamedInputs(const nb::list& inputs) {
    for (const nb::handle input : inputs) {
      names_.push_back(string_of(input[0]));
      const nb::object value = input[2];
      views_.push_back(nb::isinstance<runtime::Tensor>(value)
                           ? nb::cast<const runtime::Tensor&>(value).view()
                           : arrays_.emplace_back(dtype_of(input[1]), value).view());
    }
  }

  // In the model's order. It needs no GIL.
  std::vector<runtime::TensorView> views_for(const runtime::Runnable& model) const {
    std::vector<runtime::TensorView> views;
    for (const size_t position :
         model.match_inputs(std::vector<std::string_view>(names_.begin(), names_.end())))
      views.push_back(views_[position]);
    return views;
  }

 private:
  std::vector<std::string> names_;
  std::deque<BorrowedArray> arrays_;
  std::vector<runtime::TensorView> views_;
};

// Shares the elements, which are in the CPU's memory.
nb::object to_numpy(runtime::Tensor result);

void bind_devices(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_executor(nb::module_& module);
void bind_profiler(nb::module_& module);
void bind_remote(nb::module_& module);
void bind_vta(nb::module_& module);

}  // namespace tilery::python
