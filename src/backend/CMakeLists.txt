tilery_library(backend tilery_graph tilery_target)
tilery_tests(backend)
