#include "records/database.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::records {
namespace {

constexpr size_t kMostWarnings = 5;

// Keeps a reader from seeing half a line. A file system without locks still appends whole writes.
class Lock {
 public:
  Lock(const File& file, int kind) : descriptor_(file.descriptor()) {
    while (flock(descriptor_, kind) != 0 && errno == EINTR) {
    }
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { flock(descriptor_, LOCK_UN); }

 private:
  int descriptor_;
};

// When a torn file is concatenated with another, that one's first record lands on the torn line.
std::vector<std::string_view> records_in(std::string_view line) {
  std::vector<std::string_view> pieces;
  while (!line.empty()) {
    const size_t end = std::min(line.find(kLineStart, 1), line.size());
    if (const std::string_view piece = trimmed(line.substr(0, end)); !piece.empty()) pieces.push_back(piece);
    line.remove_prefix(end);
  }
  return pieces;
}

// Guards against appending to a model, or to some other file that was named by mistake.
bool may_hold_records(std::string_view text) {
  text = trimmed(text.substr(0, text.find_last_not_of('\0') + 1));
  return kLineStart.starts_with(text) || std::ranges::any_of(split(text, "\n"), [](std::string_view line) {
           line = trimmed(line);
           return line.starts_with(kLineStart) ||
                  (line.starts_with('{') && line.find(R"("kernel")") != line.npos);
         });
}

std::string read_whole(const std::filesystem::path& path) {
  const File file = File::open(path);
  const Lock lock(file, LOCK_SH);
  return file.contents();
}

}  // namespace

Database::Database(const std::filesystem::path& path) : name_(path) {
  const std::string text = read_whole(path);
  if (!may_hold_records(text)) throw invalid_input("'{}' is not a file of tuning records", name_);
  size_t number = 0;
  size_t skipped = 0;
  for (const std::string_view line : split(text, "\n")) {
    ++number;
    for (const std::string_view piece : records_in(line)) {
      try {
        add(parse_record(piece));
      } catch (const Error& error) {
        if (++skipped <= kMostWarnings)
          warnings_.push_back(
              fmt::format("'{}', line {}: skipped a record: {}", name_, number, error.what()));
      }
    }
  }
  if (skipped > kMostWarnings)
    warnings_.push_back(fmt::format("'{}': skipped {} more records", name_, skipped - kMostWarnings));
}

std::optional<std::string> Database::warning_about_targets(const std::vector<std::string>& wanted) const {
  std::vector<std::string> others;
  size_t count = 0;
  for (const auto& [key, records] : records_) {
    if (has(wanted, key.second)) continue;
    if (others.size() < kMostWarnings) add_once(others, key.second);
    count += records.size();
  }
  if (count == 0) return std::nullopt;
  return fmt::format("'{}': {} records are for another target ({}), not for {}", name_, count,
                     comma_list(others, in_quotes), comma_list(wanted, in_quotes));
}

void Database::add(Record record) { records_[{record.kernel, record.target}].push_back(std::move(record)); }

std::span<const Record> Database::about(const std::string& kernel, const std::string& target) const {
  const auto found = records_.find({kernel, target});
  return found == records_.end() ? std::span<const Record>() : found->second;
}

const Record* Database::winner(const std::string& kernel, const std::string& target) const {
  const auto age = [](const Record& r) { return std::tuple(r.time, r.kind, r.ratio); };
  std::map<std::vector<std::string>, const Record*> verdicts;
  for (const Record& record : about(kernel, target)) {
    if (record.kind == Record::Kind::Trial) continue;
    const Record*& latest = verdicts[record.schedule];
    if (!latest || age(record) > age(*latest)) latest = &record;
  }
  const Record* best = nullptr;
  for (const auto& [schedule, verdict] : verdicts) {
    if (verdict->kind == Record::Kind::Winner && (!best || verdict->ratio < best->ratio)) best = verdict;
  }
  return best;
}

Writer::Writer(const std::filesystem::path& path)
    : file_(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666), path) {
  if (file_.descriptor() < 0)
    throw invalid_input("cannot write '{}': {}", path.native(), last_system_error());
}

void Writer::append(std::span<const Record> records) {
  if (records.empty()) return;
  const Lock lock(file_, LOCK_EX);
  char last = '\n';
  if (const uint64_t size = file_.size(); size > 0)
    file_.read_at(size - 1, std::as_writable_bytes(std::span(&last, 1)));
  // A writer that was killed may have left a torn line.
  std::string text = last == '\n' ? "" : "\n";
  for (const Record& record : records) text += to_line(record) + "\n";
  file_.write(bytes_of(text));
  fdatasync(file_.descriptor());
}

}  // namespace tilery::records
