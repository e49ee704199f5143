cmake_minimum_required(VERSION 3.22)
project(tilery VERSION 0.1.0 LANGUAGES C CXX)

option(TILERY_TESTS "Build the C++ tests" OFF)
option(TILERY_WERROR "Treat warnings as errors" OFF)

include(cmake/Components.cmake)

# In dependency order: a folder uses only those before it.
foreach(folder support runtime expr loop llvm target graph ops passes backend plan onnx driver cli)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
    add_subdirectory(src/${folder})
  endif()
endforeach()
