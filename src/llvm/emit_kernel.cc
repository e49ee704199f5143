#include "llvm/emit_kernel.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <map>

#include "llvm/emit_expr.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::native {
namespace {

using llvm::Value;

constexpr int64_t kMostRepeats = 1024;

// The buffers and variables that a piece of code takes from outside.
struct Captures {
  std::vector<Buffer> buffers;
  std::vector<Expr> variables;
};

// The `parallel_for` of a context that is followed by the address of scratch memory, and uses no other
// thread.
llvm::Function* serial_for(llvm::Module& module) {
  constexpr const char* kName = "tilery.serial_for";
  if (llvm::Function* defined = module.getFunction(kName)) return defined;
  llvm::IRBuilder<> b(module.getContext());
  llvm::Type* pointer = b.getPtrTy();
  auto* function = llvm::Function::Create(
      llvm::FunctionType::get(b.getInt32Ty(), {pointer, pointer, pointer, b.getInt64Ty()}, false),
      llvm::Function::InternalLinkage, kName, module);
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", function));
  auto* task =
      llvm::FunctionType::get(b.getInt32Ty(), {pointer, b.getInt64Ty(), b.getInt64Ty(), pointer}, false);
  Value* scratch = b.CreateLoad(pointer, b.CreateConstGEP1_64(pointer, function->getArg(0), 1));
  b.CreateRet(b.CreateCall(task, function->getArg(1),
                           {function->getArg(2), b.getInt64(0), function->getArg(3), scratch}));
  return function;
}

// One LLVM function, whose parameters are its captures followed by some of its own. Every buffer is a
// `noalias` parameter, which is what lets LLVM keep values in registers across stores.
class FunctionEmitter {
 public:
  FunctionEmitter(llvm::Module& module, const std::string& name, const Captures& captures,
                  llvm::ArrayRef<llvm::Type*> own)
      : module_(module), b_(module.getContext()), exprs_(b_) {
    std::vector<llvm::Type*> parameters(captures.buffers.size(), b_.getPtrTy());
    for (const Expr& variable : captures.variables) parameters.push_back(exprs_.type_of(variable.type()));
    parameters.insert(parameters.end(), own.begin(), own.end());
    function_ = llvm::Function::Create(llvm::FunctionType::get(b_.getInt32Ty(), parameters, false),
                                       llvm::Function::InternalLinkage, name, module);
    llvm::Argument* argument = function_->arg_begin();
    for (const Buffer& buffer : captures.buffers) {
      argument->addAttr(llvm::Attribute::NoAlias);
      exprs_.pointers[buffer] = argument++;
    }
    for (const Expr& variable : captures.variables) exprs_.variables[variable] = argument++;
    own_ = argument;
    b_.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", function_));
  }

  // Its own parameter is the context.
  llvm::Function* define_kernel(const loop::Function& kernel) {
    context_ = own_;
    for (const Buffer& constant : kernel.constants) {
      auto* global = new llvm::GlobalVariable(module_, b_.getInt8Ty(), /*isConstant=*/true,
                                              llvm::GlobalValue::ExternalLinkage, nullptr, constant.name());
      global->setVisibility(llvm::GlobalValue::ProtectedVisibility);
      exprs_.pointers[constant] = global;
    }
    emit(kernel.body);
    b_.CreateRet(b_.getInt32(0));
    return function_;
  }

  // Its own parameters are a range of iterations and the scratch memory.
  llvm::Function* define_iterations(const loop::For& loop) {
    scratch_ = own_ + 2;
    own_[2].addAttr(llvm::Attribute::NoAlias);
    emit_loop(loop, own_, own_ + 1);
    b_.CreateRet(b_.getInt32(0));
    return function_;
  }

  void operator()(const loop::Block& block) {
    throw internal_error("block {} was not lowered", block.output.name());
  }

  void operator()(const loop::Intrinsic& call) { throw internal_error("{} needs a GPU", call.name()); }

  void operator()(const loop::For& loop) {
    if (std::holds_alternative<loop::Parallel>(loop.kind)) {
      emit_parallel(loop);
      return;
    }
    TILERY_ASSERT(std::holds_alternative<loop::Serial>(loop.kind));
    emit_loop(loop, b_.getInt64(0), exprs_.emit(loop.extent));
  }

  void operator()(const loop::While& loop) {
    llvm::BasicBlock* head = exprs_.new_block("while");
    llvm::BasicBlock* body = exprs_.new_block("do");
    llvm::BasicBlock* done = exprs_.new_block("done");
    b_.CreateBr(head);
    b_.SetInsertPoint(head);
    b_.CreateCondBr(exprs_.emit(loop.condition), body, done);
    emit_between(body, loop.body, head);
    b_.SetInsertPoint(done);
  }

  void operator()(const loop::If& branch) {
    Value* condition = exprs_.emit(branch.condition);
    llvm::BasicBlock* then = exprs_.new_block("then");
    llvm::BasicBlock* otherwise = exprs_.new_block("else");
    llvm::BasicBlock* join = exprs_.new_block("join");
    b_.CreateCondBr(condition, then, otherwise);
    emit_between(then, branch.then_body, join);
    emit_between(otherwise, branch.else_body, join);
    b_.SetInsertPoint(join);
  }

  void operator()(const loop::Let& let) {
    Value* value = exprs_.emit(let.value);
    exprs_.variables[let.variable] = value;
  }

  void operator()(const loop::Store& store) {
    exprs_.store(store.buffer, store.indices.at(0), store.value, store.mask);
  }

  void operator()(const loop::Allocate& allocation) {
    const Buffer& buffer = allocation.buffer;
    if (allocation.scope == loop::Scope::Scratch) {
      TILERY_ASSERT(scratch_ != nullptr);
      exprs_.pointers[buffer] =
          b_.CreateGEP(b_.getInt8Ty(), scratch_, exprs_.emit(allocation.scratch_offset));
    } else {
      exprs_.pointers[buffer] = stack_slot(
          llvm::ArrayType::get(exprs_.stored_type_of({buffer.dtype()}), *buffer.shape().at(0).as_integer()));
    }
  }

  void operator()(const loop::Call& call) {
    std::vector<Value*> buffers, dims;
    for (const Expr& place : call.places) buffers.push_back(address_of(place));
    for (const Expr& dim : call.dims) dims.push_back(exprs_.emit(dim));
    Value* scratch =
        call.scratch.defined() ? address_of(call.scratch) : llvm::ConstantPointerNull::get(b_.getPtrTy());
    Value* alone = arguments(kAlone, b_.getPtrTy(), {serial_for(module_), scratch});
    Value* status =
        b_.CreateCall(declare_kernel(module_, call.kernel),
                      {arguments(kBuffers, b_.getPtrTy(), buffers), arguments(kDims, b_.getInt64Ty(), dims),
                       b_.CreateSelect(b_.CreateIsNull(context_), alone, context_)});
    exprs_.return_unless(b_.CreateIsNull(status), b_.CreateAdd(call.is_external ? b_.getInt32(1) : status,
                                                               b_.getInt32(call.first_check)));
  }

  void operator()(const loop::Prefetch& prefetch) {
    // For reading, into the second-level cache, as data.
    b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                       {exprs_.address(prefetch.buffer, exprs_.emit(prefetch.index)), b_.getInt32(0),
                        b_.getInt32(2), b_.getInt32(1)});
  }

 private:
  void emit(const loop::Body& body) {
    for (const loop::Stmt& stmt : body) std::visit(*this, stmt.node);
  }

  Value* address_of(const Expr& place) {
    return exprs_.address(place.buffer(), exprs_.emit(place.operand(0)));
  }

  // Calls share these arrays, one for each length.
  enum Array { kBuffers, kDims, kAlone };
  Value* arguments(Array which, llvm::Type* element, llvm::ArrayRef<Value*> values) {
    Value*& array = arrays_[{which, values.size()}];
    if (!array) array = stack_slot(llvm::ArrayType::get(element, values.size()));
    for (size_t i = 0; i < values.size(); ++i)
      b_.CreateStore(values[i], b_.CreateConstGEP1_64(element, array, i));
    return array;
  }

  void emit_between(llvm::BasicBlock* start, const loop::Body& body, llvm::BasicBlock* next) {
    b_.SetInsertPoint(start);
    emit(body);
    b_.CreateBr(next);
  }

  // In the entry block, where LLVM looks for what it can promote to registers.
  Value* stack_slot(llvm::Type* type) {
    llvm::BasicBlock& entry = function_->getEntryBlock();
    llvm::AllocaInst* slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
    slot->setAlignment(llvm::Align(64));
    return slot;
  }

  void emit_loop(const loop::For& loop, Value* begin, Value* end) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* body = exprs_.new_block("loop");
    llvm::BasicBlock* done = exprs_.new_block("done");
    b_.CreateCondBr(b_.CreateICmpSLT(begin, end), body, done);
    b_.SetInsertPoint(body);
    llvm::PHINode* counter = b_.CreatePHI(b_.getInt64Ty(), 2);
    counter->addIncoming(begin, before);
    exprs_.variables[loop.variable] = counter;
    emit(loop.body);
    Value* next = b_.CreateAdd(counter, b_.getInt64(1), "", true, true);
    counter->addIncoming(next, b_.GetInsertBlock());
    b_.CreateCondBr(b_.CreateICmpNE(next, end), body, done, repeats_of(loop));
    b_.SetInsertPoint(done);
  }

  // LLVM takes every loop for a long one, and would spill a tile's sums to favour a deep nest of short loops.
  llvm::MDNode* repeats_of(const loop::For& loop) {
    const int64_t extent = loop.extent.as_integer().value_or(0);
    if (extent < 2) return nullptr;
    return llvm::MDBuilder(module_.getContext())
        .createBranchWeights(static_cast<uint32_t>(std::min<int64_t>(extent - 1, kMostRepeats)), 1);
  }

  Captures captures_of(const loop::Body& body) const {
    Captures captures;
    std::vector<Expr> bound_inside;
    auto capture = [&](const Buffer& buffer) {
      if (buffer.defined() && exprs_.pointers.contains(buffer)) add_once(captures.buffers, buffer);
    };
    for_each_stmt(body, [&](const loop::Stmt& stmt) {
      // An earlier loop, such as the one that starts a reduction, may have had the same variable.
      if (const auto* inner = stmt.as<loop::For>()) bound_inside.push_back(inner->variable);
      if (const auto* let = stmt.as<loop::Let>()) bound_inside.push_back(let->variable);
      capture(buffer_written_by(stmt));
      for (const Buffer& buffer : buffers_read_by(stmt)) capture(buffer);
      for (const Expr& e : exprs_of(stmt)) {
        for (const Expr& variable : variables_in(e)) {
          if (!has(bound_inside, variable)) add_once(captures.variables, variable);
        }
      }
    });
    return captures;
  }

  // The captures travel in a closure on the stack, which a task function unpacks.
  void emit_parallel(const loop::For& loop) {
    TILERY_ASSERT(context_ != nullptr);
    Captures captures = captures_of(loop.body);
    std::erase(captures.variables, loop.variable);
    llvm::Type* pointer = b_.getPtrTy();
    llvm::Type* index = b_.getInt64Ty();
    const std::string name = fmt::format("{}.{}", function_->getName().str(), loop.variable.name());
    llvm::Function* iterations =
        FunctionEmitter(module_, name, captures, {index, index, pointer}).define_iterations(loop);

    std::vector<Value*> values;
    for (const Buffer& buffer : captures.buffers) values.push_back(exprs_.pointers.at(buffer));
    for (const Expr& variable : captures.variables) values.push_back(exprs_.variables.at(variable));
    auto* layout = llvm::StructType::get(module_.getContext(),
                                         iterations->getFunctionType()->params().take_front(values.size()));
    Value* closure = stack_slot(layout);
    for (size_t i = 0; i < values.size(); ++i)
      b_.CreateStore(values[i], b_.CreateStructGEP(layout, closure, i));

    auto* task = llvm::Function::Create(
        llvm::FunctionType::get(b_.getInt32Ty(), {pointer, index, index, pointer}, false),
        llvm::Function::InternalLinkage, name + ".task", module_);
    llvm::IRBuilder<> t(llvm::BasicBlock::Create(module_.getContext(), "entry", task));
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = t.CreateLoad(values[i]->getType(), t.CreateStructGEP(layout, task->getArg(0), i));
    values.insert(values.end(), {task->getArg(1), task->getArg(2), task->getArg(3)});
    t.CreateRet(t.CreateCall(iterations, values));

    auto* parallel_for = llvm::FunctionType::get(b_.getInt32Ty(), {pointer, pointer, pointer, index}, false);
    Value* count = exprs_.emit(maximum(loop.extent, 0));
    Value* status =
        b_.CreateCall(parallel_for, b_.CreateLoad(pointer, context_), {context_, task, closure, count});
    exprs_.return_unless(b_.CreateIsNull(status), status);
  }

  llvm::Module& module_;
  llvm::IRBuilder<> b_;
  ExprEmitter exprs_;
  llvm::Function* function_;
  llvm::Argument* own_;
  Value* context_ = nullptr;
  Value* scratch_ = nullptr;
  std::map<std::pair<Array, size_t>, Value*> arrays_;
};

}  // namespace

llvm::Function* declare_kernel(llvm::Module& module, const std::string& name) {
  llvm::IRBuilder<> b(module.getContext());
  return llvm::cast<llvm::Function>(
      module.getOrInsertFunction(name, b.getInt32Ty(), b.getPtrTy(), b.getPtrTy(), b.getPtrTy()).getCallee());
}

void emit_kernel(llvm::Module& module, const loop::Function& function) {
  llvm::IRBuilder<> b(module.getContext());
  llvm::Type* pointer = b.getPtrTy();
  Captures parameters{function.inputs, function.dims};
  parameters.buffers.insert(parameters.buffers.end(), function.outputs.begin(), function.outputs.end());
  llvm::Function* body =
      FunctionEmitter(module, function.name + ".body", parameters, {pointer}).define_kernel(function);

  llvm::Function* kernel = declare_kernel(module, function.name);
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", kernel));
  std::vector<Value*> arguments;
  auto unpack = [&](Value* array, llvm::Type* element, size_t count) {
    for (size_t i = 0; i < count; ++i)
      arguments.push_back(b.CreateLoad(element, b.CreateConstGEP1_64(element, array, i)));
  };
  unpack(kernel->getArg(0), pointer, parameters.buffers.size());
  unpack(kernel->getArg(1), b.getInt64Ty(), parameters.variables.size());
  arguments.push_back(kernel->getArg(2));
  b.CreateRet(b.CreateCall(body, arguments));
}

}  // namespace tilery::native
