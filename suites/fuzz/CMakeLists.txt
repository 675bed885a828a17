option(SHOHIN_FUZZ "Link the fuzz targets to libFuzzer and give it coverage, which needs clang" OFF)

# Without SHOHIN_FUZZ this target is not built, and exists only so that clang-tidy checks it.
add_executable(fuzz EXCLUDE_FROM_ALL
  gguf.cpp import.cpp json_mutator.cpp lab.cpp main.cpp manifest.cpp model.cpp placement.cpp reply.cpp request.cpp
  sse.cpp target.cpp template.cpp)
target_link_libraries(fuzz PRIVATE shohin_harness)
target_compile_definitions(fuzz PRIVATE SHOHIN_FUZZ_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(fuzz PRIVATE -O0)
set_target_properties(fuzz PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

if(SHOHIN_FUZZ)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
  # Stack-depth coverage depends on address randomization, which would make a seeded run unrepeatable.
  set(coverage -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth
               "-fsanitize-coverage-allowlist=${CMAKE_CURRENT_SOURCE_DIR}/covered.txt")
  foreach(library chat conversation gguf harness model results runtime server)
    target_compile_options(shohin_${library} PRIVATE ${coverage})
  endforeach()
endif()
