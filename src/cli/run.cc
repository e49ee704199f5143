#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/npz.h"

namespace tilery::cli {

void run(const RunCommand& command) {
  const LoadedModel loaded = load(command.load);
  const runtime::Runnable& model = *loaded.model;
  const std::vector<runtime::Tensor> inputs = read_inputs(model, command.inputs);
  AtomicFile output(command.outputs);

  std::vector<NamedArray> arrays;
  for (runtime::Tensor& tensor : model.run(views_of(inputs))) {
    arrays.push_back({model.signature().outputs[arrays.size()].name, std::move(tensor)});
  }
  write_npz(output.file(), arrays);
  output.commit();
}

}  // namespace tilery::cli
