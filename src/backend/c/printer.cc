#include "backend/c/printer.h"

#include <map>
#include <set>
#include <unordered_set>

#include "backend/c/spelling.h"
#include "backend/c/vector_loops.h"
#include "backend/source/statement_printer.h"
#include "expr/traverse.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::c {
namespace {

using namespace loop;
using fmt::format;
using source::without_brackets;

constexpr std::string_view kPrelude =
#include "prelude.txt.inc"
    ;
constexpr std::string_view kDspPrelude =
#include "dsp_prelude.txt.inc"
    ;
constexpr std::string_view kMvePrelude =
#include "mve_prelude.txt.inc"
    ;

constexpr source::Language kC{.float32_function_suffix = "f", .returns_on_failure = true};
constexpr int64_t kMveBytes = 16;
constexpr int64_t kDspBytes = 4;

// What a function's statements use.
struct Uses {
  std::unordered_set<Buffer> read;
  std::unordered_set<Buffer> written;
  std::unordered_set<Expr> variables;
  std::unordered_map<Expr, int> bindings;
  bool has_checks = false;

  explicit Uses(const Function& function) {
    for_each_stmt(function.body, [&](const Stmt& stmt) {
      written.insert(buffer_written_by(stmt));
      if (const Let* let = stmt.as<Let>()) ++bindings[let->variable];
      for (const Expr& root : exprs_of(stmt)) {
        for_each_node(root, [&](const Expr& e) {
          if (e.op() == expr::Op::Load) read.insert(e.buffer());
          if (e.op() == expr::Op::Variable) variables.insert(e);
          has_checks |= e.op() == expr::Op::Checked;
        });
      }
    });
  }

  bool has(const Buffer& buffer) const { return read.contains(buffer) || written.contains(buffer); }
};

// What the functions of one file share.
struct File {
  const target::CTarget& target;
  std::map<std::string, bool> can_fail;  // for each kernel
  std::set<std::string> drivers;         // that are declared
  bool has_vectors = false;
  std::string functions;
};

std::string entry_head(const std::string& name) {
  return format("int32_t {}(void* const* buffers, const int64_t* dims, const void* threads)", name);
}

class FunctionPrinter : source::StatementPrinter {
 public:
  FunctionPrinter(const Function& function, File& file)
      : StatementPrinter(kC), function_(function), file_(file), uses_(function) {}

  // It takes its buffers and its dims one by one, and returns a status only if it can fail.
  void add_kernel(const std::string& name) && {
    std::vector<std::string> parameters;
    for (const Buffer& buffer : concatenated(function_.inputs, function_.outputs)) {
      parameters.push_back(format("{}* restrict {}", element_type(buffer), name_array(buffer)));
      if (!uses_.has(buffer)) ignore(out_.arrays.at(buffer));
    }
    for (const Expr& dim : function_.dims) {
      const std::string variable = name_variable(dim, out_.type_of(dim));
      parameters.push_back(format("const {} {}", out_.type_name(out_.type_of(dim)), variable));
      if (!uses_.variables.contains(dim)) ignore(variable);
    }
    print_body(function_.body);
    if (uses_.has_checks) out_.line("return 0;");
    file_.can_fail[name] = uses_.has_checks;
    file_.functions += format("\nKERNEL {} {}(\n    {}) {{\n{}}}\n", uses_.has_checks ? "i32" : "void", name,
                              comma_list(parameters, std::identity()), out_.text());
  }

  void add_program() && {
    out_.line("(void)buffers, (void)dims, (void)threads;");
    size_t position = 0;
    for (const Buffer& buffer : concatenated(function_.inputs, function_.outputs)) {
      if (uses_.has(buffer))
        out_.line(format("{0}* const {1} = ({0}*)buffers[{2}];", element_type(buffer), name_array(buffer),
                         position));
      ++position;
    }
    for (size_t i = 0; i < function_.dims.size(); ++i)
      out_.line(format("const i64 {} = dims[{}];", name_variable(function_.dims[i], DType::Int64), i));
    for (const Buffer& constant : function_.constants)
      out_.arrays[constant] = format("((const u8*){})", constant.name());
    print_body(function_.body);
    file_.functions +=
        format("\n{0};\n{0} {{\n{1}  return 0;\n}}\n", entry_head(function_.name), out_.text());
  }

 private:
  std::string element_type(const Buffer& buffer) {
    return format("{}{}", has(function_.inputs, buffer) ? "const " : "",
                  out_.stored_type_name(buffer.dtype()));
  }

  std::string name_array(const Buffer& buffer) { return out_.arrays[buffer] = out_.new_name(buffer.name()); }

  std::string name_variable(const Expr& variable, DType type) {
    std::string name = out_.new_name(variable.name());
    out_.define(variable, name, type);
    return name;
  }

  void ignore(const std::string& name) { out_.line(format("(void){};", name)); }

  void print_statement(const Stmt& stmt) override {
    if (const auto* loop = stmt.as<For>(); loop && print_vectors(*loop)) return;
    if (const auto* loop = stmt.as<While>()) return print_while(*loop);
    if (const auto* let = stmt.as<Let>()) return print_let(*let);
    if (const auto* allocation = stmt.as<Allocate>()) return declare(allocation->buffer);
    if (const auto* call = stmt.as<Call>()) return print_call(*call);
    StatementPrinter::print_statement(stmt);
  }

  bool print_vectors(const For& loop) {
    const target::CTarget& target = file_.target;
    std::optional<Body> rest;
    if (target.has_dsp) rest = print_dot_products(out_, loop, target.has_mve ? kMveBytes : kDspBytes);
    if (target.has_mve && !rest) rest = print_lanes(out_, loop);
    if (rest) print_body(*rest);
    file_.has_vectors |= rest.has_value();
    return rest.has_value();
  }

  void print_while(const While& loop) {
    out_.open("for (;;)");
    out_.begin({&loop.condition, 1});
    out_.line(format("if (!{}) break;", out_.print(loop.condition, DType::Bool)));
    print_body(loop.body);
    out_.close();
  }

  void print_let(const Let& let) {
    out_.begin({&let.value, 1});
    const DType type = out_.type_of(let.variable) == DType::Int32 ? DType::Int32 : out_.type_of(let.value);
    const std::string value = without_brackets(out_.print(let.value, type));
    const bool is_used = uses_.variables.contains(let.variable);
    if (!is_used && let.value.op() == expr::Op::Checked && let.value.operand(1).as_integer()) return;
    const std::string name = name_variable(let.variable, type);
    out_.line(format("const {} {} = {};", out_.type_name(type), name, value));
    // A variable that is bound twice may be used only once.
    if (!is_used || uses_.bindings.at(let.variable) > 1) ignore(name);
  }

  void declare(const Buffer& buffer) {
    out_.line(format("{} {}[{}];", element_type(buffer), name_array(buffer),
                     std::max<int64_t>(*buffer.shape()[0].as_integer(), 1)));
    if (!uses_.read.contains(buffer)) ignore(out_.arrays.at(buffer));
  }

  std::string pointer_to(const Expr& place) {
    const Buffer& buffer = place.buffer();
    const bool is_constant = has(function_.constants, buffer);
    const std::string start = is_constant ? buffer.name() : out_.arrays.at(buffer);
    return format("({}void*){}", is_constant || has(function_.inputs, buffer) ? "const " : "",
                  place.operand(0) == 0
                      ? start
                      : format("&{}[{}]", out_.arrays.at(buffer), out_.index_into(buffer, place.operand(0))));
  }

  void print_driver_call(const Call& call) {
    TILERY_ASSERT(call.handle >= 0);
    std::string buffers, dims;
    for (const Expr& place : call.places) buffers += format("(void*)(uintptr_t){}, ", pointer_to(place));
    for (const Expr& dim : call.dims) dims += without_brackets(out_.print(dim, out_.type_of(dim))) + ", ";
    if (file_.drivers.insert(call.kernel).second)
      file_.functions +=
          format("\nint32_t {}(void* const* buffers, const int64_t* dims, void* device);\n", call.kernel);
    out_.line(
        format("if ({}((void* const[]){{{}0}}, (const int64_t[]){{{}0}}, ((void* const*)threads)[{}]) != 0) "
               "return {};",
               call.kernel, buffers, dims, call.handle, call.first_check + 1));
  }

  void print_call(const Call& call) {
    out_.line(comment(call.comment));
    out_.begin(call.dims);
    if (call.is_external) return print_driver_call(call);
    std::vector<std::string> arguments;
    for (const Expr& place : call.places) arguments.push_back(pointer_to(place));
    for (const Expr& dim : call.dims)
      arguments.push_back(without_brackets(out_.print(dim, out_.type_of(dim))));
    const std::string text = format("{}({})", call.kernel, comma_list(arguments, std::identity()));
    if (!file_.can_fail.at(call.kernel)) return out_.line(text + ";");
    const std::string status = out_.new_name("status");
    out_.line(format("const i32 {} = {};", status, text));
    out_.line(format("if ({0} != 0) return {0} + {1};", status, call.first_check));
  }

  const Function& function_;
  File& file_;
  Uses uses_;
};

std::string with_prelude(const File& file) {
  std::string text(kPrelude);
  for (const auto& [name, from, to] : {std::array{"f32_of_bits", "u32", "f32"},
                                       {"bits_of_f32", "f32", "u32"},
                                       {"f64_of_bits", "u64", "f64"},
                                       {"bits_of_f64", "f64", "u64"}}) {
    if (file.functions.find(format("{}(", name)) != std::string::npos)
      text += format("REINTERPRET({}, {}, {})\n", name, from, to);
  }
  if (file.has_vectors) text += format("\n{}", file.target.has_mve ? kMvePrelude : kDspPrelude);
  return text + file.functions;
}

}  // namespace

std::string print_kernels(std::span<const Function* const> kernels, const target::CTarget& target) {
  File file{target};
  for (const Function* kernel : kernels) {
    const std::string body = kernel->name + "_body";
    FunctionPrinter(*kernel, file).add_kernel(body);
    // The exported function is a program of one call.
    Function entry{kernel->name, kernel->inputs, kernel->outputs};
    Call call{.kernel = body, .comment = body};
    for (const Buffer& buffer : concatenated(entry.inputs, entry.outputs)) call.places.push_back(buffer({0}));
    entry.dims = call.dims = kernel->dims;
    entry.body = {{std::move(call)}};
    FunctionPrinter(entry, file).add_program();
  }
  return with_prelude(file);
}

std::string print_program(const Function& program, std::span<const Function* const> kernels,
                          std::string_view declarations, const target::CTarget& target) {
  File file{.target = target, .functions = format("\n{}", declarations)};
  for (const Function* kernel : kernels) FunctionPrinter(*kernel, file).add_kernel(kernel->name);
  FunctionPrinter(program, file).add_program();
  return with_prelude(file);
}

}  // namespace tilery::c
