cmake_minimum_required(VERSION 3.22)
project(tilery VERSION 0.1.0 LANGUAGES C CXX)

option(TILERY_COMPILER "Build the compiler, which needs LLVM, as well as the runtime" ON)
option(TILERY_PYTHON "Build the Python package" OFF)
option(TILERY_TESTS "Build the C++ tests" OFF)
option(TILERY_WERROR "Treat warnings as errors" OFF)
set(TILERY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(TILERY_LIBRARY_SOURCES "" CACHE PATH "For a cross build: the folder that scripts/cross-sources.sh fills")

include(cmake/Components.cmake)

# In dependency order: a folder uses only those before it.
set(folders support runtime expr loop llvm target graph ops passes records backend plan onnx driver quantize tune api cli)
if(NOT TILERY_COMPILER)
  set(folders support runtime cli)
endif()
foreach(folder ${folders})
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
    add_subdirectory(src/${folder})
  endif()
endforeach()

if(TILERY_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)
