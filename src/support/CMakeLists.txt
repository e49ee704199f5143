tilery_library(support fmt::fmt ${CMAKE_DL_LIBS})
target_compile_definitions(tilery_support PRIVATE TILERY_VERSION="${PROJECT_VERSION}")
set_source_files_properties(formatting.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
tilery_tests(support)
