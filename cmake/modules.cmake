# Backends that need a vendor's libraries are modules in build/backends. Each lib/backends/NAME/CMakeLists.txt looks
# for its SDK, and builds nothing if that is missing.

# Makes a module of a static library that defines infer_backend_module(). A module carries its own copy of the layers
# and the runtime, so any program that links infer can load it without exporting a symbol.
function(infer_module name library)
  add_library(infer_${name}_module MODULE ${PROJECT_SOURCE_DIR}/lib/runtime/module.cc)
  target_link_libraries(infer_${name}_module PRIVATE ${library} infer_runtime)
  target_compile_definitions(infer_${name}_module PRIVATE INFER_BUILD_ID="${INFER_BUILD_ID}")
  target_link_options(infer_${name}_module PRIVATE LINKER:--undefined=infer_backend_module
                      LINKER:--undefined=infer_adopt_limits LINKER:--no-undefined
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/module.map)
  set_target_properties(infer_${name}_module PROPERTIES
    PREFIX "" OUTPUT_NAME infer_${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/backends)
  set_property(GLOBAL APPEND PROPERTY INFER_MODULES infer_${name}_module)
endfunction()

file(GLOB shared_headers lib/include/infer/*.h lib/core/*.h lib/graph/*.h lib/layers/*.h lib/runtime/*.h)
foreach(header ${shared_headers})
  file(SHA1 ${header} digest)
  string(SHA1 all_digests "${all_digests}${digest}")
endforeach()
string(SUBSTRING ${all_digests} 0 10 all_digests)
set(INFER_BUILD_ID ${PROJECT_VERSION}+${all_digests})
set_source_files_properties(lib/runtime/module.cc PROPERTIES COMPILE_DEFINITIONS INFER_BUILD_ID="${INFER_BUILD_ID}")

option(INFER_MODULES "Build the backends whose SDKs are found" ON)
if(INFER_MODULES)
  file(GLOB module_lists CONFIGURE_DEPENDS lib/backends/*/CMakeLists.txt)
  foreach(module_list ${module_lists})
    get_filename_component(folder ${module_list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endif()
