find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# Two modules, so that a process that only runs models never loads LLVM.
set(package_dir ${CMAKE_CURRENT_BINARY_DIR}/tilery)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${package_dir})
nanobind_add_module(_runtime NB_SUPPRESS_WARNINGS bindings/runtime.cc bindings/device.cc bindings/executor.cc
  bindings/profile.cc bindings/remote.cc bindings/tensor.cc bindings/vta.cc)
target_link_libraries(_runtime PRIVATE tilery_rpc)
if(TILERY_COMPILER)
  nanobind_add_module(_compiler NB_SUPPRESS_WARNINGS bindings/backends.cc bindings/compiler.cc bindings/graph.cc
    bindings/modules.cc bindings/target.cc bindings/quantize.cc bindings/te.cc bindings/tune.cc)
  target_link_libraries(_compiler PRIVATE tilery_api tilery_quantize)
  set_source_files_properties(bindings/backends.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # it has its own Tensor
endif()

# With these links, the build's python folder can go on PYTHONPATH.
file(MAKE_DIRECTORY ${package_dir})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilery tilery/*.py tilery/*.pyi tilery/py.typed)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilery/${source} ${package_dir}/${source} SYMBOLIC)
endforeach()
