tilery_library(target tilery_llvm tilery_runtime nlohmann_json::nlohmann_json)
tilery_embed(tags.txt)
tilery_tests(target)
