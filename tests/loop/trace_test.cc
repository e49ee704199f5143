#include "loop/schedule/trace.h"

#include <gmock/gmock.h>

#include "support/error.h"

namespace tilery::loop {
namespace {

using testing::HasSubstr;

// Saved schedules and tuning records hold these lines, so every later version must read them.
constexpr std::string_view kVersion1 = R"(tilery schedule 1
split c.i0 by 6
split c.i1 by 16, balanced
split c.i2 by 3, overlapping
fuse c.i0o c.i1o
reorder c.k0 c.i0i c.i1i
parallel c.i0of
unroll c.k1
vectorize c.i1i by 8
tensorize c.k0 by 16
prefetch c.k0 across c.i0o, 2 ahead
bind c.i0 to threadIdx.y
pragma c.i0 auto_unroll_max_step 64
inline in
compute_at by c.i0o
cache_read c operand 1
cache_read c operand 0 in shared
cache_write c
cache_write c in local
rfactor c.k0i at -1
transform_layout c: merge 2 dimensions from 1
transform_layout c_in1: panels of 64 at 0
precompute c_in1
)";

std::string refusal(std::string_view text) {
  try {
    parse_trace(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Trace, ReadsEveryStepOfVersion1) { EXPECT_EQ(to_text(parse_trace(kVersion1)), kVersion1); }

TEST(Trace, ReadsWhatAnEditorLeaves) {
  EXPECT_EQ(to_text(parse_trace("\xEF\xBB\xBF# mine\r\ntilery schedule 1\r\n\r\n\tsplit  c.i0\tby 6 "
                                ",balanced # why\r\nunroll c.k0")),
            "tilery schedule 1\nsplit c.i0 by 6, balanced\nunroll c.k0\n");
}

TEST(Trace, NamesTheLineAndTheFault) {
  EXPECT_THAT(refusal(""), HasSubstr("begins with 'tilery schedule 1'"));
  EXPECT_THAT(refusal("split c.i0 by 2"), HasSubstr("line 1: a saved schedule begins"));
  EXPECT_THAT(refusal("tilery schedule 2"), HasSubstr("has version 2"));
  EXPECT_THAT(refusal("tilery schedule 1\nsplt c.i0 by 2"),
              HasSubstr("line 2: there is no step 'splt'; did you mean 'split'"));
  EXPECT_THAT(refusal("tilery schedule 1\nsplit c.i0 by"), HasSubstr("ends too soon"));
  EXPECT_THAT(refusal("tilery schedule 1\nsplit c.i0 by 2x"), HasSubstr("not '2x'"));
  EXPECT_THAT(refusal("tilery schedule 1\nvectorize c.i0 by 4294967300"), HasSubstr("too large"));
  EXPECT_THAT(refusal("tilery schedule 1\nunroll c.i0 c.i1"), HasSubstr("'c.i1' follows its end"));
  EXPECT_THAT(refusal("tilery schedule 1\ncache_write c in texture"), HasSubstr("no scope 'texture'"));
  std::string endless = "tilery schedule 1\n";
  for (size_t i = 0; i <= kMostSteps; ++i) endless += "unroll c.i0\n";
  EXPECT_THAT(refusal(endless), HasSubstr("at most 4096 steps"));
}

}  // namespace
}  // namespace tilery::loop
