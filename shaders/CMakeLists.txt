find_program(SHOHIN_GLSLANG NAMES glslang glslangValidator REQUIRED)
execute_process(COMMAND "${SHOHIN_GLSLANG}" --version OUTPUT_VARIABLE glslang_banner)
string(REGEX MATCH "Version: [0-9]+:([0-9]+\\.[0-9]+)" _ "${glslang_banner}")
if(NOT CMAKE_MATCH_1 VERSION_GREATER_EQUAL 15.2)
  message(FATAL_ERROR "${SHOHIN_GLSLANG} is older than 15.2 and lacks integer dot products. ci/setup installs a newer one.")
endif()

set(includes attention.glsl common.glsl constants.h cooperative.glsl deltanet.glsl kv_tile.glsl low_bit.glsl
             low_bit_fragments.glsl low_bit_threads.glsl operand.glsl operand_writer.glsl matmul.glsl matmul_lanes.glsl
             matmul_threads.glsl narrow.glsl subgroup.glsl)
set(binaries "")
foreach(shader flash_attention_coopmat attention_merge attention_scores rope_kv_store copy_parts deltanet
               deltanet_inputs deltanet_outputs deltanet_scan fragment_probe prepare matmul_dequantize matmul_int8
               gemv_coopmat gemm_coopmat matmul_f32 gemv_lut gemv_narrow narrow_probe read_memory top_k summarize)
  set(binary "${CMAKE_CURRENT_BINARY_DIR}/${shader}.spv")
  add_custom_command(
    OUTPUT "${binary}"
    COMMAND "${SHOHIN_GLSLANG}" --quiet --target-env vulkan1.2 "-P#extension GL_GOOGLE_include_directive : require"
            -o "${binary}" "${CMAKE_CURRENT_SOURCE_DIR}/${shader}.comp"
    DEPENDS "${shader}.comp" ${includes}
    VERBATIM)
  list(APPEND binaries "${binary}")
endforeach()

add_library(shohin_shaders STATIC)
# The host includes shaders/constants.h.
target_include_directories(shohin_shaders INTERFACE "${PROJECT_SOURCE_DIR}")
shohin_embed(shohin_shaders embedded_shader ${binaries})
