cmake_minimum_required(VERSION 3.24)
project(infer VERSION 0.1.0 DESCRIPTION "Runs, times, explains and regression-tests ONNX models" LANGUAGES CXX)

option(INFER_TESTS "Build the tests" ON)
option(INFER_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED)
# Only its headers: linking libhwy adds 4 ms to every start.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

add_library(infer_options INTERFACE)
target_include_directories(infer_options INTERFACE ${PROJECT_SOURCE_DIR} lib lib/include)
target_link_libraries(infer_options INTERFACE fmt::fmt)
# Without contraction a float expression means the same on every instruction set.
target_compile_options(infer_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off -fno-math-errno -fno-semantic-interposition
    -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${INFER_WERROR}>:-Werror>>)

include(cmake/components.cmake)
infer_component(infer_core lib/core PRIVATE OpenMP::OpenMP_CXX)
infer_component(infer_kernels kernels/cpu USES infer_core)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  infer_simd_build(infer_kernels kernels/cpu Portable HWY_SSSE3)
  infer_simd_build(infer_kernels kernels/cpu Avx2 HWY_AVX2)
  infer_simd_build(infer_kernels kernels/cpu Avx512 HWY_AVX3)
else()
  infer_simd_build(infer_kernels kernels/cpu Portable "")
endif()
infer_component(infer_graph lib/graph USES infer_core)
infer_component(infer_layers lib/layers USES infer_graph)
add_subdirectory(importers/onnx)
infer_component(infer_passes lib/passes USES infer_layers)
infer_component(infer_runtime lib/runtime USES infer_layers)
infer_component(infer_cpu lib/backends/cpu USES infer_runtime infer_kernels)
infer_component(infer_api lib/api USES infer_onnx infer_passes infer_runtime infer_cpu)

if(INFER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
