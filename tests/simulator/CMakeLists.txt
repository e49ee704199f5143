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

# Apart from runtime_test, because a process opens each driver only once.
file(GLOB tests CONFIGURE_DEPENDS *_test.cc)
add_executable(simulator_test ${tests})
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
