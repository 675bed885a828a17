find_package(Threads REQUIRED)

# shohin_headers(NAME HEADER) makes the target NAME for the folder that holds HEADER.
function(shohin_headers name header)
  find_path(SHOHIN_${name}_DIR "${header}" REQUIRED)
  add_library(${name} INTERFACE)
  target_include_directories(${name} SYSTEM INTERFACE "${SHOHIN_${name}_DIR}")
endfunction()

if(SHOHIN_ENGINE_ONLY)
  # The build machine's fmt serves any target as headers. They are searched last, behind the target's own C library.
  find_path(SHOHIN_FMT_DIR fmt/core.h PATHS /usr/include REQUIRED)
  add_library(fmt::fmt INTERFACE IMPORTED)
  target_compile_options(fmt::fmt INTERFACE "-idirafter${SHOHIN_FMT_DIR}")
  target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
  return()
endif()

find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 2.7 REQUIRED)
find_package(SQLite3 3.37 REQUIRED)
find_package(OpenSSL 1.1 REQUIRED COMPONENTS Crypto)
find_package(CURL 7.68 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.34)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
shohin_headers(vulkan_headers vulkan/vulkan_core.h)
shohin_headers(volk_headers volk.h)
