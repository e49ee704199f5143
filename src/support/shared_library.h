// Libraries that Tilery uses if they are installed, and does not link to.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tilery {

// It is never closed, because drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  // Opens the first of these names or paths that loads. If none does, the Unsupported error says that `what`
  // ("the CUDA driver") is missing, gives the loader's reason, and ends with `advice` on how to get it.
  SharedLibrary(std::string_view what, const std::vector<std::string>& candidates, std::string_view advice);

  // The candidate that loaded.
  const std::string& name() const { return name_; }

  // `find<int(unsigned)>("cuInit")`. Throws Unsupported if the library lacks it.
  template <class Function>
  Function* find(const char* symbol) const {
    static_assert(std::is_function_v<Function>);
    return reinterpret_cast<Function*>(required_address(symbol));
  }
  // As `find`, with the type of the pointer that it sets.
  template <class Function>
  void bind(Function*& pointer, const char* symbol) const {
    pointer = find<Function>(symbol);
  }

 private:
  void* required_address(const char* symbol) const;

  std::string what_;
  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace tilery
