shohin_library(results SOURCES run.cpp statistics.cpp table.cpp USES fmt::fmt)
target_include_directories(shohin_results PUBLIC "${PROJECT_SOURCE_DIR}")
if(NOT SHOHIN_ENGINE_ONLY)
  target_sources(shohin_results PRIVATE
    compare/comparison.cpp compare/figure.cpp compare/hardware.cpp csv.cpp evidence.cpp exports.cpp html/chart.cpp
    html/charts.cpp html/page.cpp import/cell_values.cpp import/claims.cpp import/import.cpp import/llama_bench.cpp
    import/records.cpp intervals.cpp report.cpp run_json.cpp store/database.cpp store/schema.cpp store/store.cpp
    words.cpp)
  target_link_libraries(shohin_results PUBLIC nlohmann_json::nlohmann_json PRIVATE SQLite::SQLite3)
endif()
shohin_cold(shohin_results)
