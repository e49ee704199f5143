tilery_library(ops tilery_graph)
tilery_tests(ops)
