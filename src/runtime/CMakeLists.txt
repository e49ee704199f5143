tilery_library(runtime tilery_support nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#include <atomic>\nstd::atomic<bool> flag; int main() { return flag.exchange(true); }" HAS_BYTE_ATOMICS)
if(NOT HAS_BYTE_ATOMICS)  # GCC 12 on RISC-V
  target_link_libraries(tilery_runtime PUBLIC -l:libatomic.a)
endif()
set(c_api c_api.cc c_api_executor.cc c_api_support.cc c_api_system.cc c_api_tensor.cc)
file(GLOB rpc CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} rpc/*.cc)
tilery_leave_out(tilery_runtime ${c_api} ${rpc})
# The runtime should stay small, and only these files take a share of a run's time.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  target_compile_options(tilery_runtime PRIVATE -Os)
  set_property(SOURCE runnable.cc tensor.cc thread_pool.cc vm.cc vta/simulator/core.cc vta/simulator/gemm.cc
    APPEND PROPERTY COMPILE_OPTIONS -O3)
endif()

# Apart, so that the runtime's core needs no cryptographic library.
add_library(tilery_rpc STATIC ${rpc})
target_link_libraries(tilery_rpc PUBLIC tilery_runtime PRIVATE mbedtls::crypto)

# libtilery_runtime.so. It is never unloaded, because the shared pool's threads run its code.
add_library(tilery_runtime_shared SHARED ${c_api})
add_library(tilery::runtime ALIAS tilery_runtime_shared)
target_link_libraries(tilery_runtime_shared PRIVATE tilery_runtime)
target_include_directories(tilery_runtime_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(tilery_runtime_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(tilery_runtime_shared PROPERTIES
  OUTPUT_NAME tilery_runtime EXPORT_NAME runtime SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(profile/profile.cmake)
include(gpu/gpu.cmake)

tilery_tests(runtime tilery::runtime)
if(TARGET runtime_test)
  add_library(handwritten_kernels MODULE ${PROJECT_SOURCE_DIR}/tests/runtime/kernels.c)
  set_target_properties(handwritten_kernels PROPERTIES PREFIX "")
  add_dependencies(runtime_test handwritten_kernels)
  # The tests of the Vulkan driver compile their own shaders, even in a build with no compiler.
  set(glsl_compiler ${PROJECT_SOURCE_DIR}/src/backend/gpu/toolchain/glslang.cc)
  target_sources(runtime_test PRIVATE ${glsl_compiler})
  set_source_files_properties(${glsl_compiler} PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)  # glslang has no RTTI
  target_link_libraries(runtime_test PRIVATE tilery_glslang)
endif()

# The part of runtime_test that `make test-threads` runs.
if(TARGET runtime_test AND TILERY_SANITIZE STREQUAL thread)
  set(sources executor_test.cc model_test.cc thread_pool_test.cc sample_artifact.cc allocation_counter.cc)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/tests/runtime/)
  add_executable(threads_test ${sources})
  add_dependencies(threads_test handwritten_kernels)
  target_include_directories(threads_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(threads_test PRIVATE tilery_runtime GTest::gmock GTest::gtest_main)
endif()
