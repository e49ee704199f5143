// Writes ONNX messages. Encoded fields join by concatenation, so a test can add any field to any message.
#pragma once

#include <protozero/pbf_writer.hpp>

#include "graph/testing.h"
#include "onnx/import.h"
#include "support/bytes.h"

namespace tilery::onnx {

using Message = std::string;
using graph::fails_with;

constexpr int kFloat = 1;

inline Message field(uint32_t number, const std::string& bytes) {
  Message message;
  protozero::pbf_writer(message).add_string(number, bytes);
  return message;
}

inline Message field(uint32_t number, int64_t integer) {
  Message message;
  protozero::pbf_writer(message).add_int64(number, integer);
  return message;
}

template <class Number>
std::string raw(const std::vector<Number>& numbers) {
  return std::string(text_of(std::as_bytes(std::span(numbers))));
}

// These four are fields of a graph. A dimension is a number or a name.
inline Message input(const std::string& name, const std::vector<std::string>& dims, int type = kFloat) {
  Message shape;
  for (const std::string& d : dims)
    shape += field(1, std::isdigit(d[0]) ? field(1, std::stoll(d)) : field(2, d));
  return field(11, field(1, name) + field(2, field(1, field(1, type) + field(2, shape))));
}

inline Message output(const std::string& name) { return field(12, field(1, name)); }

inline Message initializer(const std::string& name, int type, int64_t length, const Message& data) {
  return field(5, field(8, name) + field(2, type) + field(1, length) + data);
}

inline Message node(const std::string& op_type, const std::vector<std::string>& inputs,
                    const std::string& result, const Message& more = {}) {
  Message message = field(4, op_type) + field(2, result) + more;
  for (const std::string& name : inputs) message += field(1, name);
  return field(1, message);
}

inline Message model(const Message& graph, int opset = 21) {
  return field(7, graph) + field(8, field(2, opset));
}

inline graph::Graph import_model(const Message& encoded, const ImportOptions& options = {}) {
  return import_bytes(graph::Storage::owning({bytes_of(encoded).begin(), bytes_of(encoded).end()}), options);
}

inline std::string imported_text(const Message& graph, const ImportOptions& options = {}) {
  return "\n" + to_string(import_model(model(graph), options));
}

// For use with fails_with.
inline auto importing(Message graph, ImportOptions options = {}) {
  return [graph = std::move(graph), options = std::move(options)] { import_model(model(graph), options); };
}

}  // namespace tilery::onnx
