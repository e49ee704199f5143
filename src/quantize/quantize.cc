#include "quantize/quantize.h"

#include <algorithm>
#include <cmath>

#include "onnx/node_order.h"
#include "onnx/tensor_reader.h"
#include "quantize/correct_biases.h"
#include "quantize/probe.h"
#include "quantize/write_qdq.h"
#include "support/lists.h"

namespace tilery::quantize {
namespace {

using OnSample = std::function<void(size_t)>;

constexpr int kOpsetOfQuantizing = 10;
constexpr int kOpsetOfChannels = 13;

onnx::ModelFile open(const std::variant<std::filesystem::path, Bytes>& model) {
  const auto* path = std::get_if<std::filesystem::path>(&model);
  return path ? onnx::ModelFile{onnx::map_file(*path), *path} : onnx::ModelFile{{std::get<Bytes>(model)}};
}

void expect_floats(const onnx::GraphProto& graph) {
  for (const NodeProto& node : graph.nodes) {
    const std::string_view type = node.op_type;
    if (type.ends_with("uantizeLinear") || type.starts_with("QLinear") ||
        is_one_of(node, {"ConvInteger", "MatMulInteger"}) || type == "MatMulNBits")
      throw invalid_input("the model is already quantised: it has {}", onnx::describe(node));
    for (const onnx::AttributeProto& attribute : node.attributes) {
      if (attribute.graph) expect_floats(*attribute.graph);
    }
  }
}

// Operators change their meanings between opsets, so the model's own has to stay.
void expect_opset(const onnx::ModelProto& proto, Scales scales) {
  const int needed = scales == Scales::PerChannel ? kOpsetOfChannels : kOpsetOfQuantizing;
  if (!proto.opset || *proto.opset >= needed) return;
  const bool has_other_scales = *proto.opset >= kOpsetOfQuantizing;
  throw unsupported("the model has opset {}, and {} opset {}: convert it with onnx.version_converter{}",
                    *proto.opset,
                    scales == Scales::PerChannel ? "per-channel scales need" : "quantising needs", needed,
                    has_other_scales ? ", or choose per-tensor scales" : "");
}

void expect_finite_constants(const Plan& plan) {
  const auto is_finite = [](float number) { return std::isfinite(number); };
  for (const Layer& layer : plan.layers) {
    if (!layer.is_quantized || !layer.product) continue;
    if (!std::ranges::all_of(layer.product->weights.values, is_finite) ||
        !std::ranges::all_of(layer.product->bias, is_finite))
      throw invalid_model("{}: its weights or its bias are not finite", onnx::describe(*layer.node));
  }
}

std::vector<std::string> results_of(const Plan& plan) {
  std::vector<std::string> results;
  for (const Layer& layer : plan.layers) results.emplace_back(layer.result);
  return results;
}

// The layers' results, and then the other sources.
std::vector<std::string> watched_tensors(const Plan& plan) {
  std::vector<std::string> tensors = results_of(plan);
  for (const Source& source : plan.sources) add_once(tensors, std::string(source.tensor));
  return tensors;
}

std::vector<Histogram> measure_sources(const Plan& plan, const Probe& floats, const Samples& samples,
                                       const OnSample& on_sample) {
  const std::vector<std::string> watched = watched_tensors(plan);
  std::vector<Histogram> histograms(plan.sources.size());
  for (size_t sample = 0; sample < samples.count(); ++sample) {
    on_sample(sample);
    const std::vector<runtime::Tensor> tensors = floats.run(sample);
    for (size_t i = 0; i < histograms.size(); ++i)
      histograms[i].add(floats_of(tensors[position_of(watched, plan.sources[i].tensor)]));
  }
  for (size_t i = 0; i < histograms.size(); ++i) {
    if (!histograms[i].is_finite())
      throw invalid_input("the tensor '{}' is not finite on the calibration data", plan.sources[i].tensor);
  }
  return histograms;
}

std::vector<LayerReport> measure_errors(const Plan& plan, const Probe& floats, const Probe& integers,
                                        const Samples& samples, const OnSample& on_sample) {
  std::vector<double> errors(plan.layers.size()), norms(plan.layers.size());
  for (size_t sample = 0; sample < samples.count(); ++sample) {
    on_sample(sample);
    const std::vector<runtime::Tensor> expected = floats.run(sample), actual = integers.run(sample);
    for (size_t i = 0; i < errors.size(); ++i) {
      const std::span<const float> wanted = floats_of(expected[i]), got = floats_of(actual[i]);
      // A size may depend on the data.
      if (wanted.size() != got.size()) errors[i] = INFINITY;
      for (size_t k = 0; k < std::min(wanted.size(), got.size()); ++k) {
        const double number = wanted[k];
        errors[i] += (got[k] - number) * (got[k] - number);
        norms[i] += number * number;
      }
    }
  }
  std::vector<LayerReport> reports;
  for (size_t i = 0; i < errors.size(); ++i) {
    const Layer& layer = plan.layers[i];
    reports.push_back({std::string(onnx::name_of(*layer.node)), std::string(layer.node->op_type),
                       layer.is_quantized, errors[i] == 0 ? 0 : std::sqrt(errors[i] / norms[i])});
  }
  return reports;
}

}  // namespace

QuantizedModel quantize(const std::variant<std::filesystem::path, Bytes>& model,
                        const Calibration& calibration, const Options& options) {
  const onnx::ModelFile file = open(model);
  const onnx::ModelProto proto = onnx::parse_model(text_of(file.contents.bytes));
  expect_floats(proto.graph);
  expect_opset(proto, options.scales);
  const Samples samples(proto.graph, calibration);
  Plan plan = make_plan(FloatModel(file, proto, samples), options.keep_float);
  expect_finite_constants(plan);

  // The samples are run three times.
  const auto progress = [&](std::string_view step, int pass) -> OnSample {
    return [&, step, pass](size_t sample) {
      const double share = static_cast<double>(sample) / static_cast<double>(samples.count());
      if (options.progress) options.progress(step, (pass + share) / 3);
    };
  };
  const Probe floats(file, watched_tensors(plan), samples);
  const Grids grids =
      choose_grids(plan, measure_sources(plan, floats, samples, progress("calibrate", 0)), options.scales);
  correct_biases(plan, grids, ModelEditor(file, proto), samples, progress("correct biases", 1));

  ModelEditor editor(file, proto);
  write_qdq(editor, plan, grids);
  QuantizedModel quantized{editor.encode()};
  const Probe integers({{bytes_of(quantized.contents)}}, results_of(plan), samples);
  quantized.layers = measure_errors(plan, floats, integers, samples, progress("measure errors", 2));
  return quantized;
}

}  // namespace tilery::quantize
