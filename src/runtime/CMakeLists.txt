tilery_library(runtime tilery_support Threads::Threads ${CMAKE_DL_LIBS})
