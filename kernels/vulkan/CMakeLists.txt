# Compiles each shader to SPIR-V, and embeds them all in a library.
file(GLOB shaders CONFIGURE_DEPENDS *.comp)
foreach(shader ${shaders})
  get_filename_component(name ${shader} NAME_WE)
  set(words ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc)
  add_custom_command(OUTPUT ${words} DEPENDS ${shader} DEPFILE ${words}.d VERBATIM
    COMMAND Vulkan::glslc --target-env=vulkan1.2 -Werror -mfmt=num -MD -MF ${words}.d -o ${words} ${shader})
  list(APPEND compiled ${words})
  string(APPEND lookups "  static constexpr uint32_t k_${name}[] = {\n#include \"${name}.inc\"\n  };\n"
                        "  if (name == \"${name}\") return k_${name};\n")
endforeach()
configure_file(shaders.cc.in shaders.cc @ONLY)

add_library(infer_vulkan_kernels STATIC ${CMAKE_CURRENT_BINARY_DIR}/shaders.cc ${compiled})
target_link_libraries(infer_vulkan_kernels PUBLIC infer_options)
