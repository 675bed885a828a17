#include "vulkan/product_shape.h"

#include <algorithm>
#include <set>

#include "vulkan/workspace.h"

namespace shohin::vulkan {
namespace {

using Method = ProductShape::Method;

size_t outputs_of(const Product& product, const ProductShape& shape) {
  return product.matrix.epilogue() == Epilogue::kSwiglu ? shape.tile / 2 : shape.tile;
}

size_t expansion_bytes(const ProductShape& shape, const Abilities& abilities) {
  return abilities.weights_in_registers() ? 16 : shape.threads / abilities.subgroup * abilities.matrix_side * 32;
}

bool lanes_fit(const Product& product, const ProductShape& shape, const Abilities& abilities) {
  const Matrix& matrix = product.matrix;
  const bool cooperative = shape.method == Method::kMatrixLanes;
  const size_t results = shape.tokens * outputs_of(product, shape);
  const bool may_write_operand = matrix.epilogue() == Epilogue::kSwiglu ||
                                 (matrix.epilogue() == Epilogue::kAdd && product.batch_rows < kLargeBatch);
  const size_t padded_tokens = cooperative ? std::max(shape.tokens, abilities.matrix_side) : shape.tokens;
  const size_t squares = matrix.epilogue() == Epilogue::kAdd && may_write_operand ? results : 32 * shape.tokens;
  const size_t floats =
      padded_tokens * (shape.lanes * shape.tile + 4) + (squares + (may_write_operand ? results : 32)) / 32 * 33;
  const bool whole_tiles = std::ranges::all_of(
      matrix.pieces(), [&](const Matrix::Piece& piece) { return piece.tiles * matrix.tile_rows() % shape.tile == 0; });
  const size_t own_bytes = cooperative                       ? expansion_bytes(shape, abilities)
                           : shape.method == Method::kTables ? shape.threads * 17 * sizeof(float)
                                                             : 0;
  const size_t row_shares = shape.threads / shape.lanes / (cooperative ? abilities.subgroup : 1);
  return (whole_tiles || matrix.epilogue() == Epilogue::kStore) && shape.tile % matrix.tile_rows() == 0 &&
         row_shares > 0 && shape.tile % (row_shares * (cooperative ? abilities.matrix_side : 1)) == 0 &&
         results <= 32 * shape.threads && shape.threads <= 512 && 4 * floats + own_bytes <= abilities.shared_bytes;
}

// Results go to memory as whole matrices, which must be aligned.
bool tiles_fit(const Product& product, const ProductShape& shape, const Abilities& abilities) {
  const Stack& stack = product.matrix.stack();
  const size_t side = abilities.matrix_side;
  const size_t subgroup_rows = shape.tile / (shape.threads / abilities.subgroup / shape.lanes);
  const size_t bytes = shape.tokens * (4 * (shape.step + 8) + 4) + expansion_bytes(shape, abilities);
  return shape.tokens <= product.batch_rows && stack.rows % side == 0 && stack.columns % 128 == 0 &&
         stack.first_output % 4 == 0 && product.output_stride % 4 == 0 && bytes <= abilities.shared_bytes &&
         (product.matrix.epilogue() != Epilogue::kSwiglu || subgroup_rows % (2 * side) == 0);
}

ProductShape by_threads(size_t threads, size_t tile, size_t thread_rows, size_t tokens, size_t in_flight = 1) {
  return {Method::kThreads, threads, tile, tokens, threads * thread_rows / tile, in_flight};
}

// `least` is the smallest tile, here and below.
std::vector<ProductShape> single_token_shapes(const Product& product, size_t least) {
  if (product.family == Tier::kPortable) {
    const auto tables = [](size_t tile, size_t lanes, size_t in_flight) {
      return ProductShape{Method::kTables, 32 * lanes, tile, 1, lanes, in_flight};
    };
    return {tables(least, 8, 2), tables(64, 8, 2), tables(64, 4, 2), tables(least, 10, 5),
            by_threads(256, least, 4, 1)};
  }
  if (product.matrix.epilogue() == Epilogue::kAdd) {
    return {by_threads(512, least, 2, 1), by_threads(512, least, 2, 1, 3), by_threads(512, least, 4, 1),
            by_threads(256, least, 2, 1)};
  }
  return {by_threads(128, least, least / 16, 1), by_threads(128, least, least / 16, 1, 2),
          by_threads(128, least, 2, 1, 5), by_threads(256, least, 2, 1, 5), by_threads(512, 64, 2, 1)};
}

std::vector<ProductShape> thread_shapes(const Product& product, bool exact) {
  const size_t least = product.matrix.tile_rows();
  const size_t few = std::min<size_t>(product.batch_rows, 4);
  const size_t more = std::min<size_t>(product.batch_rows, 8);
  if (!product.matrix.format()) return {by_threads(256, least, std::max<size_t>(1, least / 16), few)};
  if (exact) return {by_threads(256, least, 2, few)};
  if (product.batch_rows == 1) return single_token_shapes(product, least);
  if (product.batch_rows < kLargeBatch) {
    return {by_threads(256, least, 2, more), by_threads(128, least, 2, more), by_threads(128, least, 4, more),
            by_threads(256, least, 2, few)};
  }
  return {by_threads(64, 64, 4, more), by_threads(128, 64, 4, more), by_threads(128, 128, 4, more),
          by_threads(256, least, 2, few)};
}

std::vector<ProductShape> matrix_shapes(const Product& product, const Abilities& abilities) {
  const size_t side = abilities.matrix_side;
  const size_t least = product.matrix.tile_rows();
  // Each subgroup has `down` by `across` matrices.
  const auto tiles = [&](size_t down, size_t across, size_t row_shares, size_t lanes, size_t step = 64) {
    return ProductShape{Method::kMatrixTiles,
                        row_shares * lanes * abilities.subgroup,
                        down * row_shares * side,
                        across * lanes * side,
                        lanes,
                        step};
  };
  const auto lanes = [&](size_t tile, size_t tokens, size_t row_shares, size_t count) {
    return ProductShape{Method::kMatrixLanes, row_shares * count * abilities.subgroup, tile,
                        std::min(tokens, product.batch_rows), count};
  };
  const ProductShape plain = lanes(least, 16, 1, 4);
  const ProductShape wide = lanes(least, 32, least / 32, 256 / least);
  if (product.batch_rows < kLargeBatch)
    return {plain, wide, lanes(64, 16, 1, 8), lanes(64, 16, 2, 8), lanes(64, 16, 1, 4), lanes(64, 32, 1, 4)};
  if (product.batch_rows <= 2 * kLargeBatch)
    return {tiles(2, 4, 4, 1), tiles(4, 4, 4, 1), tiles(1, 4, 4, 1), tiles(2, 8, 4, 1, 32), wide, plain};
  return {tiles(2, 4, 4, 1),
          tiles(4, 4, 4, 1),
          tiles(2, 8, 8, 1),
          tiles(3, 4, 4, 1),
          tiles(2, 8, 4, 1, 32),
          tiles(2, 4, 5, 2),
          plain};
}

}  // namespace

std::string ProductShape::name() const {
  constexpr std::array<std::string_view, 4> kMethods = {"threads", "tables", "lanes", "tiles"};
  return fmt::format("{} {}x{} t{} l{} s{}", kMethods.at(static_cast<size_t>(method)), tile, tokens, threads, lanes,
                     step);
}

std::vector<ProductShape> shapes_for(const Product& product, const Abilities& abilities) {
  const bool cooperative = product.family == Tier::kMatrix && product.matrix.format();
  std::vector<ProductShape> shapes =
      cooperative ? matrix_shapes(product, abilities) : thread_shapes(product, abilities.exact);
  std::set<std::string> seen;
  std::erase_if(shapes, [&](const ProductShape& shape) {
    return !seen.insert(shape.name()).second ||
           !(shape.method == Method::kMatrixTiles ? tiles_fit : lanes_fit)(product, shape, abilities);
  });
  return shapes;
}

Kernel product_kernel(const Product& product, const ProductShape& shape, size_t forms, const Abilities& abilities) {
  const Matrix& matrix = product.matrix;
  Kernel kernel{"product_conventional",
                {shape.threads, forms, static_cast<size_t>(matrix.epilogue()), shape.tile, shape.tokens, shape.lanes,
                 matrix.stack().columns}};
  const std::optional<LowBitFormat>& format = matrix.format();
  if (!format) {
    const gguf::TypeInfo& type = gguf::info(matrix.stack().type);
    kernel.constants.insert(kernel.constants.end(), {type.id, type.block_weights, type.block_bytes});
    return kernel;
  }
  kernel.constants.insert(kernel.constants.end(), {format->bits, format->group, shape.step});
  if (shape.method == Method::kThreads || shape.method == Method::kTables) {
    kernel.shader = shape.method == Method::kTables ? "product_tables"
                    : product.family == Tier::kDot  ? "product_dot"
                                                    : "product_portable";
    return kernel;
  }
  kernel.shader = shape.method == Method::kMatrixTiles ? "product_matrix_tiles" : "product_matrix_lanes";
  return abilities.cooperative(kernel);
}

}  // namespace shohin::vulkan
