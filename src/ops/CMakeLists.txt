tilery_library(ops tilery_graph)
