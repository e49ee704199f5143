find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)

# The library leaves the compiler out, so that tilery-runner needs no LLVM.
tilery_library(cli tilery_runtime CLI11::CLI11 ZLIB::ZLIB)
tilery_leave_out(tilery_cli check.cc compile.cc verify.cc tilery_main.cc runner_main.cc)
# Parsing options takes no time, but optimising CLI11 does.
set_source_files_properties(command_line.cc PROPERTIES COMPILE_OPTIONS -O0)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_executable(tilery-runner runner_main.cc)
target_link_libraries(tilery-runner PRIVATE tilery_cli)
if(TILERY_COMPILER)
  add_executable(tilery tilery_main.cc check.cc compile.cc verify.cc)
  target_link_libraries(tilery PRIVATE tilery_cli tilery_driver)
endif()
unset(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
