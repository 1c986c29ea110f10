find_package(OpenVINO QUIET COMPONENTS Runtime HINTS ${PROJECT_SOURCE_DIR}/.sdk/openvino/cmake)
if(NOT OpenVINO_FOUND)
  return()
endif()

infer_component(infer_openvino lib/backends/openvino USES infer_runtime PRIVATE openvino::runtime)
# This code only describes a model, and OpenVINO's headers are slow to optimise.
target_compile_options(infer_openvino PRIVATE -Og)
infer_module(openvino infer_openvino)
