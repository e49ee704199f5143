tilery_library(passes tilery_ops tilery_runtime)
tilery_tests(passes)
