cmake_minimum_required(VERSION 3.24)
project(classify CXX)

find_package(infer 0.1 REQUIRED)
add_executable(classify classify.cc)
target_link_libraries(classify PRIVATE infer::infer)
