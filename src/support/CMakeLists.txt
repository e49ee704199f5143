tilery_library(support fmt::fmt)
target_compile_definitions(tilery_support PRIVATE TILERY_VERSION="${PROJECT_VERSION}")
tilery_tests(support)
