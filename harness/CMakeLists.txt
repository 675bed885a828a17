set(mame "${PROJECT_SOURCE_DIR}/suites/mame")
add_library(shohin_builtin STATIC)
shohin_embed(shohin_builtin builtin_file "${mame}/mame-Q1_0.gguf" "${mame}/mame2-PTQ1_0.gguf" "${mame}/mame.jinja"
             "${mame}/cases.jsonl" "${PROJECT_SOURCE_DIR}/suites/cases/tool_calls.json"
             "${PROJECT_SOURCE_DIR}/suites/lab/jetson.json" "${PROJECT_SOURCE_DIR}/suites/lab/mac.json"
             "${CMAKE_CURRENT_SOURCE_DIR}/compare/published.json"
             "${CMAKE_CURRENT_SOURCE_DIR}/checkpoint/catalogue.json" "${CMAKE_CURRENT_SOURCE_DIR}/parity/sample_text.txt")

shohin_library(synth
  SOURCES synth/blueprint.cpp synth/generate.cpp synth/random_row.cpp synth/shape.cpp synth/vocabulary.cpp
  USES shohin_builtin shohin_gguf shohin_text)
target_include_directories(shohin_synth PUBLIC "${PROJECT_SOURCE_DIR}")
# A seed gives the same file on every processor.
target_compile_options(shohin_synth PRIVATE -ffp-contract=off)

shohin_library(parity
  SOURCES parity/sublayer_comparison.cpp parity/sublayers.cpp parity/divergence.cpp parity/logits.cpp
          parity/mixer_memory.cpp parity/parity.cpp parity/published.cpp
  USES shohin_reference shohin_results shohin_runtime)

if(SHOHIN_ENGINE_ONLY)
  return()
endif()

set_source_files_properties(cli/cli11.cpp speed/allocations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

shohin_library(harness
  SOURCES checkpoint/catalogue.cpp checkpoint/digest.cpp checkpoint/expectation.cpp checkpoint/manifest.cpp
          checkpoint/verify.cpp common/http.cpp compare/claims.cpp gate/agreement.cpp gate/answers.cpp gate/changes.cpp
          gate/correctness.cpp gate/gate.cpp gate/history.cpp gate/judging.cpp gate/program_side.cpp gate/prompts.cpp
          gate/server_side.cpp gate/timing.cpp hub/cache.cpp hub/model_source.cpp hub/pull.cpp hub/remote_file.cpp
          lab/lab.cpp lab/suite_file.cpp
          load/load.cpp load/requests.cpp load/summary.cpp parity/export_logits.cpp parity/extended.cpp
          parity/kl_base.cpp parity/npy.cpp parity/other_server.cpp parity/self_check.cpp parity/top_k.cpp
          record/child_run.cpp record/conditions.cpp record/recorder.cpp run/run_checks.cpp sensors/nvml.cpp
          sensors/sensors.cpp soundness/outputs.cpp soundness/weights.cpp speed/allocations.cpp speed/bench.cpp
          speed/bench_checks.cpp speed/llama_bench.cpp speed/profile.cpp subject/answer.cpp subject/checkpoint_facts.cpp
          subject/endpoint.cpp subject/logprobs.cpp subject/own_subjects.cpp subject/subject.cpp tools/bfcl.cpp
          tools/forced_call.cpp tools/matching.cpp tools/scores.cpp tools/suite.cpp tools/tools.cpp tools/trial.cpp
  USES shohin_parity shohin_server shohin_synth)
target_link_libraries(shohin_harness PRIVATE shohin_version CURL::libcurl OpenSSL::Crypto ${CMAKE_DL_LIBS})

add_executable(shohin
  cli/chat.cpp cli/check_command.cpp cli/checks.cpp cli/ci_reports.cpp cli/cli11.cpp cli/command.cpp cli/compare.cpp cli/complete.cpp
  cli/devices.cpp cli/export.cpp cli/flags.cpp cli/gate.cpp cli/help.cpp cli/import.cpp cli/inspect.cpp cli/lab.cpp
  cli/llama_flags.cpp cli/load.cpp cli/logits.cpp cli/main.cpp cli/output_path.cpp cli/pull.cpp cli/runs.cpp
  cli/serve.cpp cli/served_identity.cpp cli/serving_flags.cpp cli/storing_command.cpp cli/synth.cpp cli/terminal_chat.cpp cli/tokenize.cpp cli/tools.cpp)
target_link_libraries(shohin PRIVATE shohin_harness CLI11::CLI11)
target_compile_definitions(shohin PRIVATE CLI11_COMPILE)
shohin_warnings(shohin)
# Nothing here is hot, and optimising these libraries' templates takes minutes.
target_compile_options(shohin PRIVATE -O0)
# The linker keeps the first copy of a template that it sees. With these in front, that is an optimised one.
foreach(library text chat results server)
  target_link_options(shohin PRIVATE $<TARGET_OBJECTS:shohin_${library}>)
endforeach()
shohin_cold(shohin_harness)
