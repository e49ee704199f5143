#include "runtime/sample_artifact.h"

#include <numeric>

#include "runtime/cpu_features.h"
#include "support/zip_writer.h"

namespace tilery::runtime {

std::string handwritten_kernels() {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return std::string(text_of(MappedFile(folder / "handwritten_kernels.so").bytes()));
}

SampleArtifact::SampleArtifact() {
  const Extent n{.dimension = 0, .text = "n"};
  const Extent two{.fixed = 2};
  manifest = {
      .producer = "test",
      .metadata = {{"author", std::string("a\0\xff", 3)}},
      .entries = {{"main",
                   {{"n", 0, 1000}},
                   {{"x", DType::Float32, {n}}, {"y", DType::Float32, {n}}, {"picks", DType::Int64, {two}}},
                   {{"total", DType::Float32, {n}}, {"picked", DType::Float32, {two}}}}},
      .variants = {{"test", {host_instruction_set().architecture}}},
      .weight_count = 1};

  plan.kernels = {{"add", "cpu"}, {"gather", "cpu"}};
  plan.functions = {{.register_count = RegisterCount,
                     .buffer_count = BufferCount,
                     .pool_count = 1,
                     .sites = {{0, 3}, {1, 3, {"an index is out of range"}, {"lookup"}}},
                     .code = {{Opcode::Constant, {Zero, 0}},
                              {Opcode::Constant, {Two, 2}},
                              {Opcode::Constant, {Three, 3}},
                              {Opcode::Constant, {Four, 4}},
                              {Opcode::Mul, {Size, N, Four}},
                              {Opcode::Reserve, {0, Size}},
                              {Opcode::Place, {Sum, 0, Zero}},
                              {Opcode::Input, {X, 0}},
                              {Opcode::Input, {Y, 1}},
                              {Opcode::Input, {Picks, 2}},
                              {Opcode::Weight, {Table, 0}},
                              {Opcode::Output, {Total, 0, N}},
                              {Opcode::Output, {Picked, 1, Two}},
                              {Opcode::Call, {0, Four, X, Y, Sum, N}},
                              {Opcode::Call, {0, Four, Sum, Y, Total, N}},
                              {Opcode::Call, {1, Zero, Table, Picks, Picked, Three, Two}}}}};

  const auto vector = [](ArgumentNotes::Use use, DType dtype = DType::Float32) {
    return ArgumentNotes{use, static_cast<int64_t>(dtype), 1};
  };
  using enum ArgumentNotes::Use;
  notes.entries = {
      {{{vector(Input), vector(Input), vector(Output)}, {{N}, 1, {}, {0, 0, 0}}},
       {{vector(Weight), vector(Input, DType::Int64), vector(Output)}, {{Three, Two}, 2, {}, {0, 1, 1}}}}};
}

void SampleArtifact::move_to_gpu(GpuCode code, int64_t threads) {
  plan.devices.push_back({code.kind, 0, "global", 0});
  plan.default_device = 1;
  plan.kernels = {{"gpu_add", code.kind, {{0, {0, 1, 2}}}},
                  {"gpu_gather", code.kind, {{1, {0, 1, 2}, true}}}};
  code.grids = {{"add", 0, threads, 0, 3, 1}, {"gather", 0, threads, 0, 4, 3}};
  gpu_codes = {std::move(code)};
  function().buffer_devices.assign(BufferCount, 1);
  function().pool_devices = {1};
  for (CallSite& site : function().sites) site.device = 1;
  for (Instruction& instruction : function().code) {
    if (instruction.opcode == Opcode::Call) instruction.operands.push_back(instruction.operands.back());
  }
}

std::string SampleArtifact::bytes() const {
  File file = File::in_memory("sample");
  ZipWriter zip(file);
  const std::array<float, 3> table{10, 20, 30};
  zip.add(weight_member(0), std::as_bytes(std::span(table)));
  for (size_t i = 0; i < manifest.variants.size(); ++i) {
    zip.add(plan_member(i), bytes_of(serialize(plan)));
    zip.add(code_member(i), bytes_of(handwritten_kernels()));
    for (size_t code = 0; code < gpu_codes.size(); ++code)
      zip.add(gpu_code_member(i, code), bytes_of(serialize(gpu_codes[code])));
    zip.add(notes_member(i), bytes_of(serialize(notes)));
  }
  zip.add(kManifestMember, bytes_of(manifest_text.empty() ? serialize(manifest) : manifest_text));
  zip.finish();
  return std::string(text_of(MappedFile(file).bytes()));
}

std::shared_ptr<const Artifact> SampleArtifact::open() const {
  return std::make_shared<Artifact>(Artifact::from_bytes(bytes_of(bytes())));
}

SampleInputs::SampleInputs(int64_t n) : shape{n}, x(n), y(n, 1) {
  std::iota(x.begin(), x.end(), 0.0F);
  views = {{{DType::Float32, shape, x.data()},
            {DType::Float32, shape, y.data()},
            {DType::Int64, picks_shape, picks.data()}}};
}

}  // namespace tilery::runtime
