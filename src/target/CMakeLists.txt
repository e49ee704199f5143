tilery_library(target tilery_llvm tilery_runtime)
tilery_tests(target)
