find_package(Threads REQUIRED)

# gcc 11's ThreadSanitizer runtime does not intercept pthread_cond_clockwait, so it reports a false race after every timed
# wait on a condition variable. The oldest preset therefore links the runtime of the system's default gcc.
if(CMAKE_BUILD_TYPE STREQUAL Oldest)
  execute_process(COMMAND g++ -print-file-name=libtsan.so OUTPUT_VARIABLE tsan_runtime OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  get_filename_component(tsan_folder "${tsan_runtime}" DIRECTORY)
  add_link_options("-L${tsan_folder}")
endif()

# shohin_headers(NAME HEADER) makes the target NAME for the folder that holds HEADER.
function(shohin_headers name header)
  find_path(SHOHIN_${name}_DIR "${header}" REQUIRED)
  add_library(${name} INTERFACE)
  target_include_directories(${name} SYSTEM INTERFACE "${SHOHIN_${name}_DIR}")
endfunction()

if(SHOHIN_ENGINE_ONLY)
  # A cross build uses the build machine's fmt as a header-only library. Its folder is searched last, so that the
  # target's own C library headers are found first.
  find_path(SHOHIN_FMT_DIR fmt/core.h PATHS /usr/include REQUIRED)
  add_library(fmt::fmt INTERFACE IMPORTED)
  target_compile_options(fmt::fmt INTERFACE "-idirafter${SHOHIN_FMT_DIR}")
  target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
  return()
endif()

find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(spdlog 1.9 REQUIRED)
find_package(CLI11 2.7 REQUIRED)
find_package(SQLite3 3.37 REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto SSL)
find_package(CURL 7.68 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.34)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
shohin_headers(vulkan_headers vulkan/vulkan_core.h)
shohin_headers(volk_headers volk.h)
# cpp-httplib's own CMake package would turn on compression, which holds back the events of a streamed response.
shohin_headers(httplib httplib.h)
shohin_headers(xgrammar xgrammar/xgrammar.h)
find_library(SHOHIN_XGRAMMAR_LIBRARY xgrammar REQUIRED)
target_link_libraries(xgrammar INTERFACE "${SHOHIN_XGRAMMAR_LIBRARY}")
