find_package(Vulkan 1.3 QUIET COMPONENTS glslc)
if(NOT Vulkan_FOUND OR NOT TARGET Vulkan::glslc)
  return()
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/kernels/vulkan ${PROJECT_BINARY_DIR}/kernels/vulkan)
infer_component(infer_vulkan lib/backends/vulkan USES infer_runtime infer_vulkan_kernels PRIVATE Vulkan::Vulkan)
# This code only plans and records; the time goes into the shaders.
target_compile_options(infer_vulkan PRIVATE -Og)
infer_module(vulkan infer_vulkan)
