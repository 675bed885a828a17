add_executable(shader_tests
  attention_cases.cpp deltanet_cases.cpp expected.cpp logits_cases.cpp main.cpp matmul_cases.cpp operand.cpp
  prepare_cases.cpp rig.cpp test_batch.cpp utility_cases.cpp)
target_link_libraries(shader_tests PRIVATE shohin_vulkan shohin_reference shohin_synth shohin_shaders vulkan_headers
                                           volk_headers GTest::gtest)
# The expected values are computed here, which takes too long without any optimisation.
target_compile_options(shader_tests PRIVATE -O1)

# The list comes from the folder, so that a new shader without a case fails the tests.
file(GLOB shaders CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/shaders" "${PROJECT_SOURCE_DIR}/shaders/*.comp")
string(REPLACE ".comp" "" shaders "${shaders}")
list(JOIN shaders "," shaders)
target_compile_definitions(shader_tests PRIVATE SHOHIN_SHADERS="${shaders}")

# Starting the driver is slow, so CTest runs two shards instead of one process per case.
foreach(shard 0 1)
  add_test(NAME vulkan_shaders_${shard} COMMAND shader_tests --gtest_brief=1)
  set_tests_properties(vulkan_shaders_${shard} PROPERTIES
    TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()
