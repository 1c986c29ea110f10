find_package(nlohmann_json REQUIRED)
find_path(STB_INCLUDE_DIR stb/stb_image_resize.h REQUIRED)

# Static archives, because every shared library adds to every start.
foreach(library minizip png jpeg exif z)
  find_library(INFER_${library}_ARCHIVE lib${library}.a REQUIRED)
  list(APPEND archives ${INFER_${library}_ARCHIVE})
endforeach()

infer_component(infer_io lib/io USES infer_onnx PRIVATE nlohmann_json::nlohmann_json ${archives})
target_include_directories(infer_io SYSTEM PRIVATE ${STB_INCLUDE_DIR})
