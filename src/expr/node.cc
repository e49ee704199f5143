#include "expr/node.h"

#include <array>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include "support/overloaded.h"

namespace tilery::expr {
namespace {

// Kernels compile on several threads, so the table of live nodes is cut into separately locked shards.
struct Shard {
  std::mutex mutex;
  std::unordered_multimap<size_t, Node*> nodes;
};

Shard& shard_of(size_t hash) {
  // Never destroyed: expressions with static lifetime may outlive it.
  static auto* const shards = new std::array<Shard, 64>;
  return (*shards)[(hash >> 32U) % shards->size()];
}

uint64_t payload_key(const Payload& payload) {
  return std::visit(Overloaded{[](std::monostate) { return uint64_t{0}; },
                               [](int64_t bits) { return static_cast<uint64_t>(bits); },
                               [](const VariableInfo& variable) { return variable.serial; },
                               [](const Buffer& buffer) { return buffer.serial(); },
                               [](const std::string&) { return uint64_t{0}; }},
                    payload);
}

size_t hash_of(const NodeContent& content) {
  uint64_t hash = 0;
  auto mix = [&](uint64_t value) { hash = (hash ^ (hash >> 29U) ^ value) * 0x9E3779B97F4A7C15ULL; };
  mix(static_cast<uint64_t>(content.op) << 8U | static_cast<uint64_t>(content.type.element));
  mix(content.type.lanes);
  mix(payload_key(content.payload));
  for (const Expr& operand : content.operands) mix(operand.node()->hash);
  return hash;
}

}  // namespace

Node::Node(NodeContent content, size_t content_hash) : NodeContent(std::move(content)), hash(content_hash) {
  if (const auto* variable = std::get_if<VariableInfo>(&payload))
    variable_bits = uint64_t{1} << (variable->serial % 64);
  for (const Expr& operand : operands) variable_bits |= operand.node()->variable_bits;
}

Node::~Node() {
  Shard& shard = shard_of(hash);
  const std::scoped_lock lock(shard.mutex);
  for (auto [it, end] = shard.nodes.equal_range(hash); it != end; ++it) {
    if (it->second == this) {
      shard.nodes.erase(it);
      return;
    }
  }
}

Expr intern(NodeContent content) {
  const size_t hash = hash_of(content);
  Shard& shard = shard_of(hash);
  std::shared_ptr<Node> node;  // outlives the lock, which its destructor takes
  const std::scoped_lock lock(shard.mutex);
  for (auto [it, end] = shard.nodes.equal_range(hash); it != end && !node; ++it) {
    // A node that another thread is destroying is still listed, and cannot be locked.
    if (static_cast<const NodeContent&>(*it->second) == content) node = it->second->weak_from_this().lock();
  }
  if (!node) {
    node = std::make_shared<Node>(std::move(content), hash);
    shard.nodes.emplace(hash, node.get());
  }
  return Expr(std::move(node));
}

bool precedes(const Expr& a, const Expr& b) {
  if (a == b) return false;
  auto key = [](const Node& n) {
    return std::tuple(n.op, n.type.element, n.type.lanes, payload_key(n.payload), n.operands.size());
  };
  if (key(*a.node()) != key(*b.node())) return key(*a.node()) < key(*b.node());
  for (size_t i = 0; i < a.operands().size(); ++i) {
    if (a.operand(i) != b.operand(i)) return precedes(a.operand(i), b.operand(i));
  }
  return a.message() < b.message();
}

}  // namespace tilery::expr
