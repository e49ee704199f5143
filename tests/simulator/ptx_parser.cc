#include <algorithm>
#include <cctype>
#include <span>

#include "simulator/ptx.h"

namespace tilery::simulator {
namespace {

using Tokens = std::span<const std::string>;

constexpr std::string_view kPunctuation = "{}[](),;:|+@!=<>";
// Between shared arrays, so that running off one does not reach the next.
constexpr uint64_t kGap = 64;

std::vector<std::string> split(std::string_view text) {
  const std::string separators = std::string(kPunctuation) + " \t\n\r";
  std::vector<std::string> tokens;
  while (!text.empty()) {
    const bool is_comment = text.starts_with("//");
    const size_t end = is_comment ? text.find('\n') : text.find_first_of(separators);
    const size_t length = std::clamp<size_t>(end, 1, text.size());
    if (!is_comment && !std::isspace(text[0])) tokens.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return tokens;
}

bool is_number(const std::string& token) { return std::isdigit(token[0]) || token[0] == '-'; }

uint64_t number_of(const std::string& token) {
  const bool is_float = token.starts_with("0f") || token.starts_with("0d") || token.starts_with("0F") ||
                        token.starts_with("0D");
  return is_float ? std::stoull(token.substr(2), nullptr, 16) : std::stoull(token, nullptr, 0);
}

bool is_name(const std::string& token) {
  return token[0] != '.' && !is_number(token) && kPunctuation.find(token[0]) == std::string_view::npos;
}

std::vector<std::string> names_in(Tokens tokens) {
  std::vector<std::string> names;
  std::ranges::copy_if(tokens, std::back_inserter(names), is_name);
  return names;
}

// Returns what is before the next such token, and drops both.
Tokens take_until(Tokens& tokens, std::string_view end) {
  const size_t count = std::ranges::find(tokens, end) - tokens.begin();
  if (count == tokens.size()) throw Fault("expected '" + std::string(end) + "'");
  const Tokens taken = tokens.first(count);
  tokens = tokens.subspan(count + 1);
  return taken;
}

void read_opcode(const std::string& opcode, Instruction& instruction) {
  for (size_t start = 0, end = 0; start < opcode.size(); start = end + 1) {
    end = std::min(opcode.find('.', start), opcode.size());
    const std::string& word = instruction.words.emplace_back(opcode.substr(start, end - start));
    if (word == "pred") instruction.types.push_back({'p', 1});
    if (word == "bf16") instruction.types.push_back({'h', 16});
    if (word == "tf32") instruction.types.push_back({'t', 32});
    if (word.find_first_of("subf") == 0 && word.find_first_not_of("0123456789", 1) == std::string::npos)
      instruction.types.push_back({word[0], std::stoi(word.substr(1))});
  }
}

Op op_of(Instruction& instruction) {
  const std::string& name = instruction.words[0];
  if (name == "ld" && !instruction.has("param")) return Op::Load;
  if (name == "st" && !instruction.has("param")) return Op::Store;
  if ((name == "atom" || name == "red") && instruction.has("min")) return Op::AtomicMin;
  if (name == "bra" || name == "ret") return Op::Branch;
  if (name == "bar" && instruction.words[1] == "sync") return Op::Barrier;
  if (name == "shfl" && instruction.has("bfly")) return Op::Shuffle;
  if (name == "ldmatrix") return Op::LoadMatrices;
  if (name == "mma" && (instruction.has("m16n8k16") || instruction.has("tf32"))) return Op::Multiply;
  if (name == "mov" && instruction.sources.size() > 1) return Op::Pack;
  if (name == "mov" && instruction.results.size() > 1) return Op::Unpack;
  return instruction.results.size() == 1 && choose_formula(instruction) ? Op::Compute : Op::Unknown;
}

class Parser {
 public:
  // ".shared .align 16 .f32 name", or ".global .align 4 .b8 name[2] = {1, 2}"
  void declare(Tokens tokens) {
    const auto name = std::ranges::find_if(tokens, is_name);
    if (name == tokens.end()) throw Fault("expected a variable's name");
    const Tokens rest(name + 1, tokens.end());
    const bool is_array = rest.size() > 1 && rest[0] == "[";
    const uint64_t bytes = number_of(name[-1].substr(2)) / 8 * (is_array ? number_of(rest[1]) : 1);
    const uint64_t rounded = (bytes + 15) / 16 * 16;
    uint64_t& address = kernel_.registers[register_of(*name)];
    if (tokens[0] == ".shared") {
      address = kSharedStart + kernel_.shared_bytes;
      kernel_.shared_arrays[address] = address + bytes;
      kernel_.shared_bytes += rounded + kGap;
    } else if (tokens[0] == ".local") {
      address = kLocalStart + kernel_.local_bytes;
      kernel_.local_bytes += rounded;
    } else {
      const size_t start = kernel_.tables.size();
      address = kTablesStart + start;
      for (const std::string& token : rest.subspan(is_array ? 2 : 0)) {
        if (is_number(token)) kernel_.tables.push_back(static_cast<std::byte>(number_of(token)));
      }
      kernel_.tables.resize(start + rounded);
    }
  }

  // From its result to the end of the module.
  void define_function(Tokens tokens) {
    const Tokens after_result =
        tokens[0] == "(" ? Tokens(std::ranges::find(tokens, ")") + 1, tokens.end()) : tokens;
    functions_[after_result[0]] = tokens;
  }

  // From the parameters to the closing brace.
  Kernel parse_entry(Tokens& tokens) && {
    outer_numbers_ = numbers_;
    for (const std::string& name : names_in(take_until(tokens, ")")))
      numbers_[name] = Kernel::kFirstParameter + kernel_.parameter_count++;
    if (kernel_.parameter_count > kMostParameters) throw Fault("too many parameters");
    const Tokens directives = take_until(tokens, "{");
    if (const auto bound = std::ranges::find(directives, ".maxntid"); bound != directives.end())
      kernel_.most_threads = std::stoi(bound[1]);
    parse_body(tokens);
    kernel_.code.push_back({.op = Op::Return});
    return std::move(kernel_);
  }

 private:
  static constexpr int kMostParameters = 512;

  // A `ret` is a branch to the body's end.
  void parse_body(Tokens& tokens) {
    std::map<std::string, size_t> labels;
    std::map<size_t, std::string> branches;
    for (int depth = 1; depth > 0;) {
      if (tokens.empty()) throw Fault("expected '}'");
      if (tokens[0] == "{" || tokens[0] == "}") {
        depth += tokens[0] == "{" ? 1 : -1;
        tokens = tokens.subspan(1);
      } else if (tokens.size() > 1 && tokens[1] == ":") {
        labels[take_until(tokens, ":")[0]] = kernel_.code.size();
      } else if (const Tokens statement = take_until(tokens, ";"); statement.empty()) {
        continue;
      } else if (statement[0] == ".shared" || statement[0] == ".local") {
        declare(statement);
      } else if (statement[0].starts_with("call")) {
        inline_call(names_in(statement.subspan(1)));
      } else if (statement[0][0] != '.') {
        add_instruction(statement);
        if (kernel_.code.back().op == Op::Branch) branches[kernel_.code.size() - 1] = statement.back();
      }
    }
    labels["ret"] = kernel_.code.size();
    for (const auto& [position, label] : branches) kernel_.code[position].offset = labels.at(label);
  }

  // A call lists the result, the function and the arguments in the order of the function's own head.
  void inline_call(const std::vector<std::string>& given) {
    const auto name =
        std::ranges::find_if(given, [&](const auto& word) { return functions_.contains(word); });
    if (name == given.end()) throw Fault("a call to an unknown function");
    Tokens tokens = functions_[*name];
    const std::vector<std::string> own = names_in(take_until(tokens, "{"));
    std::map<std::string, int> numbers = outer_numbers_;
    for (size_t i = 0; i < given.size(); ++i) numbers[own.at(i)] = register_of(given[i]);
    std::swap(numbers, numbers_);
    parse_body(tokens);
    std::swap(numbers, numbers_);
  }

  int register_of(const std::string& token) {
    const auto [entry, is_new] = numbers_.emplace(token, kernel_.registers.size());
    if (is_new) kernel_.registers.push_back(is_number(token) ? number_of(token) : ~uint64_t{0});
    return entry->second;
  }

  void add_instruction(Tokens tokens) {
    Instruction instruction;
    for (const std::string& token : tokens) instruction.text += token + " ";
    if (tokens[0] == "@") {
      instruction.is_guard_negated = tokens[1] == "!";
      instruction.guard = register_of(tokens[instruction.is_guard_negated ? 2 : 1]);
      tokens = tokens.subspan(instruction.is_guard_negated ? 3 : 2);
    }
    read_opcode(tokens[0], instruction);
    read_operands(tokens.subspan(1), instruction);
    instruction.op = op_of(instruction);
    kernel_.code.push_back(std::move(instruction));
  }

  // The first operand is the result, unless it is an address. A parameter is a register.
  void read_operands(Tokens tokens, Instruction& instruction) {
    std::vector<int>* list = &instruction.results;
    for (bool is_in_braces = false; !tokens.empty();) {
      const std::string& token = tokens[0];
      tokens = tokens.subspan(1);
      if (token == "[") {
        const Tokens address = take_until(tokens, "]");
        instruction.address = register_of(address[0]);
        if (address.size() > 1) instruction.offset = static_cast<int64_t>(number_of(address.back()));
        if (instruction.has("param")) list->push_back(instruction.address);
      } else if (token == "{" || token == "}") {
        is_in_braces = token == "{";
      } else if (token == ",") {
        if (!is_in_braces) list = &instruction.sources;
      } else if (token != "|") {
        list->push_back(register_of(token));
      }
    }
  }

  Kernel kernel_{.registers = std::vector<uint64_t>(Kernel::kFirstParameter + kMostParameters)};
  std::map<std::string, int> numbers_{{"%tid.x", Kernel::kThread}, {"%ctaid.x", Kernel::kBlock}};
  std::map<std::string, int> outer_numbers_;  // of the module's variables
  std::map<std::string, Tokens> functions_;
};

}  // namespace

bool Instruction::has(std::string_view word) const { return std::ranges::count(words, word) > 0; }

std::map<std::string, Kernel> parse_ptx(std::string_view text) {
  const std::vector<std::string> all = split(text);
  if (all.empty() || all[0] != ".version") throw Fault("expected '.version'");
  std::map<std::string, Kernel> kernels;
  Parser outermost;
  // A definition follows its prototype, and so replaces it.
  for (size_t i = 0; i + 1 < all.size(); ++i) {
    if (all[i] == ".func") outermost.define_function(Tokens(all).subspan(i + 1));
  }
  for (Tokens tokens = all; tokens.size() > 1;) {
    if (tokens[0] == ".global" || tokens[0] == ".const" || tokens[0] == ".shared") {
      outermost.declare(take_until(tokens, ";"));
    } else if (tokens[0] == ".entry") {
      const std::string& name = take_until(tokens, "(").back();
      kernels[name] = Parser(outermost).parse_entry(tokens);
    } else {
      tokens = tokens.subspan(1);
    }
  }
  return kernels;
}

}  // namespace tilery::simulator
