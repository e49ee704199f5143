#include <algorithm>
#include <cmath>

#include "backend/c/spelling.h"
#include "driver/emit/files.h"
#include "expr/scalar.h"
#include "runtime/model.h"
#include "runtime/seeded_inputs.h"
#include "support/error.h"

namespace tilery::driver {
namespace {

using fmt::format;
using runtime::Tensor;

constexpr std::string_view kBoard =
#include "board.c.txt.inc"
    ;
constexpr std::string_view kSelfTest =
#include "self_test.c.txt.inc"
    ;

// Of the largest element. Sums are in another order here, and may then round to another step.
constexpr double kFloatTolerance = 1e-3;
constexpr double kQuantizedTolerance = 0.02;
constexpr double kShortFloatTolerance = 16;  // in its bits

struct Sample {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

Sample run_here(const StandaloneModel& model, const ModelSource& source, CompileOptions options) {
  options.targets = {"llvm"};
  options.winograd = false;
  options.progress = {};
  options.dump.clear();
  options.db.clear();
  options.partition = {};
  File file = File::in_memory("example");
  compile(source, options, file);
  const runtime::Model loaded(std::make_shared<runtime::Artifact>(file));
  std::map<std::string, int64_t> largest;
  for (const runtime::Dimension& dimension : model.dimensions) largest[dimension.name] = dimension.max;
  Sample sample;
  sample.inputs = runtime::accepted_seeded_inputs(loaded.signature(), largest,
                                                  [&](auto inputs) { sample.outputs = loaded.run(inputs); });
  return sample;
}

double tolerance_for(const StandaloneModel& model, const Tensor& expected) {
  const DType type = expected.dtype();
  if (model.float_kernels.empty() || type == DType::Bool) return 0;
  if (!is_float(type)) return size_in_bytes(type) == 1 ? 1 : 0;
  if (size_in_bytes(type) == 2) return kShortFloatTolerance;
  double largest = 0;
  for (size_t offset = 0; offset < expected.bytes().size(); offset += size_in_bytes(type)) {
    const double element = std::abs(expr::read_scalar(type, &expected.bytes()[offset]).real);
    if (std::isfinite(element)) largest = std::max(largest, element);
  }
  return largest * (model.has_integer_kernels ? kQuantizedTolerance : kFloatTolerance);
}

std::string main_source(const StandaloneModel& model, const Sample& sample) {
  std::string data, setup, checks;
  const auto constant = [&](const std::string& name, const Tensor& tensor) {
    data += format("static const {} {}[] = {};\n", c::type_name(tensor.dtype()), name,
                   c::initializer(tensor.dtype(), tensor.bytes()));
  };
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    constant("in_" + model.inputs[i].field, sample.inputs[i]);
    setup += format("  call.in_{0} = in_{0};\n", model.inputs[i].field);
  }
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    const std::string& field = model.outputs[i].field;
    const Tensor& expected = sample.outputs[i];
    constant("expected_" + field, expected);
    data += format("static {} out_{}[{} + 1];\n", c::type_name(expected.dtype()), field,
                   macro_name(model, format("out_{}_count", field)));
    setup += format("  call.out_{0} = out_{0};\n", field);
    checks +=
        format("  CHECK(out_{0}, expected_{0}, {1}, {2:.3g})\n", field,
               expected.bytes().size() / size_in_bytes(expected.dtype()), tolerance_for(model, expected));
  }
  for (const plan::Pool& pool : model.pools) {
    data += format("static uint64_t pool_{}[{} / 8 + 1] __attribute__((aligned({})));\n", pool.name,
                   macro_name(model, format("pool_{}_bytes", pool.name)), macro_name(model, "alignment"));
    setup += format("  call.pool_{0} = pool_{0};\n", pool.name);
  }
  for (size_t i = 0; i < model.dimensions.size(); ++i)
    setup += format("  call.dim_{} = {};\n", model.dimension_fields[i], model.dimensions[i].max);
  return format(
      R"(/* Runs the model on seeded inputs, and compares the outputs with those of the machine that compiled it. */
#include <math.h>

#include "../{0}.h"

{1}
{2}
int main(void) {{
  {0}_call call;
{3}
  const uint32_t start = board_ticks();
  const int32_t status = {0}_run(&call);
  print_number("ticks: ", board_ticks() - start);
  if (status != 0) {{
    board_print({0}_message(status));
    board_print("\nFAIL\n");
    return 1;
  }}

{4}  print_number("checksum: ", checksum);
  print_number("wrong elements: ", failures);
  board_print(failures == 0 ? "PASS\n" : "FAIL\n");
  return failures != 0;
}}
)",
      model.name, kSelfTest, data, setup, checks);
}

struct Board {
  std::string_view name;
  std::string_view memory;
};

// One whose processor has all of the target's instructions.
Board board_for(std::string_view cortex_m) {
  constexpr std::string_view kMps2 = R"(  VECTORS : ORIGIN = 0x00000000, LENGTH = 1K
  FLASH : ORIGIN = 0x00000400, LENGTH = 4095K
  RAM : ORIGIN = 0x20000000, LENGTH = 4M)";
  constexpr std::string_view kMps3 = R"(  VECTORS : ORIGIN = 0x00000000, LENGTH = 1K
  FLASH : ORIGIN = 0x01000000, LENGTH = 2M
  RAM : ORIGIN = 0x21000000, LENGTH = 4M)";
  const std::string_view core = cortex_m.substr(0, cortex_m.find('+'));
  if (core == "cortex-m4") return {"mps2-an386", kMps2};
  if (core == "cortex-m7") return {"mps2-an500", kMps2};
  if (core == "cortex-m3" || core == "cortex-m1" || core.starts_with("cortex-m0"))
    return {"mps2-an385", kMps2};
  return {"mps3-an547", kMps3};
}

std::string linker_script(const Board& board) {
  return format(R"(/* For QEMU's {}. */
MEMORY {{
{}
}}
ENTRY(reset)
SECTIONS {{
  .vectors : {{ LONG(ORIGIN(RAM) + LENGTH(RAM)) KEEP(*(.vectors)) }} > VECTORS
  .text : {{ *(.text*) *(.rodata*) }} > FLASH
  .ARM.exidx : {{ *(.ARM.exidx*) . = ALIGN(8); }} > FLASH
  .data : ALIGN(8) {{ data_start = .; *(.data*) . = ALIGN(8); data_end = .; }} > RAM AT > FLASH
  .bss (NOLOAD) : {{ *(.bss*) *(COMMON) . = ALIGN(8); bss_end = .; }} > RAM
  data_image = LOADADDR(.data);
}}
)",
                board.name, board.memory);
}

std::string makefile(const StandaloneModel& model) {
  const std::string& cpu = model.system.c->cortex_m;
  std::string text = format(R"(# `make host` runs the self-test on this machine{1}.

SOURCES = main.c board.c ../{0}.c ../{0}-constants.c
CFLAGS = -std=c99 -O2 -Wall -Wextra -pedantic -Werror

.PHONY: run host clean
)",
                            model.name, cpu.empty() ? "" : ", and `make` under QEMU");
  if (cpu.empty()) {
    text += "\nrun: host\n";
  } else {
    text += format(
        "\nCROSS = arm-none-eabi-\nCPU = -mcpu={} -mthumb -mfloat-abi=softfp\n\n"
        "run: test.elf\n\tqemu-system-arm -M {} -nographic -nic none -monitor none -serial none -icount "
        "shift=0 \\\n"
        "\t  -semihosting-config enable=on,target=native -kernel test.elf\n\n"
        "test.elf: $(SOURCES) board.ld\n\t$(CROSS)gcc $(CPU) $(CFLAGS) -nostartfiles --specs=nano.specs "
        "-Wl,--gc-sections -T board.ld $(SOURCES) -lm -o $@\n",
        cpu, board_for(cpu).name);
  }
  return text +
         "\nhost: test\n\t./test\n\ntest: $(SOURCES)\n\t$(CC) $(CFLAGS) $(SOURCES) -lm -o $@\n\nclean:\n\trm "
         "-f test test.elf\n";
}

}  // namespace

Files example_of(const StandaloneModel& model, const ModelSource& source, CompileOptions options,
                 std::vector<std::string>& warnings) {
  if (!model.devices.empty()) {
    warnings.emplace_back("there is no example, since the model needs a device's driver and handle");
    return {};
  }
  Sample sample;
  try {
    sample = run_here(model, source, std::move(options));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::InvalidInput) throw;
    warnings.push_back(format(
        "there is no example, since the model refuses seeded inputs of the largest sizes: {}", error.what()));
    return {};
  }
  Files files{{"example/main.c", main_source(model, sample)},
              {"example/board.c", std::string(kBoard)},
              {"example/Makefile", makefile(model)}};
  if (const std::string& cpu = model.system.c->cortex_m; !cpu.empty())
    files["example/board.ld"] = linker_script(board_for(cpu));
  return files;
}

}  // namespace tilery::driver
