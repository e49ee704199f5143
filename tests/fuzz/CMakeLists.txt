# One libFuzzer program for each *_fuzzer.cc. An ordinary build only compiles them, so that they do not rot.
file(GLOB harnesses CONFIGURE_DEPENDS *_fuzzer.cc)
add_library(fuzz_headers INTERFACE)
target_include_directories(fuzz_headers INTERFACE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(fuzz_headers SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(fuzz_headers INTERFACE fmt::fmt nlohmann_json::nlohmann_json)
if(NOT TILERY_FUZZ)
  add_library(fuzz_harnesses OBJECT ${harnesses} no_gpus.cc onnx_mutator.cc)
  target_link_libraries(fuzz_harnesses PRIVATE fuzz_headers)
  target_compile_options(fuzz_harnesses PRIVATE -O0)
  set_target_properties(fuzz_harnesses PROPERTIES UNITY_BUILD OFF)  # each defines the same function
  return()
endif()

add_compile_options(-fsanitize=fuzzer-no-link)

# The fuzzers do not link the real libraries. These sources hold no loader of native code and no driver, so no
# input can reach one; and they compile in a fraction of the time.
function(fuzzed_library name optimization)
  list(TRANSFORM ARGN REPLACE "^.+$" "${PROJECT_SOURCE_DIR}/src/\\0.cc")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC fuzz_headers)
  target_compile_options(${name} PRIVATE ${optimization})
endfunction()

fuzzed_library(fuzzed_runtime -O1
  support/* cli/np[yz] records/record loop/ir loop/printer loop/schedule/trace loop/schedule/parse_trace
  runtime/artifact runtime/bytecode runtime/cpu_* runtime/device runtime/disassemble runtime/machine runtime/manifest
  runtime/late_weights runtime/memory_pool runtime/placement runtime/tensor runtime/validate runtime/gpu/code runtime/gpu/gpu
  runtime/profile/json runtime/profile/notes runtime/profile/report runtime/rpc/channel runtime/rpc/messages
  runtime/vta/config* runtime/vta/isa runtime/vta/program runtime/vta/text)
target_sources(fuzzed_runtime PRIVATE no_gpus.cc)
# The fuzzer of targets has its own read_config.
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/support/formatting.cc ${PROJECT_SOURCE_DIR}/src/runtime/vta/config_file.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/support/version.cc PROPERTIES
  COMPILE_DEFINITIONS TILERY_VERSION="${PROJECT_VERSION}")
target_link_libraries(fuzzed_runtime PUBLIC ZLIB::ZLIB)

# Optimising these would take longer than fuzzing them.
fuzzed_library(fuzzed_target -O0 target/* llvm/cpu llvm/machine)
target_include_directories(fuzzed_target PRIVATE ${PROJECT_BINARY_DIR}/src/target/generated)
target_include_directories(fuzzed_target SYSTEM PRIVATE $<TARGET_PROPERTY:tilery_llvm,INCLUDE_DIRECTORIES>)
target_link_libraries(fuzzed_target PUBLIC fuzzed_runtime ${LLVM_LIBRARY})
fuzzed_library(fuzzed_onnx -O0 expr/* graph/* ops/* onnx/* loop/builder loop/interpreter loop/walk loop/schedule/choices)
target_link_libraries(fuzzed_onnx PUBLIC fuzzed_runtime)

add_custom_target(fuzzers)
foreach(harness ${harnesses})
  get_filename_component(name ${harness} NAME_WE)
  string(REPLACE _fuzzer "" parser ${name})
  add_executable(${name} ${harness})
  target_link_libraries(${name} PRIVATE $<IF:$<TARGET_EXISTS:fuzzed_${parser}>,fuzzed_${parser},fuzzed_runtime>)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer -fuse-ld=lld)
  add_dependencies(fuzzers ${name})
endforeach()
target_sources(onnx_fuzzer PRIVATE onnx_mutator.cc)
set_source_files_properties(onnx_mutator.cc PROPERTIES COMPILE_OPTIONS "-O1;-fno-sanitize=all")
