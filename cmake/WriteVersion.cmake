# Every build runs this script with SOURCE, OUTPUT and VERSION set. OUTPUT is rewritten only when the commit has changed.
if(EXISTS "${SOURCE}/.git")
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=* WORKING_DIRECTORY "${SOURCE}"
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
# In a source archive, git archive has replaced this placeholder with the commit's hash.
string(SUBSTRING "$Format:%H$" 0 12 archived)
if(NOT commit AND archived MATCHES "^[0-9a-f]+$")
  set(commit "${archived}")
elseif(NOT commit)
  set(commit unknown)
endif()
configure_file("${SOURCE}/cmake/version.cpp.in" "${OUTPUT}" @ONLY)
