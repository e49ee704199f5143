tilery_library(api tilery_tune)

# libtilery_compiler.so. It is never unloaded, because the shared pool's threads run its code.
add_library(tilery_compiler_shared SHARED $<TARGET_OBJECTS:tilery_api>)
add_library(tilery::compiler ALIAS tilery_compiler_shared)
target_link_libraries(tilery_compiler_shared PRIVATE tilery_tune PUBLIC tilery_runtime_shared)
target_compile_features(tilery_compiler_shared INTERFACE cxx_std_17)
target_link_options(tilery_compiler_shared PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(tilery_compiler_shared PROPERTIES
  OUTPUT_NAME tilery_compiler EXPORT_NAME compiler SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  INSTALL_RPATH "$ORIGIN")

tilery_tests(api tilery::runtime)
if(TARGET api_test)  # each file opens other namespaces
  set_target_properties(api_test PROPERTIES UNITY_BUILD OFF)
endif()
