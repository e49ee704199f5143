#include <numeric>

#include "runtime/dlpack.h"
#include "runtime/other_device.h"
#include "runtime/sample_artifact.h"

namespace tilery::runtime {
namespace {

using enum ErrorKind;
using testing::ElementsAre;
using Shape = std::vector<int64_t>;

Tensor counting(int64_t count) {
  Tensor tensor(DType::Int32, Shape{count});
  auto* elements = reinterpret_cast<int32_t*>(tensor.bytes().data());
  std::iota(elements, elements + count, 0);
  return tensor;
}

TEST(Tensor, IsAlignedInEveryScope) {
  for (const auto& [scope, alignment] : {std::pair("global", 64), std::pair("huge_pages", 2 << 20)}) {
    for (const int64_t size : {0, 1, 77, 3'000'001}) {
      const Tensor tensor(DType::UInt8, Shape{size}, device_named("cpu:0"), std::string(scope));
      std::ranges::fill(tensor.bytes(), std::byte{1});
      EXPECT_EQ(tensor.bytes().size(), size);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.bytes().data()) % alignment, 0);
      EXPECT_EQ(tensor.scope(), scope);
    }
    EXPECT_THAT([name = scope] { Tensor(DType::UInt8, Shape{INT64_MAX}, cpu(), name); },
                FailsWith(InvalidInput, "out of memory"));
  }
  EXPECT_THAT([] { Tensor(DType::Bool, {}, cpu(), "texture"); },
              FailsWith(InvalidInput, "cpu0 has no memory scope 'texture'; it has 'global', 'huge_pages'"));
  EXPECT_THAT([] { device_named("cpu1"); },
              FailsWith(Unsupported, "no device 'cpu1'; this runtime has cpu0"));
}

TEST(Tensor, AViewKeepsItsSourceAndStaysInsideIt) {
  const Tensor view = counting(7).reinterpret(DType::Int32, Shape{2, 2}, 12);
  EXPECT_THAT(elements_of<int32_t>(view), ElementsAre(3, 4, 5, 6));
  EXPECT_THAT(elements_of<int32_t>(view.reinterpret(DType::Int32, {}, 4)), ElementsAre(4));
  EXPECT_TRUE(view.reinterpret(DType::Int64, Shape{0}, 16).bytes().empty());
  EXPECT_THAT([&] { view.reinterpret(DType::Int32, Shape{4}, 4); },
              FailsWith(InvalidInput, "needs 16 bytes at offset 4, but int32[2, 2] has 16"));
  EXPECT_THAT([&] { view.reinterpret(DType::Int8, Shape{2}, SIZE_MAX); },
              FailsWith(InvalidInput, "needs 2 bytes"));
  EXPECT_THAT([&] { view.reinterpret(DType::Int64, Shape{1}); }, FailsWith(InvalidInput, "not aligned to 8"));
}

TEST(Tensor, CopiesBetweenDevices) {
  const OtherDevice first(0), second(1);
  for (const int64_t count : {0, 1, 5}) {
    const Tensor original = counting(count);
    const Tensor back = original.copy_to(first).copy_to(first).copy_to(second).copy_to(cpu());
    EXPECT_EQ(elements_of<int32_t>(back), elements_of<int32_t>(original));
  }
  EXPECT_THAT(elements_of<int32_t>(counting(2).copy_to(first)), ElementsAre(~0, ~1));
  EXPECT_THAT([] { counting(2).copy_from(counting(3)); }, FailsWith(InvalidInput, "int32[3] into int32[2]"));
}

TEST(Tensor, CopiesFromStridedMemoryThatItOverlaps) {
  const Tensor tensor = counting(5);
  const Shape backwards{-4};
  const TensorView reversed{DType::Int32, tensor.shape(), &tensor.bytes()[16], backwards};
  tensor.copy_from(reversed);
  EXPECT_THAT(elements_of<int32_t>(tensor), ElementsAre(4, 3, 2, 1, 0));

  const OtherDevice device;
  const Tensor remote(DType::Int32, tensor.shape(), device);
  remote.copy_from(reversed);
  EXPECT_THAT(elements_of<int32_t>(remote.copy_to(cpu())), ElementsAre(0, 1, 2, 3, 4));
}

TEST(Dlpack, KeepsEveryTypeAndItsMemory) {
  for (int type = 0; type < static_cast<int>(DType::Index); ++type) {
    const Tensor original(static_cast<DType>(type), Shape{3, 1, 2});
    {
      const Tensor imported = dlpack::adopt(dlpack::to_versioned(original));
      EXPECT_EQ(imported.dtype(), original.dtype());
      EXPECT_EQ(imported.bytes().data(), original.bytes().data());
      EXPECT_TRUE(original.is_shared());
    }
    EXPECT_FALSE(original.is_shared());
  }
}

TEST(Dlpack, ReleasesWhatItRefuses) {
  const Tensor original = counting(4);
  const auto importing = [&](void (*spoil)(dlpack::Versioned&)) {
    return [&original, spoil] {
      dlpack::Versioned* managed = dlpack::to_versioned(original);
      spoil(*managed);
      dlpack::adopt(managed);
    };
  };
  EXPECT_THAT(importing([](auto& m) { m.major = 2; }), FailsWith(Unsupported, "DLPack 2.1"));
  EXPECT_THAT(importing([](auto& m) { m.tensor.device_type = 2; }), FailsWith(Unsupported, "DLPack type 2"));
  EXPECT_THAT(importing([](auto& m) { m.tensor.lanes = 4; }), FailsWith(Unsupported, "4 lanes"));
  EXPECT_THAT(importing([](auto& m) { m.tensor.bits = 4; }), FailsWith(Unsupported, "packs its int4"));
  EXPECT_THAT(importing([](auto& m) { m.tensor.rank = -1; }), FailsWith(InvalidInput, "-1 axes"));
  EXPECT_THAT(importing([](auto& m) { m.tensor.strides[0] = 2; }),
              FailsWith(InvalidInput, "[8], are not dense"));
  EXPECT_THAT(importing([](auto& m) { m.tensor.byte_offset = 1; }), FailsWith(InvalidInput, "not aligned"));
  EXPECT_THAT(importing([](auto& m) { m.tensor.data = nullptr; }), FailsWith(InvalidInput, "no data"));
  EXPECT_FALSE(original.is_shared());
}

}  // namespace
}  // namespace tilery::runtime
