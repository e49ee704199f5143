// An .npz file. Any other input becomes the one array in such a file, so that its checksum is right.
#include "cli/npz.h"
#include "fuzz/harness.h"
#include "support/zip_writer.h"

void tilery::fuzz::try_input(std::string_view input) {
  File file = File::in_memory("arrays");
  if (input.starts_with("PK")) {
    file.write(bytes_of(input));
  } else {
    ZipWriter zip(file);
    zip.add("x.npy", bytes_of(input));
    zip.finish();
  }
  cli::read_npz(file.descriptor_path());
}
