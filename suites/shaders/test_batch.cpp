#include "suites/shaders/test_batch.h"

namespace shohin::shader_test {

TestBatch::TestBatch(const std::vector<TestSequence>& sequences) : page_tables(sequences.size()) {
  cache_config.slots = sequences.size() + 1;
  cache_config.pages = 1;
  for (size_t i = 0; i < sequences.size(); ++i) {
    const auto [first_position, num_tokens] = sequences[i];
    page_tables[i].resize(ceil_div(first_position + num_tokens, kPageTokens));
    for (auto page = page_tables[i].rbegin(); page != page_tables[i].rend(); ++page)
      *page = static_cast<uint32_t>(cache_config.pages++);
    batch.segments.push_back({sequences.size() - i, batch.num_tokens, num_tokens, first_position, page_tables[i]});
    batch.num_tokens += num_tokens;
  }
  cache_config.max_batch_tokens = batch.num_tokens;
}

vulkan::BatchBuffers TestBatch::upload(Rig& rig, const Config& config, vulkan::QueryTile tile,
                                       vulkan::KvPages& kv_pages) {
  std::vector<uint8_t> bytes;
  const vulkan::BatchBuffers host = vulkan::lay_out_batch(config, cache_config, [&bytes](size_t size) {
    bytes.resize(size);
    return Region{.size = size, .host = bytes.data()};
  });
  vulkan::write_batch(config, batch, {}, tile, kv_pages, host);
  attention_splits = load_unaligned<vulkan::BatchBuffers::Header>(host.header.host).attention_grid[1];
  return vulkan::lay_out_batch(config, cache_config, [&](size_t) { return rig.input(bytes); });
}

}  // namespace shohin::shader_test
