tilery_library(support fmt::fmt ${CMAKE_DL_LIBS})
target_compile_definitions(tilery_support PRIVATE TILERY_VERSION="${PROJECT_VERSION}")
tilery_tests(support)
