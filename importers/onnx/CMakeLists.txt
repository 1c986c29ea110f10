# The lite runtime, linked statically: the full one and ONNX's own library add milliseconds to every start.
set(Protobuf_USE_STATIC_LIBS ON)
find_package(Protobuf REQUIRED)
find_path(ONNX_PROTO_DIR onnx/onnx.proto REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/onnx.pb.cc ${generated}/onnx.pb.h ${generated}/additions.pb.cc ${generated}/additions.pb.h
  COMMAND protobuf::protoc --cpp_out=lite:${generated} -I${ONNX_PROTO_DIR}/onnx -I${CMAKE_CURRENT_SOURCE_DIR}
          onnx.proto additions.proto
  DEPENDS ${ONNX_PROTO_DIR}/onnx/onnx.proto additions.proto)
add_library(infer_onnx_proto STATIC ${generated}/onnx.pb.cc ${generated}/additions.pb.cc)
target_include_directories(infer_onnx_proto SYSTEM PUBLIC ${generated})
target_link_libraries(infer_onnx_proto PUBLIC protobuf::libprotobuf-lite)

infer_component(infer_onnx importers/onnx USES infer_layers PRIVATE infer_onnx_proto)
