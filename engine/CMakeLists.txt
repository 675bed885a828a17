if(APPLE)
  set(machine platform/machine_macos.cpp)
else()
  set(machine platform/machine_linux.cpp)
endif()
shohin_library(platform
  SOURCES platform/allowance.cpp platform/bytes.cpp platform/fault_guard.cpp platform/files.cpp platform/leftover.cpp
          platform/machine_posix.cpp ${machine} platform/pages.cpp platform/process.cpp platform/stop_signals.cpp
          platform/strings.cpp platform/thread_pool.cpp
  USES fmt::fmt Threads::Threads)
target_include_directories(shohin_platform PUBLIC . include)

shohin_library(gguf
  SOURCES gguf/file.cpp gguf/header_writer.cpp gguf/tensor.cpp gguf/types.cpp gguf/value.cpp
  USES shohin_platform)

shohin_library(model
  SOURCES model/backend.cpp model/config.cpp model/dequantize_row.cpp model/fold.cpp model/kv_format.cpp
          model/model.cpp model/hadamard.cpp model/timing_file.cpp
  USES shohin_gguf)

shohin_library(cpu
  SOURCES cpu/attention.cpp cpu/bandwidth.cpp cpu/cpu_backend.cpp cpu/deltanet.cpp cpu/kernels.cpp cpu/kv_head.cpp
          cpu/matrix.cpp cpu/matmul.cpp cpu/tier_portable.cpp
  USES shohin_model)
# In a unity build, what the compiler inlines into a kernel would depend on the other files of the batch.
set_target_properties(shohin_cpu PROPERTIES UNITY_BUILD OFF)
function(shohin_tier name)
  target_sources(shohin_cpu PRIVATE cpu/tier_${name}.cpp)
  set_source_files_properties(cpu/tier_${name}.cpp PROPERTIES COMPILE_OPTIONS "-ffp-contract=fast;${ARGN}")
endfunction()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  # GCC 12 warns about the deliberately undefined registers in its own intrinsics.
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi -mavx512vnni
             $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>)
  shohin_tier(avx2 ${avx2})
  shohin_tier(avx512 ${avx512})
  shohin_tier(amx ${avx512} -mavx512bf16 -mamx-tile -mamx-bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Scheduling before register allocation makes GCC spill registers, and these cores execute out of order anyway.
  set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  shohin_tier(neon ${neon})
  # With Clang, -march would also disable the target's newer features, which every Mac has.
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    shohin_tier(dotprod -Xclang -target-feature -Xclang +dotprod)
  else()
    shohin_tier(dotprod ${neon} -march=armv8.2-a+dotprod)
  endif()
endif()

add_subdirectory(vulkan)

shohin_library(text SOURCES text/byte_alphabet.cpp USES shohin_gguf)
if(NOT SHOHIN_ENGINE_ONLY)
  target_sources(shohin_text PRIVATE text/pre_tokenizer.cpp text/tokenizer.cpp)
  target_link_libraries(shohin_text PRIVATE PkgConfig::pcre2 PkgConfig::utf8proc)

  shohin_library(chat
    SOURCES text/chat.cpp text/chat_template.cpp text/grammar.cpp text/jinja/builtins.cpp text/jinja/expression.cpp
            text/jinja/lexer.cpp text/jinja/operations.cpp text/jinja/printing.cpp text/jinja/template.cpp
            text/jinja/value.cpp text/json.cpp text/openai_messages.cpp text/output_rules.cpp text/reply_parser.cpp
            text/text_stream.cpp text/tool_call.cpp text/tools_as_text.cpp
    USES shohin_text nlohmann_json::nlohmann_json)
  target_link_libraries(shohin_chat PRIVATE PkgConfig::utf8proc xgrammar)
  shohin_cold(shohin_chat)
endif()

shohin_library(runtime
  SOURCES runtime/auto_placement.cpp runtime/backends.cpp runtime/device_choice.cpp runtime/engine.cpp
          runtime/fastest_placement.cpp runtime/generate.cpp runtime/kv_cache.cpp runtime/logits_output.cpp
          runtime/page_pool.cpp runtime/placement.cpp runtime/plan.cpp runtime/recurrent_state_cache.cpp
          runtime/sampler.cpp
  USES shohin_cpu shohin_vulkan)

if(NOT SHOHIN_ENGINE_ONLY)
  shohin_library(scheduler
    SOURCES scheduler/scheduler.cpp scheduler/scheduler_admission.cpp scheduler/scheduler_drafts.cpp
            scheduler/ngram_proposer.cpp scheduler/prefix_cache.cpp scheduler/engine_loop.cpp
    USES shohin_runtime)
  shohin_cold(shohin_scheduler)

  shohin_library(conversation
    SOURCES conversation/result_stream.cpp conversation/input_processor.cpp conversation/loaded_model.cpp
            conversation/output_processor.cpp
    USES shohin_chat shohin_scheduler)
  shohin_cold(shohin_conversation)

  set(version_source "${CMAKE_CURRENT_BINARY_DIR}/version.cpp")
  add_custom_target(shohin_commit
    COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${version_source}" "-DVERSION=${PROJECT_VERSION}"
            -P "${PROJECT_SOURCE_DIR}/cmake/WriteVersion.cmake"
    BYPRODUCTS "${version_source}"
    VERBATIM)
  add_library(shohin_version OBJECT "${version_source}")
  set_target_properties(shohin_version PROPERTIES UNITY_BUILD OFF)
  target_include_directories(shohin_version PRIVATE include)

  add_library(shohin_api SHARED api/generator.cpp)
  target_link_libraries(shohin_api PRIVATE shohin_conversation shohin_version)
  target_include_directories(shohin_api INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
  target_compile_features(shohin_api INTERFACE cxx_std_20)
  target_link_options(shohin_api PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,libxgrammar.a>)
  # A release may add fields to the public structs, so programs must be recompiled for each release.
  set_target_properties(shohin_api PROPERTIES OUTPUT_NAME shohin EXPORT_NAME shohin SOVERSION "${PROJECT_VERSION}")
  shohin_warnings(shohin_api)
  shohin_cold(shohin_api)
endif()
