# The runtime's libraries for another architecture. Distributions do not have them for every one, so the few files
# that are needed are compiled from their source packages.

# The system's own include folder cannot be on the path, since it has this machine's C library too.
function(tilery_header_library target folder)
  find_path(${folder}_PARENT ${folder} PATHS /usr/include /usr/local/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/headers)
  file(CREATE_LINK ${${folder}_PARENT}/${folder} ${PROJECT_BINARY_DIR}/headers/${folder} SYMBOLIC)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${PROJECT_BINARY_DIR}/headers)
endfunction()

function(tilery_source_library target package include_folder)
  list(TRANSFORM ARGN PREPEND ${TILERY_LIBRARY_SOURCES}/${package}/)
  add_library(${package} STATIC ${ARGN})
  target_include_directories(${package} SYSTEM PUBLIC ${TILERY_LIBRARY_SOURCES}/${package}/${include_folder})
  target_compile_options(${package} PRIVATE -w)
  set_target_properties(${package} PROPERTIES UNITY_BUILD OFF)
  add_library(${target} ALIAS ${package})
endfunction()

tilery_header_library(nlohmann_json::nlohmann_json nlohmann)
tilery_header_library(CLI11::CLI11 CLI)
tilery_header_library(OpenCL::Headers CL)
tilery_header_library(Vulkan::Headers vulkan)
tilery_header_library(Vulkan::VideoHeaders vk_video)
tilery_source_library(fmt::fmt fmtlib include src/format.cc)
tilery_source_library(ZLIB::ZLIB zlib . adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
tilery_source_library(mbedtls::crypto mbedtls include library/md.c library/platform_util.c library/sha256.c)

file(CONFIGURE OUTPUT headers/only_sha256.h CONTENT "#define MBEDTLS_MD_C\n#define MBEDTLS_SHA256_C\n")
target_compile_definitions(mbedtls PUBLIC MBEDTLS_CONFIG_FILE=<only_sha256.h>)
target_include_directories(mbedtls PUBLIC ${PROJECT_BINARY_DIR}/headers)

# A board's C++ library is often older than the cross compiler's.
string(APPEND CMAKE_EXE_LINKER_FLAGS " -static-libstdc++")
