# Vulkan's and our own structs are filled by designators that leave fields at zero on purpose.
function(shohin_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers
                                           $<$<BOOL:${SHOHIN_WERROR}>:-Werror>)
endfunction()

# shohin_library(NAME SOURCES file... [USES target...]) makes the static library shohin_NAME.
function(shohin_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;USES")
  add_library(shohin_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(shohin_${name} PUBLIC ${ARG_USES})
  shohin_warnings(shohin_${name})
endfunction()

# For code that is not hot, and whose libraries' templates take minutes to optimise fully.
function(shohin_cold target)
  target_compile_options(${target} PRIVATE $<IF:$<CONFIG:Release>,-O1,-O0>)
endfunction()
