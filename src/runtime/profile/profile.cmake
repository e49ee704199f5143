# The sources here are part of tilery_runtime. This adds what some of them need.
tilery_embed(profile/page.html)

# Only the header is needed: the library is opened at run time, if counters are asked for.
option(TILERY_PAPI "Support performance counters, if PAPI's header is found" ON)
find_path(PAPI_INCLUDE_DIR papi.h)
if(TILERY_PAPI AND PAPI_INCLUDE_DIR)
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/event_set.cc PROPERTIES
    COMPILE_DEFINITIONS TILERY_HAS_PAPI COMPILE_OPTIONS -idirafter${PAPI_INCLUDE_DIR})
endif()
