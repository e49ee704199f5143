// An ONNX model, through the whole importer. Given as bytes, it can name no external file.
#include "fuzz/harness.h"
#include "graph/verifier.h"
#include "onnx/import.h"
#include "support/bytes.h"

void tilery::fuzz::try_input(std::string_view input) { verify(onnx::import_bytes({bytes_of(input)})); }
