#include "runtime/cuda/modules.h"

#include "support/text.h"

namespace tilery::runtime::cuda {
namespace {

constexpr int64_t kMostArgumentBytes = 4096;
constexpr size_t kLogBytes = 16 << 10;

struct Attempt {
  Status status = kSuccess;
  Handle module = nullptr;
  std::string log = std::string(kLogBytes, '\0');
};

Attempt try_to_load(const Api& api, const std::string& image) {
  Attempt attempt;
  std::array options{kErrorLogOption, kErrorLogSizeOption};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers so
  std::array<void*, 2> values{attempt.log.data(), reinterpret_cast<void*>(kLogBytes - 1)};
  attempt.status =
      api.load_module.address(&attempt.module, image.c_str(), options.size(), options.data(), values.data());
  attempt.log = std::string(trimmed(attempt.log.c_str()));
  return attempt;
}

Owned load_module(const Context& context, const GpuImage& image, const GpuCode& code,
                  const GpuProperties& device) {
  const Api& api = *context.api;
  Attempt attempt = try_to_load(api, image.contents);
  if ((attempt.status == kNoBinaryForGpu || attempt.status == kInvalidImage) && !image.portable.empty())
    attempt = try_to_load(api, image.portable);
  try {
    api.check(attempt.status, api.load_module.name);
  } catch (const Error& error) {
    throw unsupported("{}, which is {}, cannot load the kernels for {}: {}{}{}", device.name,
                      device.architecture, code.architecture, error.what(), attempt.log.empty() ? "" : "\n",
                      attempt.log);
  }
  return own(context, attempt.module, api.unload_module);
}

}  // namespace

Modules::Modules(const Context& context, const GpuCode& code, const GpuProperties& device)
    : grids(code.grids) {
  const Api& api = *context.api;
  api.check_architecture(code, device);
  const Current current(context);
  for (const GpuImage& image : code.images) modules.push_back(load_module(context, image, code, device));
  for (const Grid& grid : grids) {
    if (const int64_t bytes = 8 * (grid.buffer_count + grid.scalar_count); bytes > kMostArgumentBytes) {
      throw unsupported("the grid '{}' needs {} bytes of arguments, but {} allows {}", grid.name, bytes,
                        device.name, kMostArgumentBytes);
    }
    try {
      api.call(api.find_function, &functions.emplace_back(), modules[grid.image].get(), grid.name.c_str());
    } catch (const Error& error) {
      throw in_grid(error, grid);
    }
  }
}

Error in_grid(const Error& error, const Grid& grid) {
  return error.within(fmt::format("the grid '{}'", grid.name));
}

}  // namespace tilery::runtime::cuda
