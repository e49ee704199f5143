#include <algorithm>
#include <unordered_map>

#include "passes/passes.h"
#include "support/lists.h"

namespace tilery::passes {
namespace {

using graph::Value;

// A value that one kernel writes and only one other reads.
struct Link {
  Value value;
  size_t producer;
  size_t consumer;
  double bytes;
};

std::vector<Link> find_links(const std::vector<Group>& groups, const graph::Graph& graph) {
  std::unordered_map<Value, std::vector<size_t>> readers;
  for (size_t i = 0; i < groups.size(); ++i) {
    for (const Value& input : groups[i].inputs) readers[input].push_back(i);
  }
  for (const graph::NamedValue& output : graph.outputs) readers.erase(output.value);

  std::vector<Link> links;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].kind != Group::Kind::Kernel || groups[i].outputs.size() != 1) continue;
    const Value& value = groups[i].outputs[0];
    const std::vector<size_t>& consumers = readers[value];
    if (consumers.size() == 1 && groups[consumers[0]].kind == Group::Kind::Kernel &&
        groups[consumers[0]].device == groups[i].device)
      links.push_back({value, i, consumers[0], typical_bytes(value)});
  }
  return links;
}

void take_in(Group& consumer, Group& producer, const Value& link) {
  consumer.nodes.insert(consumer.nodes.begin(), producer.nodes.begin(), producer.nodes.end());
  std::erase(consumer.inputs, link);
  for (const Value& input : consumer.inputs) add_once(producer.inputs, input);
  consumer.inputs = std::move(producer.inputs);
  producer.nodes.clear();
}

}  // namespace

void chain(std::vector<Group>& groups, const graph::Graph& graph, const Devices& devices) {
  for (Group& group : groups) {
    for (size_t i = 0; i < group.regions.size(); ++i)
      chain(group.regions[i], group.nodes[0]->regions[i], devices);
  }
  std::vector<Link> links = find_links(groups, graph);
  std::ranges::stable_sort(links, std::greater(), &Link::bytes);
  // A chain takes the place of its last group, where all its inputs are ready.
  std::unordered_map<size_t, size_t> absorbed_by;
  for (const Link& link : links) {
    size_t consumer = link.consumer;
    while (absorbed_by.contains(consumer)) consumer = absorbed_by[consumer];
    const Group& first = groups[link.producer];
    const Group& second = groups[consumer];
    const graph::Backend& backend = devices.backend_of(first.device);
    if (!backend.wants_chain(first.nodes, link.value, second.nodes) ||
        !backend.supports_arguments(first.inputs.size() + second.inputs.size(), 0))
      continue;
    take_in(groups[consumer], groups[link.producer], link.value);
    absorbed_by[link.producer] = consumer;
  }
  std::erase_if(groups, [](const Group& group) { return group.nodes.empty(); });
}

}  // namespace tilery::passes
