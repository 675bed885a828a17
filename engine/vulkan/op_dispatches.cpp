#include "vulkan/op_dispatches.h"

#include <algorithm>

namespace shohin::vulkan {

Dispatch prepare_dispatch(const PrepareOp& prepare, const PrepareArguments& arguments) {
  // A workgroup must hold whole blocks of the rotation.
  const size_t columns = std::max<size_t>(1024, prepare.hadamard);
  const Kernel kernel{"prepare",
                      {{glsl::THREADS_ID, columns > 1024 ? 512U : 256U},
                       {glsl::FORMS_ID, prepare.forms},
                       {glsl::SOURCE_ID, static_cast<size_t>(prepare.source)},
                       {glsl::STAGED_ID, columns},
                       {glsl::HADAMARD_ID, prepare.hadamard},
                       {glsl::GATHERS_ID, prepare.gathers}}};
  return {.kernel = kernel,
          .arguments = packed(arguments),
          .grid = {ceil_div(arguments.width, columns), prepare.rows, 1},
          .next = Dispatch::Next::kRunsBeside,
          .name = fmt::format("{} {}", prepare.hadamard > 0 ? "rotate" : "prepare", arguments.width)};
}

std::vector<Dispatch> matmul_dispatches(const MatmulOp& matmul, const TileConfig& config, size_t forms,
                                        const DeviceFeatures& features, MatmulArguments arguments) {
  const Matrix& matrix = matmul.matrix;
  const FusedLinear& fused = matrix.fused();
  std::vector<Dispatch> dispatches;
  for (const Matrix::Piece& piece : matrix.pieces()) {
    const size_t rows = std::min(piece.tiles * matrix.tile_rows(), fused.rows - piece.first_tile * matrix.tile_rows());
    arguments.weights = piece.weights.address;
    arguments.scales = piece.scales.address;
    arguments.rows = static_cast<uint32_t>(rows);
    arguments.first_output = static_cast<uint32_t>(fused.first_output + piece.first_tile * matrix.tile_outputs());
    arguments.output_stride = static_cast<uint32_t>(matmul.output_stride);
    dispatches.push_back({.kernel = matmul_kernel(matmul, config, forms, features),
                          .arguments = packed(arguments),
                          .grid = {matmul.num_tokens / config.tokens, ceil_div(rows, config.tile), 1},
                          .next = Dispatch::Next::kRunsBeside,
                          .variant = config.name(),
                          .work = {.bytes = piece.weights.size + piece.scales.size, .weights = rows * fused.columns}});
  }
  return dispatches;
}

std::vector<Dispatch> top_k_dispatches(const TopKArguments& arguments, size_t rows) {
  const Kernel summarize{"summarize", {{glsl::THREADS_ID, 64}, {glsl::RUN_ID, kLogitRun}}};
  const Kernel top_k{"top_k",
                     {{glsl::THREADS_ID, 512},
                      {glsl::RUN_ID, kLogitRun},
                      {glsl::WANTED_ID, TopKRecord::kWanted},
                      {glsl::CAPACITY_ID, TopKRecord::kCapacity}}};
  return {{.kernel = summarize,
           .arguments = packed(SummaryArguments{arguments.logits, arguments.summaries, arguments.vocab_size}),
           .grid = {ceil_div(arguments.vocab_size, kLogitRun), rows, 1},
           .name = profile_name(summarize.shader)},
          {.kernel = top_k, .arguments = packed(arguments), .grid = {rows, 1, 1}, .name = profile_name(top_k.shader)}};
}

Dispatch copy_parts_dispatch(const CopyArguments& arguments, size_t parts, size_t max_part_bytes) {
  constexpr size_t kThreads = 256;
  constexpr size_t kBytesPerThread = 16;
  constexpr size_t kMaxWorkgroups = 256;
  return {.kernel = {"copy_parts", {{glsl::THREADS_ID, kThreads}}},
          .arguments = packed(arguments),
          .grid = {std::min(ceil_div(max_part_bytes, kThreads * kBytesPerThread), kMaxWorkgroups), parts, 1},
          .next = Dispatch::Next::kReadsGrids,
          .name = "copy_parts"};
}

Dispatch read_memory_dispatch(const Region& memory, VkDeviceAddress sink, size_t in_flight) {
  return {.kernel = {"read_memory", {{glsl::THREADS_ID, kReadMemoryThreads}, {glsl::IN_FLIGHT_ID, in_flight}}},
          .arguments = packed(std::array{memory.address, sink}),
          .grid = {memory.size / (kReadMemoryThreads * in_flight * 16), 1, 1}};
}

}  // namespace shohin::vulkan
