shohin_library(server
  SOURCES access.cpp connection_threads.cpp http.cpp log.cpp metrics.cpp request_handler.cpp routes.cpp server.cpp
          protocol/api_error.cpp
          protocol/chat_completions.cpp protocol/choices_writer.cpp protocol/descriptions.cpp protocol/fields.cpp
          protocol/parsed_request.cpp protocol/responses.cpp protocol/responses_input.cpp protocol/rule_fields.cpp
          protocol/settings.cpp protocol/text_completions.cpp
  USES shohin_conversation)
target_include_directories(shohin_server PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(shohin_server PRIVATE httplib OpenSSL::SSL spdlog::spdlog)
set_source_files_properties(http.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
shohin_cold(shohin_server)

set(web "${CMAKE_CURRENT_SOURCE_DIR}/web")
shohin_embed(shohin_server web_file "${web}/chat.css" "${web}/chat.js" "${web}/index.html")
