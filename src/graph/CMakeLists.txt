tilery_library(graph tilery_loop)
tilery_tests(graph tilery_ops)
