#include "vulkan/tile_config.h"

#include <algorithm>
#include <set>

#include "vulkan/arguments.h"

namespace shohin::vulkan {
namespace {

using Method = TileConfig::Method;

size_t outputs_of(const MatmulOp& matmul, const TileConfig& config) {
  return matmul.matrix.epilogue() == Epilogue::kSwiglu ? config.tile / 2 : config.tile;
}

size_t expansion_bytes(const TileConfig& config, const DeviceFeatures& features) {
  return features.weights_in_registers() ? 16 : config.threads / features.subgroup * features.matrix_side * 32;
}

bool lanes_fit(const MatmulOp& matmul, const TileConfig& config, const DeviceFeatures& features) {
  const Matrix& matrix = matmul.matrix;
  const bool square = config.method == Method::kCoopmatGemv;
  const bool cooperative = square || config.method == Method::kNarrowGemv;
  const size_t results = config.tokens * outputs_of(matmul, config);
  const bool may_write_operand = matrix.epilogue() == Epilogue::kSwiglu ||
                                 (matrix.epilogue() == Epilogue::kAdd && matmul.num_tokens < kLargeBatch);
  const size_t padded_tokens = square ? std::max(config.tokens, features.matrix_side) : config.tokens;
  const size_t squares = matrix.epilogue() == Epilogue::kAdd && may_write_operand ? results : 32 * config.tokens;
  const size_t floats =
      padded_tokens * (config.lanes * config.tile + 4) + (squares + (may_write_operand ? results : 32)) / 32 * 33;
  const bool whole_tiles = std::ranges::all_of(
      matrix.pieces(), [&](const Matrix::Piece& piece) { return piece.tiles * matrix.tile_rows() % config.tile == 0; });
  const size_t own_bytes = square ? expansion_bytes(config, features)
                           : config.method == Method::kLut
                               ? config.tokens * config.threads * glsl::TABLE_STRIDE * sizeof(float)
                               : 0;
  const size_t row_shares = config.threads / config.lanes / (cooperative ? features.subgroup : 1);
  return (whole_tiles || matrix.epilogue() == Epilogue::kStore) && config.tile % matrix.tile_rows() == 0 &&
         row_shares > 0 && config.tile % (row_shares * (cooperative ? features.matrix_side : 1)) == 0 &&
         results <= 32 * config.threads && config.threads <= 512 && 4 * floats + own_bytes <= features.shared_bytes;
}

// Whether gemm_coopmat can run this config. It stores whole cooperative matrices, whose addresses must be aligned.
bool tiles_fit(const MatmulOp& matmul, const TileConfig& config, const DeviceFeatures& features) {
  const FusedLinear& fused = matmul.matrix.fused();
  const size_t side = features.matrix_side;
  const size_t subgroup_rows = config.tile / (config.threads / features.subgroup / config.lanes);
  const size_t bytes = config.tokens * (4 * (config.step + 8) + 4) + expansion_bytes(config, features);
  return config.tokens <= matmul.num_tokens && fused.rows % side == 0 && fused.columns % 128 == 0 &&
         fused.first_output % 4 == 0 && matmul.output_stride % 4 == 0 && bytes <= features.shared_bytes &&
         (matmul.matrix.epilogue() != Epilogue::kSwiglu || subgroup_rows % (2 * side) == 0);
}

TileConfig by_threads(size_t threads, size_t tile, size_t thread_rows, size_t tokens, size_t in_flight = 1) {
  return {Method::kThreads, threads, tile, tokens, threads * thread_rows / tile, in_flight};
}

TileConfig by_tables(size_t tile, size_t lanes, size_t in_flight, size_t tokens = 1) {
  return {Method::kLut, 32 * lanes, tile, tokens, lanes, in_flight};
}

// Here and below, `min_tile` is the fewest rows that a workgroup can take of this matrix.
std::vector<TileConfig> single_token_configs(const MatmulOp& matmul, size_t min_tile) {
  if (matmul.family == Family::kPortable) {
    return {by_tables(min_tile, 8, 2), by_tables(64, 8, 2), by_tables(64, 4, 2), by_tables(min_tile, 10, 5),
            by_threads(256, min_tile, 4, 1)};
  }
  if (matmul.matrix.epilogue() == Epilogue::kAdd) {
    return {by_threads(512, min_tile, 2, 1), by_threads(512, min_tile, 2, 1, 3), by_threads(512, min_tile, 4, 1),
            by_threads(256, min_tile, 2, 1)};
  }
  return {by_threads(128, min_tile, min_tile / 16, 1), by_threads(128, min_tile, min_tile / 16, 1, 2),
          by_threads(128, min_tile, 2, 1, 5), by_threads(256, min_tile, 2, 1, 5), by_threads(512, 64, 2, 1)};
}

std::vector<TileConfig> conventional_configs(const MatmulOp& matmul, bool exact) {
  const size_t min_tile = matmul.matrix.tile_rows();
  const size_t thread_rows = std::max<size_t>(1, min_tile / 16);
  const TileConfig plain = by_threads(256, min_tile, thread_rows, std::min<size_t>(matmul.num_tokens, 4));
  if (exact || matmul.num_tokens > 8) return {plain};
  // The second suits a matrix with few rows, which is bound by the latency of its loads. The third dequantizes each
  // weight once for the whole batch.
  return {plain, by_threads(512, min_tile, thread_rows, 1, 5),
          by_threads(128, std::max<size_t>(min_tile, 16), 4, matmul.num_tokens, 2)};
}

std::vector<TileConfig> thread_configs(const MatmulOp& matmul, bool exact) {
  const size_t min_tile = matmul.matrix.tile_rows();
  const size_t few = std::min<size_t>(matmul.num_tokens, 4);
  const size_t more = std::min<size_t>(matmul.num_tokens, 8);
  if (!matmul.matrix.format()) return conventional_configs(matmul, exact);
  if (exact) return {by_threads(256, min_tile, 2, few)};
  if (matmul.num_tokens == 1) return single_token_configs(matmul, min_tile);
  const bool small = matmul.num_tokens < kLargeBatch;
  std::vector<TileConfig> configs =
      small ? std::vector{by_threads(256, min_tile, 2, more), by_threads(128, min_tile, 2, more),
                          by_threads(128, min_tile, 4, more)}
            : std::vector{by_threads(64, 64, 4, more), by_threads(128, 64, 4, more), by_threads(128, 128, 4, more)};
  configs.push_back(by_threads(256, min_tile, 2, few));
  if (matmul.family != Family::kPortable) return configs;
  // A larger tile uses each table for more rows, but a small batch then has too few workgroups.
  if (small) configs.push_back(by_tables(64, 8, 2));
  configs.push_back(by_tables(small ? 128 : 256, 4, 1, 2));
  return configs;
}

std::vector<TileConfig> coopmat_configs(const MatmulOp& matmul, const DeviceFeatures& features) {
  const size_t side = features.matrix_side;
  const size_t min_tile = matmul.matrix.tile_rows();
  // Each subgroup accumulates `down` by `across` cooperative matrices.
  const auto tiles = [&](size_t down, size_t across, size_t row_shares, size_t lanes, size_t step = 64) {
    return TileConfig{Method::kCoopmatGemm,
                      row_shares * lanes * features.subgroup,
                      down * row_shares * side,
                      across * lanes * side,
                      lanes,
                      step};
  };
  const auto lanes = [&](size_t tile, size_t tokens, size_t row_shares, size_t count) {
    return TileConfig{Method::kCoopmatGemv, row_shares * count * features.subgroup, tile,
                      std::min(tokens, matmul.num_tokens), count};
  };
  const TileConfig plain = lanes(min_tile, 16, 1, 4);
  const TileConfig wide = lanes(min_tile, 32, min_tile / 32, 256 / min_tile);
  if (matmul.num_tokens < kLargeBatch)
    return {plain, wide, lanes(64, 16, 1, 8), lanes(64, 16, 2, 8), lanes(64, 16, 1, 4), lanes(64, 32, 1, 4)};
  if (matmul.num_tokens <= 2 * kLargeBatch)
    return {tiles(2, 4, 4, 1), tiles(4, 4, 4, 1), tiles(1, 4, 4, 1), tiles(2, 8, 4, 1, 32), wide, plain};
  return {tiles(2, 4, 4, 1),
          tiles(4, 4, 4, 1),
          tiles(2, 8, 8, 1),
          tiles(3, 4, 4, 1),
          tiles(2, 8, 4, 1, 32),
          tiles(2, 4, 5, 2),
          plain};
}

std::vector<TileConfig> narrow_configs(const MatmulOp& matmul, const DeviceFeatures& features) {
  const auto narrow = [&](size_t tile, size_t tokens, size_t row_shares, size_t lanes, size_t in_flight) {
    return TileConfig{Method::kNarrowGemv,
                      row_shares * lanes * features.subgroup,
                      std::max(tile, matmul.matrix.tile_rows()),
                      std::min(tokens, matmul.num_tokens),
                      lanes,
                      in_flight};
  };
  if (matmul.matrix.epilogue() == Epilogue::kAdd)
    return {narrow(32, 16, 1, 8, 1), narrow(32, 8, 1, 16, 1), narrow(64, 16, 1, 8, 1), narrow(32, 16, 1, 8, 3)};
  return {narrow(64, 16, 1, 4, 1), narrow(64, 32, 1, 2, 3), narrow(64, 8, 1, 8, 10), narrow(128, 16, 2, 4, 1)};
}

}  // namespace

Family family_of(Tier tier) {
  return tier == Tier::kMatrix ? Family::kMatrix : tier == Tier::kDot ? Family::kDot : Family::kPortable;
}

std::string_view name_of(Family family) {
  constexpr std::array<std::string_view, 4> kNames = {"portable", "dot", "matrix", "narrow"};
  return kNames.at(static_cast<size_t>(family));
}

size_t form_of(Family family, gguf::Type type) {
  const std::optional<LowBitFormat> format = low_bit_format(type);
  if (!format || family == Family::kPortable) return kValuesForm;
  if (family == Family::kNarrow) return format->bits == 1 ? kFragments1BitForm : kFragments2BitForm;
  return family == Family::kDot ? kCodesForm : kFp16Form;
}

std::string TileConfig::name() const {
  constexpr std::array<std::string_view, 5> kMethods = {"threads", "tables", "lanes", "tiles", "narrow"};
  return fmt::format("{} {}x{} t{} l{} s{}", kMethods.at(static_cast<size_t>(method)), tile, tokens, threads, lanes,
                     step);
}

std::vector<TileConfig> tile_configs_for(const MatmulOp& matmul, const DeviceFeatures& features) {
  const Family family = matmul.matrix.format() ? matmul.family : Family::kPortable;
  std::vector<TileConfig> configs = family == Family::kNarrow   ? narrow_configs(matmul, features)
                                    : family == Family::kMatrix ? coopmat_configs(matmul, features)
                                                                : thread_configs(matmul, features.exact);
  std::set<std::string> seen;
  std::erase_if(configs, [&](const TileConfig& config) {
    return !seen.insert(config.name()).second ||
           !(config.method == Method::kCoopmatGemm ? tiles_fit : lanes_fit)(matmul, config, features);
  });
  return configs;
}

Kernel matmul_kernel(const MatmulOp& matmul, const TileConfig& config, size_t forms, const DeviceFeatures& features) {
  const Matrix& matrix = matmul.matrix;
  const Constants common = {{glsl::THREADS_ID, config.threads},
                            {glsl::FORMS_ID, forms},
                            {glsl::EPILOGUE_ID, static_cast<size_t>(matrix.epilogue())},
                            {glsl::TILE_ID, config.tile},
                            {glsl::TOKENS_ID, config.tokens},
                            {glsl::LANES_ID, config.lanes},
                            {glsl::COLUMNS_ID, matrix.fused().columns}};
  const std::optional<LowBitFormat>& format = matrix.format();
  if (!format) {
    const gguf::TypeInfo& type = gguf::info(matrix.fused().type);
    return Kernel{"matmul_dequantize", common}.with({{glsl::TYPE_ID, type.id},
                                                     {glsl::BLOCK_WEIGHTS_ID, type.block_weights},
                                                     {glsl::BLOCK_BYTES_ID, type.block_bytes},
                                                     {glsl::IN_FLIGHT_ID, config.step}});
  }
  const auto low_bit = [&](std::string_view shader) {
    return Kernel{shader, common}.with({{glsl::BITS_ID, format->bits}, {glsl::GROUP_ID, format->group}});
  };
  if (config.method == Method::kCoopmatGemm)
    return features.cooperative(low_bit("gemm_coopmat").with({{glsl::STEP_ID, config.step}}));
  if (config.method == Method::kCoopmatGemv) return features.cooperative(low_bit("gemv_coopmat"));
  if (config.method == Method::kNarrowGemv)
    return features.cooperative(low_bit("gemv_narrow").with({{glsl::IN_FLIGHT_ID, config.step}}));
  const std::string_view shader = config.method == Method::kLut   ? "gemv_lut"
                                  : matmul.family == Family::kDot ? "matmul_int8"
                                                                  : "matmul_f32";
  return low_bit(shader).with({{glsl::IN_FLIGHT_ID, config.step}});
}

}  // namespace shohin::vulkan
