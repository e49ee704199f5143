#include "llvm/emit_expr.h"

#include <llvm/IR/MDBuilder.h>

#include <bit>
#include <numeric>

#include "expr/scalar.h"
#include "llvm/emit_arithmetic.h"
#include "support/error.h"

namespace tilery::native {
namespace {

using expr::Op;
using llvm::Value;

bool is_contiguous(const Expr& index) { return index.op() == Op::Ramp && index.operand(1) == 1; }
llvm::Align alignment(const Buffer& buffer) { return llvm::Align(size_in_bytes(buffer.dtype())); }

// As plain stores, each of a power of two lanes. They are faster than a masked one, and LLVM 22 writes too
// many bytes when it turns a truncating masked store of one lane into a scalar store.
void store_known_lanes(llvm::IRBuilder<>& b, Value* vector, Value* pointer, llvm::Align align,
                       const llvm::Constant& mask) {
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
  for (unsigned first = 0; first < lanes;) {
    unsigned run = 0;
    while (first + run < lanes && mask.getAggregateElement(first + run)->isOneValue()) ++run;
    llvm::SmallVector<int> piece(std::bit_floor(run));
    std::iota(piece.begin(), piece.end(), first);
    if (run > 0) {
      b.CreateAlignedStore(b.CreateShuffleVector(vector, piece),
                           b.CreateConstGEP1_64(vector->getType()->getScalarType(), pointer, first), align);
    }
    first += std::max<unsigned>(piece.size(), 1);
  }
}

}  // namespace

llvm::Type* ExprEmitter::stored_type_of(expr::Type type) {
  llvm::Type* element = b_.getIntNTy(8 * size_in_bytes(type.element));
  if (type.element == DType::Float32) element = b_.getFloatTy();
  if (type.element == DType::Float64) element = b_.getDoubleTy();
  return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
}

llvm::Type* ExprEmitter::type_of(expr::Type type) {
  llvm::Type* stored = stored_type_of(type);
  return type.element == DType::Bool ? stored->getWithNewBitWidth(1) : stored;
}

llvm::BasicBlock* ExprEmitter::new_block(const char* name) {
  return llvm::BasicBlock::Create(b_.getContext(), name, b_.GetInsertBlock()->getParent());
}

void ExprEmitter::return_unless(Value* condition, Value* status) {
  llvm::BasicBlock* fail = new_block("fail");
  llvm::BasicBlock* pass = new_block("pass");
  b_.CreateCondBr(condition, pass, fail, llvm::MDBuilder(b_.getContext()).createLikelyBranchWeights());
  b_.SetInsertPoint(fail);
  b_.CreateRet(status);
  b_.SetInsertPoint(pass);
}

// Not `inbounds`: a masked access or a prefetch may start outside its buffer.
Value* ExprEmitter::address(const Buffer& buffer, Value* index) {
  return b_.CreateGEP(stored_type_of({buffer.dtype()}), pointers.at(buffer), index);
}

Value* ExprEmitter::emit(const Expr& e) {
  known_.clear();
  return value(e);
}

Value* ExprEmitter::value(const Expr& e) {
  if (auto found = known_.find(e); found != known_.end()) return found->second;
  Value* result = compute(e);
  known_[e] = result;
  return result;
}

Value* ExprEmitter::compute(const Expr& e) {
  switch (e.op()) {
    case Op::Constant: return constant(e);
    case Op::Variable: return variables.at(e);
    case Op::Load:
    case Op::MaskedLoad: return load(e);
    case Op::IfThenElse: return branch(e);
    case Op::Checked: {
      Value* holds = value(e.operand(0));
      return_unless(holds->getType()->isVectorTy() ? b_.CreateAndReduce(holds) : holds,
                    b_.getInt32(std::stoi(e.message())));
      return value(e.operand(1));
    }
    default: {
      llvm::SmallVector<Value*, 3> operands;
      for (const Expr& operand : e.operands()) operands.push_back(value(operand));
      return emit_arithmetic(b_, e, type_of(e.type()), operands);
    }
  }
}

Value* ExprEmitter::constant(const Expr& e) {
  llvm::Type* type = type_of(e.type());
  if (type->isFloatingPointTy()) return llvm::ConstantFP::get(type, *e.as_float());
  uint64_t bits = 0;
  write_scalar(*as_scalar(e), reinterpret_cast<std::byte*>(&bits));
  return llvm::ConstantInt::get(type, bits);
}

Value* ExprEmitter::load(const Expr& e) {
  const Buffer& buffer = e.buffer();
  const Expr& index = e.operand(0);
  llvm::Type* type = stored_type_of(e.type());
  Value* mask = e.op() == Op::MaskedLoad ? value(e.operand(1)) : nullptr;
  Value* zero = llvm::Constant::getNullValue(type);
  Value* loaded = zero;
  if (e.lanes() == 1 || is_contiguous(index)) {
    Value* pointer = address(buffer, value(e.lanes() == 1 ? index : index.operand(0)));
    loaded = mask ? static_cast<Value*>(b_.CreateMaskedLoad(type, pointer, alignment(buffer), mask, zero))
                  : b_.CreateAlignedLoad(type, pointer, alignment(buffer));
  } else if (mask) {
    loaded = b_.CreateMaskedGather(type, address(buffer, value(index)), alignment(buffer), mask, zero);
  } else {
    // Lane by lane, which beats the gather instructions of most CPUs.
    for (int lane = 0; lane < e.lanes(); ++lane) {
      Value* at = index.op() == Op::Ramp ? value(index.operand(0) + index.operand(1) * lane)
                                         : b_.CreateExtractElement(value(index), lane);
      loaded = b_.CreateInsertElement(
          loaded, b_.CreateAlignedLoad(type->getScalarType(), address(buffer, at), alignment(buffer)), lane);
    }
  }
  return e.dtype() == DType::Bool ? b_.CreateIsNotNull(loaded) : loaded;
}

void ExprEmitter::store(const Buffer& buffer, const Expr& index, const Expr& stored, const Expr& mask) {
  Value* bits = emit(stored);
  if (stored.dtype() == DType::Bool) bits = b_.CreateZExt(bits, stored_type_of(stored.type()));
  Value* lanes = mask.defined() ? value(mask) : nullptr;
  if (index.lanes() > 1 && !is_contiguous(index)) {
    b_.CreateMaskedScatter(bits, address(buffer, value(index)), alignment(buffer), lanes);
    return;
  }
  Value* pointer = address(buffer, value(index.lanes() == 1 ? index : index.operand(0)));
  if (const auto* known = llvm::dyn_cast_or_null<llvm::Constant>(lanes)) {
    store_known_lanes(b_, bits, pointer, alignment(buffer), *known);
  } else if (lanes) {
    b_.CreateMaskedStore(bits, pointer, alignment(buffer), lanes);
  } else {
    b_.CreateAlignedStore(bits, pointer, alignment(buffer));
  }
}

Value* ExprEmitter::branch(const Expr& e) {
  TILERY_ASSERT(e.operand(0).lanes() == 1);
  Value* condition = value(e.operand(0));
  const std::array arms{new_block("then"), new_block("else")};
  llvm::BasicBlock* join = new_block("join");
  b_.CreateCondBr(condition, arms[0], arms[1]);
  b_.SetInsertPoint(join);
  llvm::PHINode* result = b_.CreatePHI(type_of(e.type()), 2);
  const auto dominating = known_;
  for (size_t i = 0; i < arms.size(); ++i) {
    b_.SetInsertPoint(arms[i]);
    Value* chosen = value(e.operand(i + 1));
    result->addIncoming(chosen, b_.GetInsertBlock());
    b_.CreateBr(join);
    known_ = dominating;
  }
  b_.SetInsertPoint(join);
  return result;
}

}  // namespace tilery::native
