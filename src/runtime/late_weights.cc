#include "runtime/late_weights.h"

#include <algorithm>

#include "support/crc32.h"
#include "support/error.h"
#include "support/text.h"
#include "support/zip_reader.h"

namespace tilery::runtime {
namespace {

constexpr size_t kMostNamesShown = 20;

struct Offer {
  Bytes contents;
  uint32_t crc;
};
using Offers = std::map<std::string, Offer, std::less<>>;

Offers offers_in(Bytes file, bool verify) {
  Offers offers;
  for (const ZipMember& member : read_zip(file)) {
    offers.emplace(member.name, Offer{member.stored, verify ? crc32_of(member.stored) : member.crc});
  }
  const auto version = offers.find(kWeightsVersionMember);
  if (version == offers.end()) throw invalid_model("it is not a Tilery weights file");
  if (text_of(version->second.contents) != kWeightsVersion) {
    throw unsupported("it is not of version {}, which this runtime reads", kWeightsVersion);
  }
  offers.erase(version);
  return offers;
}

void add_problem(std::string& problems, std::string_view problem, std::vector<std::string> names) {
  if (names.empty()) return;
  const size_t count = names.size();
  names.resize(std::min(count, kMostNamesShown));
  problems += fmt::format("; {}: {}", problem, comma_list(names, printable));
  if (count > names.size()) problems += fmt::format(" and {} more", count - names.size());
}

}  // namespace

std::string late_weight_name(size_t weight) { return fmt::format("const_{}", weight); }

LateWeights::LateWeights(const std::vector<LateWeight>& wanted, const WeightSource& source, bool verify) {
  if (!source.file.empty() && !source.named.empty())
    throw invalid_input("give the weights as a file or by name, not both");
  Offers offers;
  for (const auto& [name, contents] : source.named) offers.emplace(name, Offer{contents, crc32_of(contents)});
  if (!source.file.empty()) {
    const Bytes file = mapping_.emplace(source.file).bytes();
    try {
      offers = offers_in(file, verify);
    } catch (const Error& error) {
      throw error.within(fmt::format("'{}'", source.file.string()));
    }
  }

  std::vector<std::string> missing, mismatched, unknown;
  for (const LateWeight& weight : wanted) {
    const std::string name = late_weight_name(weight.index);
    const auto offer = offers.extract(name);
    if (!offer) {
      missing.push_back(name);
      continue;
    }
    contents_.push_back(offer.mapped().contents);
    if (contents_.back().size() != weight.size || offer.mapped().crc != weight.crc)
      mismatched.push_back(name);
  }
  for (const auto& [name, offer] : offers) unknown.push_back(name);
  std::string problems;
  add_problem(problems, "missing", missing);
  add_problem(problems, "not the one compiled", mismatched);
  add_problem(problems, "unknown", unknown);
  if (!problems.empty())
    throw invalid_input("the artifact needs {} weights from outside it{}", wanted.size(), problems);

  if (source.named.empty()) return;
  size_t total = 0;
  for (const Bytes contents : contents_) total += align_up(contents.size(), kBufferAlignment);
  std::byte* next = copies_.reserve(total);
  for (Bytes& contents : contents_) {
    std::ranges::copy(contents, next);
    contents = {next, contents.size()};
    next += align_up(contents.size(), kBufferAlignment);
  }
}

}  // namespace tilery::runtime
