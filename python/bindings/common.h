// What the two extension modules share. Text crosses as bytes, since a model's names need not be UTF-8.
#pragma once

#include <fcntl.h>
#include <nanobind/nanobind.h>

#include <filesystem>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/file.h"
#include "support/text.h"

namespace tilery::python {

namespace nb = nanobind;

inline std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline std::string string_of(nb::handle bytes) { return std::string(view_of(nb::cast<nb::bytes>(bytes))); }
inline nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

inline std::vector<std::string> strings_of(nb::handle items) {
  std::vector<std::string> strings;
  for (const nb::handle item : items) strings.push_back(string_of(item));
  return strings;
}

inline nb::list to_list(const std::vector<std::string>& strings) {
  nb::list list;
  for (const std::string& text : strings) list.append(to_bytes(text));
  return list;
}

// Python keeps its own descriptor.
inline File duplicate(int descriptor) { return {fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "<memory>"}; }

// For code that runs without the GIL. Throws what a signal's handler raises, such as KeyboardInterrupt.
inline void check_signals() {
  const nb::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

inline const char* exception_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::InvalidModel: return "InvalidModel";
    case ErrorKind::InvalidInput: return "InvalidInput";
    case ErrorKind::Unsupported: return "Unsupported";
    case ErrorKind::Internal: break;
  }
  return "InternalError";
}

inline void set_python_error(const Error& error) {
  PyErr_SetString(nb::module_::import_("tilery._errors").attr(exception_name(error.kind())).ptr(),
                  error.what());
}

// Runs `body` without the GIL, and turns whatever it throws into one of tilery's exceptions.
template <class Body>
auto without_gil(const Body& body) {
  const auto raise = [](const Error& error) {
    set_python_error(error);
    return nb::python_error();
  };
  try {
    const nb::gil_scoped_release released;
    return body();
  } catch (const Error& error) {
    throw raise(error);
  } catch (const nb::python_error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::filesystem::filesystem_error& error) {
    throw raise(invalid_input("{}", error.what()));
  } catch (const std::exception& error) {
    throw raise(internal_error("{}", error.what()));
  }
}

}  // namespace tilery::python
