tilery_library(driver tilery_plan tilery_runtime nlohmann_json::nlohmann_json)
tilery_tests(driver)
