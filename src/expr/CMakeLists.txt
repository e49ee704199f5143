tilery_library(expr tilery_support)
tilery_tests(expr)
