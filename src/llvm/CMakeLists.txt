# Asks llvm-config, since LLVM's CMake package also demands tools and libraries that Tilery does not use.
find_program(LLVM_CONFIG NAMES llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-19 llvm-config REQUIRED)
foreach(query version includedir libdir)
  execute_process(COMMAND ${LLVM_CONFIG} --${query} OUTPUT_VARIABLE llvm_${query}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(llvm_version VERSION_LESS 19 OR llvm_version VERSION_GREATER_EQUAL 23)
  message(FATAL_ERROR "Tilery needs LLVM 19 to 22, and ${LLVM_CONFIG} is ${llvm_version}. Set LLVM_CONFIG.")
endif()
foreach(library LLVM lldELF lldCommon)
  find_library(${library}_LIBRARY ${library} PATHS ${llvm_libdir} NO_DEFAULT_PATH REQUIRED)
endforeach()
find_library(ZSTD_LIBRARY zstd REQUIRED)

tilery_library(llvm tilery_loop ${lldELF_LIBRARY} ${lldCommon_LIBRARY} ${LLVM_LIBRARY} ZLIB::ZLIB ${ZSTD_LIBRARY})
target_include_directories(tilery_llvm SYSTEM PRIVATE ${llvm_includedir})
tilery_tests(llvm tilery_target)
