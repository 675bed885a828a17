#pragma once

#include "runtime/engine.h"

namespace shohin {

size_t common_prefix(std::span<const Token> a, std::span<const Token> b);

// Keeps prefixes of earlier sequences in the engine's snapshot slots. A recurrent state cannot be rewound, so an entry
// is useful only to prompts that start with the whole of it.
class PrefixCache {
 public:
  enum class Kind : uint8_t {
    kBoundary,  // A message boundary in one conversation. It is of little use once the conversation has moved on.
    kShared,    // A point at which different prompts were seen to diverge.
    kReply,     // A prompt with its reply, which the next prompt may or may not repeat exactly.
  };

  struct Match {
    size_t length = 0;  // The length of the longest matching entry that leaves at least one token of the prompt to run.
    size_t slot = 0;    // That entry's slot.
    size_t shared = 0;  // The longest prefix that any entry has in common with the prompt.
  };

  explicit PrefixCache(Engine& engine);

  bool enabled() const { return engine_.plan().cache_config.snapshots > 0; }
  size_t size() const { return entries_.size(); }

  Match find(std::span<const Token> prompt) const;
  // Marks the entries at the prompt's boundaries as used, and its conversation's other entries as the first to evict.
  void note_use(std::span<const Token> prompt, std::span<const size_t> boundaries);
  // Caches the sequence in `slot`, which must consist of `tokens`. A later prompt counts as part of the same
  // conversation if it shares the first `origin` tokens.
  void store(size_t slot, std::span<const Token> tokens, Kind kind, size_t origin);
  // Evicts the least recently used entry. Returns false if the cache is empty.
  bool evict();
  // Evicts every entry that is a prefix of these tokens.
  void forget(std::span<const Token> tokens);

 private:
  struct Entry {
    std::vector<Token> tokens;
    size_t slot = 0;
    Kind kind = Kind::kBoundary;
    size_t origin = 0;
    uint64_t last_use = 0;  // 0 marks an entry that its conversation has moved past.

    bool begins(std::span<const Token> other) const { return common_prefix(tokens, other) == tokens.size(); }
  };

  std::vector<Entry>::iterator eviction_candidate();
  void drop(std::vector<Entry>::iterator entry);
  void refresh_prefixes_of(std::span<const Token> tokens);

  Engine& engine_;
  std::vector<Entry> entries_;  // Longest first.
  std::vector<size_t> free_slots_;
  uint64_t clock_ = 0;
};

}  // namespace shohin
