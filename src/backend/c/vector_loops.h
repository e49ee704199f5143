// Innermost loops as Arm's DSP and MVE instructions, through the functions of the preludes beside this file.
// Each function prints nothing, and returns nothing, for a loop of another form. Otherwise it returns the
// iterations that are left.
#pragma once

#include <optional>

#include "backend/source/expression_printer.h"
#include "loop/ir.h"

namespace tilery::c {

constexpr int64_t kLanes = 4;  // of int32, in an MVE vector

// For sums of products of contiguous bytes, `run` bytes at a time.
std::optional<loop::Body> print_dot_products(source::ExpressionPrinter& out, const loop::For& loop,
                                             int64_t run);

// For one contiguous store of integer arithmetic, in four lanes of int32.
std::optional<loop::Body> print_lanes(source::ExpressionPrinter& out, const loop::For& loop);

}  // namespace tilery::c
