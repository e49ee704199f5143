find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

tilery_library(onnx tilery_ops)
target_include_directories(tilery_onnx SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
tilery_tests(onnx)
