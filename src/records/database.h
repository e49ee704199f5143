#pragma once

#include <filesystem>
#include <optional>

#include "records/record.h"
#include "support/file.h"

namespace tilery::records {

// The records of a file. Their order does not matter, so files merge by concatenation.
class Database {
 public:
  Database() = default;
  // Skips the lines that it cannot use, and says so in `warnings`. Throws if the file is of another kind.
  explicit Database(const std::filesystem::path& path);

  const std::vector<std::string>& warnings() const { return warnings_; }
  // What to tell a user who compiles for these targets, if there are records for others.
  std::optional<std::string> warning_about_targets(const std::vector<std::string>& wanted) const;

  void add(Record record);
  std::span<const Record> about(const std::string& kernel, const std::string& target) const;
  // The fastest of the winners that no later record withdraws. Null if there is none.
  const Record* winner(const std::string& kernel, const std::string& target) const;

 private:
  std::string name_;
  std::map<std::pair<std::string, std::string>, std::vector<Record>> records_;  // by kernel and target
  std::vector<std::string> warnings_;
};

// Appends to a file, which it makes if need be. Any number of processes may do so at once.
class Writer {
 public:
  explicit Writer(const std::filesystem::path& path);

  // They are on the disk when this returns.
  void append(std::span<const Record> records);

 private:
  File file_;
};

}  // namespace tilery::records
