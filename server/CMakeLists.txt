shohin_library(server
  SOURCES access.cpp api_error.cpp chat_completions.cpp choices_writer.cpp descriptions.cpp exchange.cpp fields.cpp
          http.cpp log.cpp metrics.cpp order.cpp responses.cpp responses_input.cpp routes.cpp rule_fields.cpp server.cpp
          settings.cpp text_completions.cpp
  USES shohin_conversation)
target_include_directories(shohin_server PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(shohin_server PRIVATE httplib OpenSSL::SSL spdlog::spdlog)
set_source_files_properties(http.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
shohin_cold(shohin_server)

set(web "${CMAKE_CURRENT_SOURCE_DIR}/web")
shohin_embed(shohin_server web_file "${web}/chat.css" "${web}/chat.js" "${web}/index.html")
