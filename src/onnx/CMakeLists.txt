find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

tilery_library(onnx tilery_ops)
target_include_directories(tilery_onnx SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
tilery_tests(onnx)
if(TARGET onnx_test)
  target_compile_definitions(onnx_test PRIVATE OPERATORS_MANUAL="${PROJECT_SOURCE_DIR}/docs/operators.md")
endif()
