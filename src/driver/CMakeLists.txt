tilery_library(driver tilery_backend tilery_onnx tilery_passes tilery_plan tilery_records tilery_runtime nlohmann_json::nlohmann_json)
tilery_embed(emit/*.txt)
tilery_tests(driver)
