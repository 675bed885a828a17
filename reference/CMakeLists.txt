shohin_library(reference
  SOURCES attention.cpp sublayer.cpp deltanet.cpp hyperparameters.cpp linear.cpp model.cpp sequence.cpp weights.cpp
  USES shohin_gguf)
target_include_directories(shohin_reference PUBLIC "${PROJECT_SOURCE_DIR}")
# Fused multiply-adds would make its results differ between processors.
target_compile_options(shohin_reference PRIVATE -ffp-contract=off)
# GCC's loop vectorizer adds shuffles to the matmul's inner loop that make it much slower.
target_compile_options(shohin_reference PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-vectorize>)
