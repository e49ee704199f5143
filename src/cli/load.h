// Loads a command's model, here or on another machine.
#pragma once

#include "runtime/rpc/connection.h"
#include "runtime/runnable.h"

namespace tilery::cli {

struct RemoteOptions {
  std::optional<std::string> address;  // none for this machine
  std::string key_file;
  double timeout = runtime::rpc::ConnectOptions().timeout.count();
};

std::shared_ptr<runtime::rpc::Connection> connect(const RemoteOptions& remote);

// Where, and on what, `tune` and `compile` measure.
struct Measuring {
  std::string inputs;
  std::map<std::string, int64_t> sizes;
  int threads = 0;
  RemoteOptions remote;
  std::string fleet;
  std::vector<std::string> devices;
};

struct ModelToLoad {
  std::string artifact;
  runtime::LoadOptions options;
  RemoteOptions remote;
};

struct LoadedModel {
  std::shared_ptr<const runtime::Runnable> model;
  double seconds;  // that loading took, on the machine that runs it
};

LoadedModel load(const ModelToLoad& wanted);

}  // namespace tilery::cli
