tilery_library(backend tilery_ops tilery_target)
target_link_libraries(tilery_backend PUBLIC tilery_runtime PRIVATE tilery_glslang)
tilery_embed(c/*.txt external/libraries/*.txt gpu/source/*.txt)
tilery_tests(backend)
