# What `cmake --install` and `pip install` put in place.

if(SKBUILD)
  install(TARGETS tilery tilery-runner DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS _runtime _compiler DESTINATION tilery)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tilery)

install(TARGETS tilery-runner)
if(TARGET tilery)
  install(TARGETS tilery)
  install(TARGETS tilery_compiler_shared EXPORT tilery)
endif()
install(TARGETS tilery_runtime_shared EXPORT tilery INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tilery TYPE INCLUDE)
install(EXPORT tilery NAMESPACE tilery:: FILE tilery-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(tilery-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tilery-config-version.cmake DESTINATION ${package_dir})
