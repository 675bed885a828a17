if(CMAKE_CROSSCOMPILING)
  # Debian ships GoogleTest's source, so a cross build needs no GoogleTest package for the target machine.
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
  foreach(library gtest gmock gmock_main)
    target_compile_options(${library} PRIVATE -O0)
  endforeach()
else()
  find_package(GTest 1.11 REQUIRED)
endif()

add_executable(unit_tests
  unit/allowance_test.cpp
  unit/engine_test.cpp unit/faults_test.cpp unit/formats_test.cpp unit/gguf_test.cpp unit/kernels_test.cpp
  unit/mame_test.cpp unit/model_test.cpp unit/parity_test.cpp unit/placement_test.cpp unit/sampling_test.cpp
  unit/support.cpp unit/synth_test.cpp)
target_link_libraries(unit_tests PRIVATE shohin_parity shohin_synth GTest::gmock_main)
target_compile_definitions(unit_tests PRIVATE SHOHIN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The tests spend their time in the libraries under test, and optimising GoogleTest's macros would double the build time.
target_compile_options(unit_tests PRIVATE -O0)
if(CMAKE_BUILD_TYPE STREQUAL Sanitize AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # With the sanitizers' checks in it, even a vector's operator[] is too large for clang to inline.
  target_compile_options(shohin_reference PRIVATE "SHELL:-mllvm -inline-threshold=1500")
endif()
include(GoogleTest)
# The label lets ci/sanitize run these tests in a folder where the other test programs have not been built.
gtest_discover_tests(unit_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     PROPERTIES TIMEOUT 300 LABELS unit)

if(NOT SHOHIN_ENGINE_ONLY)
  file(GLOB all_unit_tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" unit/*.cpp)
  set_target_properties(unit_tests PROPERTIES SOURCES "${all_unit_tests}")
  target_link_libraries(unit_tests PRIVATE shohin_api shohin_chat shohin_harness)

  # The manual's example is built here too, so that clang-tidy checks it.
  add_executable(ask "${PROJECT_SOURCE_DIR}/docs/example/ask.cpp")
  target_link_libraries(ask PRIVATE shohin_api)
  shohin_warnings(ask)

  add_executable(render_template interop/render_template.cpp)
  target_link_libraries(render_template PRIVATE shohin_chat shohin_synth)
  target_compile_options(render_template PRIVATE -O0)

  # Tests put this library's folder on the library path, so that it is loaded in place of the real Vulkan loader.
  find_library(SHOHIN_VULKAN_LOADER libvulkan.so.1)
  add_library(watching_loader SHARED cli/watching_loader.cpp)
  target_link_libraries(watching_loader PRIVATE vulkan_headers ${CMAKE_DL_LIBS})
  target_compile_definitions(watching_loader PRIVATE REAL_LOADER="${SHOHIN_VULKAN_LOADER}")
  set_target_properties(watching_loader PROPERTIES OUTPUT_NAME vulkan SUFFIX .so.1 NO_SONAME ON
                                                 CXX_VISIBILITY_PRESET default
                                                 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/watching_loader")

  find_package(benchmark 1.6 REQUIRED)
  add_executable(micro_benchmarks micro/kernels_benchmark.cpp)
  target_link_libraries(micro_benchmarks PRIVATE shohin_cpu shohin_synth benchmark::benchmark)

  add_subdirectory(fuzz)
  add_subdirectory(shaders)
endif()
