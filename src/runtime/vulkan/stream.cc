#include "runtime/vulkan/stream.h"

#include <algorithm>
#include <cstring>

#include "runtime/vulkan/batch.h"
#include "runtime/vulkan/pipelines.h"
#include "support/error.h"

namespace tilery::runtime::vulkan {
namespace {

// Copies to and from the host pass through this much of its memory.
constexpr size_t kStagingBytes = 4 << 20;

VkBuffer buffer_of(const AddressMap::Place& place) {
  return *static_cast<const Buffer*>(place.buffer)->handle;
}

class BatchStream final : public Stream {
 public:
  BatchStream(Context& context, const AddressMap& addresses)
      : context_(context),
        addresses_(addresses),
        staging_(context.allocate_scratch(kStagingBytes)),
        batches_{Batch(context), Batch(context)} {}
  ~BatchStream() override {
    try {
      synchronize();
    } catch (const Error&) {
      return;  // the device is lost, so nothing is running
    }
  }

  void launch(const LoadedCode& code, size_t grid, int64_t blocks, std::span<void* const> buffers,
              std::span<const int64_t> scalars) override {
    const Pipeline& pipeline = static_cast<const Pipelines&>(code).by_grid[grid];
    const uint32_t* most_blocks = limits().maxComputeWorkGroupCount;
    const int64_t height = (blocks - 1) / most_blocks[0] + 1;
    if (height > most_blocks[1]) {
      throw unsupported("the grid '{}' has {} blocks, but {} allows {}", pipeline.grid->name, blocks,
                        context_.adapter().properties.name, uint64_t{most_blocks[0]} * most_blocks[1]);
    }
    std::vector<VkDescriptorBufferInfo> ranges;
    for (const void* buffer : buffers) ranges.push_back(range_at(buffer));
    std::vector<int64_t> constants(1 + scalars.size(), blocks);
    std::ranges::copy(scalars, constants.begin() + 1);

    VkCommandBuffer commands = next_command(ranges.size());
    VkDescriptorSet set = batches_[current_].bind(*pipeline.bindings, ranges);
    api().vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, *pipeline.handle);
    api().vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, *pipeline.layout, 0, 1, &set, 0,
                                  nullptr);
    api().vkCmdPushConstants(commands, *pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                             std::span(constants).size_bytes(), constants.data());
    api().vkCmdDispatch(commands, (blocks - 1) / height + 1, height, 1);
  }

  void upload(std::byte* to, const std::byte* host, size_t bytes) override {
    const auto place = addresses_.find(to, bytes);
    for (size_t done = 0; done < bytes; done += kStagingBytes) {
      const size_t size = std::min(bytes - done, kStagingBytes);
      const size_t staged = claim_staging(size);
      std::memcpy(staging_->mapped + staged, host + done, size);
      record_copy(*staging_->handle, buffer_of(place), {staged, place.offset + done, size});
    }
  }

  void download(std::byte* host, const std::byte* from, size_t bytes) override {
    const auto place = addresses_.find(from, bytes);
    for (size_t done = 0; done < bytes; done += kStagingBytes) {
      const size_t size = std::min(bytes - done, kStagingBytes);
      // The copy follows every upload that still reads these bytes.
      record_copy(buffer_of(place), *staging_->handle, {place.offset + done, 0, size});
      synchronize();
      std::memcpy(host + done, staging_->mapped, size);
    }
  }

  void copy(std::byte* to, const std::byte* from, size_t bytes) override {
    const auto source = addresses_.find(from, bytes);
    const auto target = addresses_.find(to, bytes);
    record_copy(buffer_of(source), buffer_of(target), {source.offset, target.offset, bytes});
  }

  void synchronize() override {
    batches_[current_].submit();
    for (Batch& batch : batches_) batch.wait();
    staging_used_ = 0;
  }

  double time(const std::function<void()>& enqueue) override {
    const uint32_t bits = context_.adapter().timestamp_bits;
    if (bits == 0) throw unsupported("{} has no timer", context_.adapter().properties.name);
    if (*timestamps_ == VK_NULL_HANDLE) {
      const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                       .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                       .queryCount = 2};
      timestamps_ = TILERY_VULKAN_CREATE(QueryPool, context_.device(), info);
    }
    api().vkCmdResetQueryPool(next_command(), *timestamps_, 0, 2);
    api().vkCmdWriteTimestamp(next_command(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *timestamps_, 0);
    enqueue();
    api().vkCmdWriteTimestamp(next_command(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *timestamps_, 1);
    synchronize();

    std::array<uint64_t, 2> ticks{};
    TILERY_VULKAN_CALL(vkGetQueryPoolResults, context_.device(), *timestamps_, 0, 2, sizeof ticks,
                       ticks.data(), sizeof ticks[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    const uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - bits));
    return 1e-9 * limits().timestampPeriod * static_cast<double>(elapsed);
  }

 private:
  const VkPhysicalDeviceLimits& limits() const { return context_.adapter().general.limits; }

  VkDescriptorBufferInfo range_at(const void* address) const {
    const auto place = addresses_.find(address);
    // A binding cannot be empty, so one that is never read gets any memory.
    if (place.bytes_left == 0) return {*staging_->handle, 0, kGpuAlignment};
    TILERY_ASSERT(place.offset % limits().minStorageBufferOffsetAlignment == 0);
    return {buffer_of(place), place.offset,
            std::min<VkDeviceSize>(place.bytes_left, limits().maxStorageBufferRange)};
  }

  VkCommandBuffer next_command(uint32_t buffers = 0) {
    if (!batches_[current_].has_room(buffers)) {
      batches_[current_].submit();
      current_ = 1 - current_;
    }
    return batches_[current_].next_command();
  }

  void record_copy(VkBuffer from, VkBuffer to, const VkBufferCopy& region) {
    api().vkCmdCopyBuffer(next_command(), from, to, 1, &region);
  }

  // The offset of bytes that no queued copy uses.
  size_t claim_staging(size_t bytes) {
    if (staging_used_ + bytes > kStagingBytes) synchronize();
    return std::exchange(staging_used_, staging_used_ + align_up(bytes));
  }

  Context& context_;
  const AddressMap& addresses_;
  std::shared_ptr<Buffer> staging_;
  size_t staging_used_ = 0;
  Owned<VkQueryPool> timestamps_;
  std::array<Batch, 2> batches_;  // one is recorded while the other runs
  size_t current_ = 0;
};

}  // namespace

std::unique_ptr<Stream> new_batch_stream(Context& context, const AddressMap& addresses) {
  return std::make_unique<BatchStream>(context, addresses);
}

}  // namespace tilery::runtime::vulkan
