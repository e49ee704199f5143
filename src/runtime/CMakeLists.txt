tilery_library(runtime tilery_support nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
