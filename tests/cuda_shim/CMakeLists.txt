# Objects rather than an archive, so that their functions take the place of the real libraries'.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(cuda_shim OBJECT ${sources})
target_link_libraries(cuda_shim PUBLIC infer_cuda_host)
target_compile_options(cuda_shim PRIVATE -fopenmp-simd -fno-strict-aliasing -Wno-unknown-pragmas)
# The fortified longjmp refuses to change stacks.
set_source_files_properties(threads.cc PROPERTIES COMPILE_OPTIONS "-U_FORTIFY_SOURCE;-fcf-protection=none")
# A misaligned address is a fault on a GPU too.
set_source_files_properties(kernels.cc PROPERTIES
  COMPILE_OPTIONS "-fsanitize=alignment,bounds,signed-integer-overflow;-fsanitize-undefined-trap-on-error")

add_library(cuda_shim_module MODULE)
target_link_libraries(cuda_shim_module PRIVATE cuda_shim)
target_link_options(cuda_shim_module PRIVATE LINKER:--undefined=infer_backend_module LINKER:--no-undefined
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/module.map)
set_target_properties(cuda_shim_module PROPERTIES PREFIX "" OUTPUT_NAME infer_cuda)
