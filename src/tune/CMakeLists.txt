tilery_library(tune tilery_driver tilery_rpc)
tilery_tests(tune)
