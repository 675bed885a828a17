# Missing field initializers are allowed, because Vulkan's structs and ours are filled with designated initializers
# that leave the other fields at zero on purpose.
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

# Lowers the optimisation level of a target that is not on the hot path. Optimising the templates of the JSON and HTTP
# libraries fully would add minutes to the build.
function(shohin_cold target)
  target_compile_options(${target} PRIVATE $<IF:$<CONFIG:Release>,-O1,-O0>)
endfunction()
