tilery_library(loop tilery_expr)
tilery_tests(loop)
