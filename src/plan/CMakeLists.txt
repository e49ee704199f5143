tilery_library(plan tilery_loop tilery_runtime)
tilery_tests(plan)
