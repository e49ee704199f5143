tilery_library(backend tilery_ops tilery_target)
tilery_tests(backend)
