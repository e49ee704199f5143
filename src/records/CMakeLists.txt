tilery_library(records tilery_loop tilery_target nlohmann_json::nlohmann_json)
tilery_tests(records)
