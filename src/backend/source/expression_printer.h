#pragma once

#include <set>
#include <string>
#include <unordered_map>

#include "expr/buffer.h"
#include "expr/ranges.h"

namespace tilery::source {

// What expressions must know about a language of the C family. Its prelude names the types "i8" to "f64", and
// makes each name a conversion too.
struct Language {
  std::string_view float64_suffix;           // of numbers
  std::string_view float32_function_suffix;  // unless its functions are overloaded
  bool has_short_indices = false;            // so no buffer has 2^31 elements
  // Otherwise a failed check lowers the status word and sets `has_failed`.
  bool returns_on_failure = false;
  // If set, an unsigned zero that the compiler cannot know, for one that would take NaN * 0 to be 0.
  std::string_view hidden_zero;
};

// An expression's text, for a place where it stands alone.
std::string without_brackets(const std::string& text);

// What a device must have to hold such elements, as GpuCode names it. Empty if all have that.
std::string optional_type_of(DType type);

// Writes the lines of a function's body, and the expressions in them. An index is an i32 where its bounds
// allow.
class ExpressionPrinter {
 public:
  // In the names that a failed check uses.
  static constexpr std::string_view kStatusWord = "status";
  static constexpr std::string_view kStatusBase = "status_base";

  explicit ExpressionPrinter(const Language& language) : language_(language) {}

  void line(const std::string& text);
  void open(const std::string& head);
  void close(const std::string& tail = "");
  const std::string& text() const { return text_; }

  // No keyword, macro or other name is spelled like it, whatever the hint.
  std::string new_name(std::string_view hint);
  std::string_view type_name(DType type);
  std::string_view stored_type_name(DType type) {
    return type_name(type == DType::Bool ? DType::UInt8 : type);
  }
  // Those that were named, of the types that a device may lack.
  const std::set<std::string>& optional_types() const { return optional_types_; }

  // The type that holds every value of `e`.
  DType type_of(const expr::Expr& e);
  void define(const expr::Expr& variable, const std::string& name, DType type) {
    variables_[variable] = {name, type};
  }
  void bind(const expr::Expr& variable, const expr::Expr& extent) { ranges_.bind(variable, extent); }

  // Starts a statement that evaluates these. What they share is then computed once, in lines before it.
  void begin(std::span<const expr::Expr> roots);
  std::string print(const expr::Expr& e, DType as);
  // As `print`, for a value that is to be stored.
  std::string print_stored(const expr::Expr& e);
  std::string index_into(const expr::Buffer& buffer, const expr::Expr& index);

  std::unordered_map<expr::Buffer, std::string> arrays;

 private:
  struct Value {
    std::string text;  // it needs no brackets around it
    DType type;
  };

  Value value(const expr::Expr& e);
  Value named(const Value& value);
  Value converted(const Value& value, DType type);
  Value compute(const expr::Expr& e);
  Value constant(const expr::Expr& e);
  Value from_bits(DType type, const Value& bits);
  Value load(const expr::Expr& e);
  Value branch(const expr::Expr& e);
  Value conversion(const expr::Expr& e);
  Value reinterpretation(const expr::Expr& e);
  Value comparison(const expr::Expr& e);
  Value on_bools(const expr::Expr& e);
  Value on_integers(const expr::Expr& e);
  Value on_floats(const expr::Expr& e);
  DType common_type(const expr::Expr& e);

  Language language_;
  std::string text_;
  int depth_ = 1;
  int names_ = 0;
  std::set<std::string> optional_types_;
  expr::Ranges ranges_;
  std::unordered_map<expr::Expr, Value> variables_;
  std::unordered_map<expr::Expr, Value> known_;
  std::unordered_map<expr::Expr, int> uses_;
};

}  // namespace tilery::source
