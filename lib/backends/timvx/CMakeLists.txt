set(sdk ${PROJECT_SOURCE_DIR}/.sdk/timvx)
find_path(TIMVX_INCLUDE_DIR tim/vx/context.h HINTS ${sdk}/include)
find_library(TIMVX_LIBRARY tim-vx HINTS ${sdk}/lib)
if(NOT TIMVX_INCLUDE_DIR OR NOT TIMVX_LIBRARY)
  return()
endif()

infer_component(infer_timvx lib/backends/timvx USES infer_runtime PRIVATE ${TIMVX_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(infer_timvx SYSTEM PRIVATE ${TIMVX_INCLUDE_DIR})
# This code only describes a network.
target_compile_options(infer_timvx PRIVATE -O0)
# The driver is left for the loader to find, so the simulator is never used unless LD_LIBRARY_PATH names it.
infer_module(timvx infer_timvx)
