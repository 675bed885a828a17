#pragma once

#include <optional>
#include <vector>

#include "model/fold.h"
#include "shaders/constants.h"
#include "vulkan/buffer.h"

namespace shohin::vulkan {

// What a matmul does with its sums. shaders/matmul.glsl describes each.
enum class Epilogue : uint8_t {
  kStore = glsl::EPILOGUE_STORE,
  kSwiglu = glsl::EPILOGUE_SWIGLU,
  kAdd = glsl::EPILOGUE_ADD
};

// A weight matrix in the GPU's layout. It is made of tiles, each the fewest rows that a workgroup can take.
// shaders/low_bit.glsl describes the layout of low-bit rows. Conventional rows stay as they are in the file.
class Matrix {
 public:
  // Consecutive tiles that lie in one allocation and run as one dispatch.
  struct Piece {
    size_t first_tile = 0;
    size_t tiles = 0;
    Region weights;
    Region scales;
  };

  Matrix(const FusedLinear& fused, Epilogue epilogue);
  // Takes the epilogue that the matrix needs in this sublayer.
  Matrix(const Sublayer& sublayer, const FusedLinear& fused);

  // Repacks and uploads the weights. `after_reading` is called after each part, so that the file's pages can be freed.
  void load(Arena& arena, const Transfer& transfer, ThreadPool& pool, const std::function<void()>& after_reading);

  const FusedLinear& fused() const { return *fused_; }
  const std::optional<LowBitFormat>& format() const { return format_; }
  Epilogue epilogue() const { return epilogue_; }
  size_t tile_rows() const { return tile_rows_; }
  size_t tile_outputs() const { return epilogue_ == Epilogue::kSwiglu ? tile_rows_ / 2 : tile_rows_; }
  const std::vector<Piece>& pieces() const { return pieces_; }
  size_t bytes() const;

 private:
  size_t source_row(size_t tile, size_t row) const;
  void pack_tile(size_t tile, uint8_t* weights, uint8_t* scales) const;
  size_t allocated_weight_bytes(const Piece& piece) const;

  const FusedLinear* fused_;
  std::optional<LowBitFormat> format_;
  Epilogue epilogue_;
  size_t tile_rows_ = 0;
  size_t tile_weight_bytes_ = 0;
  size_t tile_scale_bytes_ = 0;
  std::vector<Piece> pieces_;
};

}  // namespace shohin::vulkan
