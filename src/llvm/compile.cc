#include "llvm/compile.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <mutex>

#include "llvm/emit_kernel.h"
#include "llvm/machine.h"
#include "llvm/stubs.h"
#include "loop/printer.h"
#include "support/bytes.h"
#include "support/error.h"

namespace tilery::native {
namespace {

// The loops arrive tiled, unrolled and vectorised, so LLVM only tidies up. Its full pipeline takes several
// times as long, and its loop passes undo the schedule.
constexpr const char* kPasses =
    "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse<"
    "memssa>,adce)";

void optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  // Through the C interface, whose header costs nothing to compile.
  const std::unique_ptr<LLVMOpaquePassBuilderOptions, void (*)(LLVMPassBuilderOptionsRef)> options(
      LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  if (LLVMErrorRef error = LLVMRunPasses(llvm::wrap(&module), kPasses,
                                         reinterpret_cast<LLVMTargetMachineRef>(&machine), options.get())) {
    throw internal_error("LLVM refused its passes: {}", llvm::toString(llvm::unwrap(error)));
  }
}

// While one of these lives, LLVM's fatal errors on this thread are exceptions. They leak what LLVM held,
// which is better than ending the user's program.
class FatalErrorsThrow {
 public:
  FatalErrorsThrow() {
    static std::once_flag installed;
    std::call_once(installed, [] { llvm::install_fatal_error_handler(handle); });
    is_active_ = true;
  }
  FatalErrorsThrow(const FatalErrorsThrow&) = delete;
  FatalErrorsThrow& operator=(const FatalErrorsThrow&) = delete;
  ~FatalErrorsThrow() { is_active_ = false; }

 private:
  static void handle(void*, const char* reason, bool) {
    if (is_active_) throw internal_error("LLVM {} failed: {}", llvm_major_version(), reason);
    llvm::errs() << "LLVM ERROR: " << reason << '\n';
  }

  static inline thread_local bool is_active_ = false;
};

void set_attributes(llvm::Function& function, const Cpu& cpu) {
  constexpr int kSveGranuleBits = 128;
  function.setDoesNotThrow();
  function.addFnAttr("tune-cpu", cpu.name);
  function.addFnAttr("no-builtins");
  const std::string architecture = architecture_of(cpu.triple);
  if (architecture == "x86_64") {
    // The schedule chose the vector width; without these, LLVM halves it on CPUs that prefer 256 bits.
    function.addFnAttr("prefer-vector-width", "512");
    function.addFnAttr("min-legal-vector-width", "512");
  }
  if (architecture == "aarch64" && cpu.vector_bits > 0) {
    // Knowing the length, LLVM keeps vectors of a fixed size in SVE's registers.
    const int scale = cpu.vector_bits / kSveGranuleBits;
    function.addFnAttr(llvm::Attribute::getWithVScaleRangeArgs(function.getContext(), scale, scale));
  }
}

std::string generate(const Cpu& cpu, llvm::CodeGenFileType kind,
                     const std::function<void(llvm::Module&)>& fill) {
  const FatalErrorsThrow guard;
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("tilery", context);
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(cpu);
  adopt_layout(module, *machine);
  fill(module);
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) set_attributes(function, cpu);
  }
  optimize(module, *machine);

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, kind))
    throw unsupported("LLVM cannot write code for {}", cpu.triple);
  passes.run(module);
  return std::string(output);
}

std::string generate_kernel(const loop::Function& lowered, const Cpu& cpu, llvm::CodeGenFileType kind) {
  return generate(cpu, kind, [&](llvm::Module& module) {
    emit_kernel(module, lowered);
    std::string faults;
    llvm::raw_string_ostream stream(faults);
    if (llvm::verifyModule(module, &stream))
      throw internal_error("bad LLVM IR: {}from\n{}", faults, to_string(lowered));
  });
}

void add_constant(llvm::Module& module, const Constant& constant) {
  // Something must stand at the address of an empty one.
  llvm::Constant* value =
      llvm::ConstantDataArray::getString(module.getContext(), constant.contents, constant.contents.empty());
  const bool is_named = !constant.symbol.empty();
  auto* global = new llvm::GlobalVariable(
      module, value->getType(), /*isConstant=*/true,
      is_named ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::PrivateLinkage, value,
      constant.symbol);
  if (is_named) global->setVisibility(llvm::GlobalValue::ProtectedVisibility);
  global->setAlignment(llvm::Align(kBufferAlignment));
  global->setSection(constant.section);
}

void add_registration(llvm::Module& module, std::span<const std::string> functions) {
  llvm::IRBuilder<> b(module.getContext());
  auto* start = llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), false),
                                       llvm::Function::InternalLinkage, "tilery.register", module);
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", start));
  const auto add =
      module.getOrInsertFunction("tilery_register_function", b.getVoidTy(), b.getPtrTy(), b.getPtrTy());
  for (const std::string& name : functions)
    b.CreateCall(add, {b.CreateGlobalString(name), declare_kernel(module, name)});
  b.CreateRetVoid();
  constexpr int kFirstPriorityForPrograms = 101;
  llvm::appendToGlobalCtors(module, start, kFirstPriorityForPrograms);
}

Binary binary(const std::string& bytes) {
  const auto view = std::as_bytes(std::span(bytes));
  return {view.begin(), view.end()};
}

}  // namespace

Binary compile(const loop::Function& lowered, const Cpu& cpu) {
  return binary(generate_kernel(lowered, cpu, llvm::CodeGenFileType::ObjectFile));
}

std::string compile_to_assembly(const loop::Function& lowered, const Cpu& cpu) {
  return generate_kernel(lowered, cpu, llvm::CodeGenFileType::AssemblyFile);
}

Binary compile_data(std::span<const Constant> constants, std::span<const std::string> registered,
                    const Cpu& cpu) {
  return binary(generate(cpu, llvm::CodeGenFileType::ObjectFile, [&](llvm::Module& module) {
    for (const Constant& constant : constants) add_constant(module, constant);
    if (!registered.empty()) add_registration(module, registered);
  }));
}

Binary compile_stubs(std::span<const std::string> names, const Cpu& cpu) {
  return binary(generate(cpu, llvm::CodeGenFileType::ObjectFile, [&](llvm::Module& module) {
    llvm::IRBuilder<> b(module.getContext());
    auto* stub = llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), false),
                                        llvm::Function::InternalLinkage, "stub", module);
    b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", stub));
    b.CreateRetVoid();
    for (const std::string& name : names)
      llvm::GlobalAlias::create(llvm::Function::ExternalLinkage, name, stub);
  }));
}

}  // namespace tilery::native
