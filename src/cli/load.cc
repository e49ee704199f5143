#include "cli/load.h"

#include "runtime/model.h"
#include "runtime/rpc/handshake.h"
#include "runtime/rpc/remote_model.h"

namespace tilery::cli {

using namespace runtime;

std::shared_ptr<rpc::Connection> connect(const RemoteOptions& remote) {
  return std::make_shared<rpc::Connection>(
      remote.address.value(),
      rpc::ConnectOptions{rpc::find_key(remote.key_file), rpc::Seconds(remote.timeout)});
}

LoadedModel load(const ModelToLoad& wanted) {
  const double start = wall_clock().now();
  const auto artifact = std::make_shared<Artifact>(wanted.artifact);
  if (wanted.remote.address) {
    const auto model = std::make_shared<rpc::RemoteModel>(connect(wanted.remote), artifact, wanted.options);
    return {model, model->load_seconds()};
  }
  return {std::make_shared<Model>(artifact, wanted.options), wall_clock().now() - start};
}

}  // namespace tilery::cli
