# The library leaves the compiler out, so that tilery-runner needs no LLVM.
set(compiler_sources tilery_main.cc check.cc compile.cc inspect.cc measuring.cc quantize.cc target.cc tune.cc verify.cc)
tilery_library(cli tilery_rpc CLI11::CLI11 ZLIB::ZLIB)
tilery_leave_out(tilery_cli runner_main.cc ${compiler_sources})
# Parsing options takes no time, but optimising CLI11 does.
set_source_files_properties(command_line.cc options.cc runner_options.cc tilery_main.cc PROPERTIES COMPILE_OPTIONS -O0)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_executable(tilery-runner runner_main.cc)
target_link_libraries(tilery-runner PRIVATE tilery_cli)
if(TILERY_COMPILER)
  add_executable(tilery ${compiler_sources})
  target_link_libraries(tilery PRIVATE tilery_cli tilery_quantize tilery_tune)
endif()
unset(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
