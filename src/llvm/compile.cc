#include "llvm/compile.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Target/TargetMachine.h>

#include "llvm/emit_kernel.h"
#include "llvm/machine.h"
#include "llvm/stubs.h"
#include "loop/printer.h"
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

std::string generate(const Cpu& cpu, llvm::CodeGenFileType kind,
                     const std::function<void(llvm::Module&)>& fill) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("tilery", context);
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(cpu);
  adopt_layout(module, *machine);
  fill(module);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setDoesNotThrow();
    function.addFnAttr("tune-cpu", cpu.name);
    function.addFnAttr("no-builtins");
    // The schedule chose the vector width; without these, LLVM halves it on CPUs that prefer 256 bits.
    function.addFnAttr("prefer-vector-width", "512");
    function.addFnAttr("min-legal-vector-width", "512");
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
