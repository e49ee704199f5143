tilery_library(support fmt::fmt)
tilery_tests(support)
