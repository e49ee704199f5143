#include "cli/quantize.h"

#include <algorithm>
#include <iostream>

#include "cli/npz.h"
#include "support/error.h"
#include "support/progress_bar.h"
#include "support/text.h"

namespace tilery::cli {
namespace {

using quantize::LayerReport;

quantize::QuantizedModel quantize_with_progress(const QuantizeCommand& command) {
  quantize::Calibration calibration;
  for (NamedArray& array : read_npz(command.calibration)) {
    if (!calibration.emplace(array.name, std::move(array.tensor)).second)
      throw invalid_input("the calibration data has '{}' twice", array.name);
  }
  ProgressBar bar;
  quantize::Options options = command.options;
  options.progress = [&bar](std::string_view step, double done) { bar.show(step, done); };
  return quantize::quantize(std::filesystem::path(command.model), calibration, options);
}

void print_errors(const std::vector<LayerReport>& layers) {
  size_t width = std::string_view("Layer").size();
  for (const LayerReport& layer : layers) width = std::max(width, printable(layer.name).size());
  std::cout << fmt::format("{:{}}  Operator  Type     Relative error\n", "Layer", width);
  for (const LayerReport& layer : layers) {
    std::cout << fmt::format("{:{}}  {:8}  {:7}  {:13.2f}%\n", printable(layer.name), width, layer.op_type,
                             layer.is_quantized ? "int8" : "float32", 100 * layer.error);
  }
}

}  // namespace

void quantize_model(const QuantizeCommand& command) {
  std::error_code missing;
  if (std::filesystem::equivalent(command.model, command.output, missing))
    throw invalid_input("writing '{}' would replace the model", command.output);
  if (std::filesystem::equivalent(command.calibration, command.output, missing))
    throw invalid_input("writing '{}' would replace the calibration data", command.output);
  // Opened first, so that a bad path fails before the work is done.
  AtomicFile output(command.output);
  const quantize::QuantizedModel quantized = quantize_with_progress(command);
  output.file().write(bytes_of(quantized.contents));
  output.commit();

  print_errors(quantized.layers);
  std::cerr << fmt::format("Wrote {}: {}, with {} of {} layers in int8\n", printable(command.output),
                           size_text(quantized.contents.size()),
                           std::ranges::count(quantized.layers, true, &LayerReport::is_quantized),
                           quantized.layers.size());
}

}  // namespace tilery::cli
