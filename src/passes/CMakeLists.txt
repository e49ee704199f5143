tilery_library(passes tilery_ops)
tilery_tests(passes)
