tilery_library(target tilery_llvm tilery_runtime nlohmann_json::nlohmann_json)
tilery_embed(tags.txt tags.cc)
tilery_tests(target)
