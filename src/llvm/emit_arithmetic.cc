#include "llvm/emit_arithmetic.h"

#include <llvm/IR/Module.h>

#include <numeric>

#include "expr/printer.h"
#include "llvm/math_library.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::native {
namespace {

using expr::Expr;
using expr::Op;
using llvm::Value;
using Builder = llvm::IRBuilder<>;
using Values = llvm::ArrayRef<Value*>;
namespace intrinsic = llvm::Intrinsic;

int lanes_of(const Value* v) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(v->getType());
  return vector ? static_cast<int>(vector->getNumElements()) : 1;
}

bool is_ordered_constant(const Value* v) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(v);
  if (constant && v->getType()->isVectorTy()) constant = constant->getSplatValue();
  const auto* number = llvm::dyn_cast_or_null<llvm::ConstantFP>(constant);
  return number && !number->isNaN();
}

// A comparison and a select are x86's own min and max, which give the second operand when either is NaN.
Value* float_extreme(Builder& b, Op op, Value* x, Value* y) {
  if (is_ordered_constant(y)) std::swap(x, y);
  Value* result = b.CreateSelect(op == Op::Min ? b.CreateFCmpOLT(x, y) : b.CreateFCmpOGT(x, y), x, y);
  return is_ordered_constant(x) ? result : b.CreateSelect(b.CreateFCmpUNO(x, x), x, result);
}

Value* call_math_library(Builder& b, std::string_view name, Values operands) {
  TILERY_ASSERT(has(kMathFunctions, name));
  llvm::Type* scalar = operands[0]->getType()->getScalarType();
  const llvm::SmallVector<llvm::Type*, 2> parameters(operands.size(), scalar);
  const llvm::FunctionCallee function = b.GetInsertBlock()->getModule()->getOrInsertFunction(
      std::string(name) + (scalar->isFloatTy() ? "f" : ""),
      llvm::FunctionType::get(scalar, parameters, false));
  auto call = [&](Values arguments) {
    llvm::CallInst* result = b.CreateCall(function, arguments);
    result->addFnAttr(llvm::Attribute::NoBuiltin);  // or LLVM may swap in functions that are not on the list
    result->setDoesNotAccessMemory();
    return result;
  };
  if (lanes_of(operands[0]) == 1) return call(operands);
  Value* result = operands[0];
  for (int lane = 0; lane < lanes_of(result); ++lane) {
    llvm::SmallVector<Value*, 2> arguments;
    for (Value* operand : operands) arguments.push_back(b.CreateExtractElement(operand, lane));
    result = b.CreateInsertElement(result, call(arguments), lane);
  }
  return result;
}

Value* float_operation(Builder& b, Op op, Values v) {
  switch (op) {
    case Op::Add: return b.CreateFAdd(v[0], v[1]);
    case Op::Sub: return b.CreateFSub(v[0], v[1]);
    case Op::Mul: return b.CreateFMul(v[0], v[1]);
    case Op::Div: return b.CreateFDiv(v[0], v[1]);
    case Op::Rem: return call_math_library(b, "fmod", v);
    case Op::Min:
    case Op::Max: return float_extreme(b, op, v[0], v[1]);
    // Not llvm.fma, which is a call per lane on a CPU without the instruction.
    case Op::MulAdd: return b.CreateIntrinsic(intrinsic::fmuladd, {v[0]->getType()}, v);
    case Op::Neg: return b.CreateFNeg(v[0]);
    case Op::Abs: return b.CreateUnaryIntrinsic(intrinsic::fabs, v[0]);
    case Op::Equal: return b.CreateFCmpOEQ(v[0], v[1]);
    case Op::Less: return b.CreateFCmpOLT(v[0], v[1]);
    case Op::LessEqual: return b.CreateFCmpOLE(v[0], v[1]);
    case Op::Floor: return b.CreateUnaryIntrinsic(intrinsic::floor, v[0]);
    case Op::Ceil: return b.CreateUnaryIntrinsic(intrinsic::ceil, v[0]);
    case Op::Round: return b.CreateUnaryIntrinsic(intrinsic::nearbyint, v[0]);
    case Op::Sqrt: return b.CreateUnaryIntrinsic(intrinsic::sqrt, v[0]);
    default: return call_math_library(b, name_of(op), v);
  }
}

Value* divide(Builder& b, Op op, DType type, Value* x, Value* y) {
  llvm::Type* t = x->getType();
  Value* one = llvm::ConstantInt::get(t, 1);
  Value* zero = llvm::Constant::getNullValue(t);
  const bool wants_quotient = op == Op::Div || op == Op::FloorDiv;
  y = b.CreateSelect(b.CreateIsNull(y), one, y);
  if (!is_signed_integer(type)) return wants_quotient ? b.CreateUDiv(x, y) : b.CreateURem(x, y);
  // The lowest value over -1 traps too. Negating both operands gives the wrapped result.
  Value* is_minus_one = b.CreateICmpEQ(y, llvm::Constant::getAllOnesValue(t));
  x = b.CreateSelect(is_minus_one, b.CreateNeg(x), x);
  y = b.CreateSelect(is_minus_one, one, y);
  Value* truncated = wants_quotient ? b.CreateSDiv(x, y) : b.CreateSRem(x, y);
  if (op == Op::Div || op == Op::Rem) return truncated;
  Value* rounded_up =
      b.CreateAnd(b.CreateIsNotNull(b.CreateSRem(x, y)), b.CreateICmpSLT(b.CreateXor(x, y), zero));
  return b.CreateSelect(rounded_up, wants_quotient ? b.CreateSub(truncated, one) : b.CreateAdd(truncated, y),
                        truncated);
}

Value* shift(Builder& b, Op op, DType type, Value* x, Value* count) {
  Value* widest = llvm::ConstantInt::get(x->getType(), 8 * size_in_bytes(type) - 1);
  Value* in_range = b.CreateICmpULE(count, widest);
  count = b.CreateSelect(in_range, count, widest);
  if (op == Op::ShiftRight && is_signed_integer(type)) return b.CreateAShr(x, count);
  Value* shifted = op == Op::ShiftLeft ? b.CreateShl(x, count) : b.CreateLShr(x, count);
  return b.CreateSelect(in_range, shifted, llvm::Constant::getNullValue(x->getType()));
}

Value* integer_operation(Builder& b, Op op, DType type, Values v) {
  const bool is_signed = is_signed_integer(type);
  // Indices never overflow, but those of lanes that are masked off may hold anything.
  const bool never_wraps = type == DType::Index && lanes_of(v[0]) == 1;
  switch (op) {
    case Op::Add: return b.CreateAdd(v[0], v[1], "", false, never_wraps);
    case Op::Sub: return b.CreateSub(v[0], v[1], "", false, never_wraps);
    case Op::Mul: return b.CreateMul(v[0], v[1], "", false, never_wraps);
    case Op::MulAdd: return b.CreateAdd(b.CreateMul(v[0], v[1]), v[2]);
    case Op::Div:
    case Op::Rem:
    case Op::FloorDiv:
    case Op::FloorMod: return divide(b, op, type, v[0], v[1]);
    case Op::Min: return b.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, v[0], v[1]);
    case Op::Max: return b.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, v[0], v[1]);
    case Op::Neg: return b.CreateNeg(v[0]);
    case Op::Abs: return is_signed ? b.CreateBinaryIntrinsic(intrinsic::abs, v[0], b.getFalse()) : v[0];
    case Op::Equal: return b.CreateICmpEQ(v[0], v[1]);
    case Op::Less: return is_signed ? b.CreateICmpSLT(v[0], v[1]) : b.CreateICmpULT(v[0], v[1]);
    case Op::LessEqual: return is_signed ? b.CreateICmpSLE(v[0], v[1]) : b.CreateICmpULE(v[0], v[1]);
    case Op::And: return b.CreateAnd(v[0], v[1]);
    case Op::Or: return b.CreateOr(v[0], v[1]);
    case Op::Xor: return b.CreateXor(v[0], v[1]);
    case Op::Not: return b.CreateNot(v[0]);
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift(b, op, type, v[0], v[1]);
    default: throw internal_error("cannot emit {} on integers", name_of(op));
  }
}

Value* operation(Builder& b, Op op, DType type, Values v) {
  TILERY_ASSERT(type != DType::Float16 && type != DType::BFloat16);
  return is_float(type) ? float_operation(b, op, v) : integer_operation(b, op, type, v);
}

Value* convert(Builder& b, DType from, DType to, llvm::Type* result, Value* x) {
  if (to == DType::Bool)
    return is_float(from) ? b.CreateFCmpUNE(x, llvm::Constant::getNullValue(x->getType()))
                          : b.CreateIsNotNull(x);
  if (is_float(from) && is_float(to)) return b.CreateFPCast(x, result);
  if (is_float(from)) {
    return b.CreateIntrinsic(is_signed_integer(to) ? intrinsic::fptosi_sat : intrinsic::fptoui_sat,
                             {result, x->getType()}, {x});
  }
  if (is_float(to)) return is_signed_integer(from) ? b.CreateSIToFP(x, result) : b.CreateUIToFP(x, result);
  return b.CreateIntCast(x, result, is_signed_integer(from));
}

// In the form that x86 has an instruction for.
Value* dot_pairs(Builder& b, Value* x, Value* y) {
  const int lanes = lanes_of(x);
  const auto widened = [&](Value* pairs) {
    return b.CreateSExt(b.CreateBitCast(pairs, llvm::FixedVectorType::get(b.getInt16Ty(), 2 * lanes)),
                        llvm::FixedVectorType::get(b.getInt32Ty(), 2 * lanes));
  };
  Value* products = b.CreateMul(widened(x), widened(y));
  const auto every_other = [&](int first) {
    llvm::SmallVector<int> chosen(lanes);
    for (int i = 0; i < lanes; ++i) chosen[i] = first + 2 * i;
    return b.CreateShuffleVector(products, chosen);
  };
  return b.CreateAdd(every_other(0), every_other(1));
}

// Combines the halves of a vector until one lane is left.
Value* fold_lanes(Builder& b, Op op, DType type, Value* x) {
  if (type == DType::Bool && op == Op::Max) return b.CreateOrReduce(x);
  for (int half = lanes_of(x) / 2; half > 0; half /= 2) {
    llvm::SmallVector<int> lanes(2 * static_cast<size_t>(half));
    std::iota(lanes.begin(), lanes.end(), 0);
    const llvm::ArrayRef<int> all(lanes);
    x = operation(
        b, op, type,
        {b.CreateShuffleVector(x, all.take_front(half)), b.CreateShuffleVector(x, all.take_back(half))});
  }
  return b.CreateExtractElement(x, uint64_t{0});
}

}  // namespace

Value* emit_arithmetic(Builder& b, const Expr& e, llvm::Type* result, Values operands) {
  const DType type = e.operands().back().dtype();
  switch (e.op()) {
    case Op::Cast: return convert(b, type, e.dtype(), result, operands[0]);
    case Op::Bitcast: return b.CreateBitCast(operands[0], result);
    case Op::Select: return b.CreateSelect(operands[0], operands[1], operands[2]);
    case Op::Broadcast: return b.CreateVectorSplat(e.lanes(), operands[0]);
    case Op::Ramp:
      return b.CreateAdd(
          b.CreateVectorSplat(e.lanes(), operands[0]),
          b.CreateMul(b.CreateVectorSplat(e.lanes(), operands[1]), b.CreateStepVector(result)));
    case Op::DotPairs: return dot_pairs(b, operands[0], operands[1]);
    case Op::SumLanes: return fold_lanes(b, Op::Add, type, operands[0]);
    case Op::ProductLanes: return fold_lanes(b, Op::Mul, type, operands[0]);
    case Op::MinLanes: return fold_lanes(b, Op::Min, type, operands[0]);
    case Op::MaxLanes: return fold_lanes(b, Op::Max, type, operands[0]);
    default: return operation(b, e.op(), type, operands);
  }
}

}  // namespace tilery::native
