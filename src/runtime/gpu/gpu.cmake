# The drivers' sources are part of tilery_runtime. They need only headers, and open their libraries at run time.
if(TILERY_LIBRARY_SOURCES)
  target_link_libraries(tilery_runtime PRIVATE OpenCL::Headers Vulkan::Headers Vulkan::VideoHeaders)
else()
  find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
  find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h REQUIRED)
  target_include_directories(tilery_runtime SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR} ${VULKAN_INCLUDE_DIR})
endif()

tilery_embed(sycl/bridge.h sycl/bridge.cpp)

if(TILERY_TESTS AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/simulator ${PROJECT_BINARY_DIR}/tests/simulator)
endif()
