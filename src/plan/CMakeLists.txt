tilery_library(plan tilery_expr tilery_runtime)
tilery_tests(plan)
