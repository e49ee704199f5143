# Stand-ins for NVIDIA's and AMD's libraries. With build/simulator on LD_LIBRARY_PATH, a model for CUDA runs on the CPU.
add_library(simulator OBJECT driver.cc memory.cc ptx_formulas.cc ptx_machine.cc ptx_parser.cc)
target_include_directories(simulator PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(simulator PRIVATE -O2 -frounding-math -ffp-contract=off)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulator)
add_library(simulated_cuda SHARED libcuda.cc)
set_target_properties(simulated_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
add_library(simulated_hip SHARED libamdhip64.cc)
set_target_properties(simulated_hip PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 6)
foreach(library simulated_cuda simulated_hip)
  target_link_libraries(${library} PRIVATE simulator)
endforeach()
add_library(simulated_cublas SHARED libcublasLt.cc)
set_target_properties(simulated_cublas PROPERTIES OUTPUT_NAME cublasLt SOVERSION 13)
target_include_directories(simulated_cublas PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(simulated_cublas PRIVATE simulated_cuda)
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(CREATE_LINK libcublasLt.so.13 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libcublasLt.so.12 SYMBOLIC)

# Apart from runtime_test, because a process opens each driver only once.
add_executable(simulator_test driver_test.cc)
target_include_directories(simulator_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(simulator_test PRIVATE tilery_runtime GTest::gmock GTest::gtest_main)
target_compile_definitions(simulator_test PRIVATE SIMULATOR_FOLDER="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
add_dependencies(simulator_test simulated_cuda simulated_hip)
add_test(NAME simulator COMMAND simulator_test)

find_path(CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_INCLUDE_DIR)
  target_sources(simulator_test PRIVATE cuda_header_check.cc)
  set_source_files_properties(cuda_header_check.cc PROPERTIES COMPILE_OPTIONS -idirafter${CUDA_INCLUDE_DIR})
endif()

if(TILERY_PAPI AND PAPI_INCLUDE_DIR)
  # The runtime asks for the library of the header's own version.
  file(STRINGS ${PAPI_INCLUDE_DIR}/papi.h version REGEX "define PAPI_VERSION[ \t]")
  string(REGEX REPLACE ".*\\(([0-9]+), *([0-9]+),.*" "\\1.\\2" version "${version}")
  add_library(simulated_papi SHARED libpapi.cc)
  # Not beside the drivers, where it would hide the real one.
  set_target_properties(simulated_papi PROPERTIES
    OUTPUT_NAME papi SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/papi)
  target_include_directories(simulated_papi PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(simulated_papi PRIVATE -idirafter${PAPI_INCLUDE_DIR})
  target_link_libraries(simulated_papi PRIVATE ${CMAKE_DL_LIBS})
  target_sources(simulator_test PRIVATE cuda_counters_test.cc)
  target_compile_definitions(simulator_test PRIVATE SIMULATED_PAPI="$<TARGET_FILE:simulated_papi>")
  add_dependencies(simulator_test simulated_papi)
endif()
