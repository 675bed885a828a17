#pragma once

#include "runtime/engine.h"

namespace shohin {

size_t common_prefix(std::span<const Token> a, std::span<const Token> b);

// Beginnings of sequences, kept in the engine's snapshot slots. Recurrent state cannot be rewound, so an entry serves
// only prompts that start with all of it.
class PrefixCache {
 public:
  enum class Kind : uint8_t {
    kBoundary,  // A point in one conversation, of little use once that has moved on.
    kShared,    // Where different prompts were seen to part.
    kReply,     // A prompt with its reply, which the next prompt may or may not repeat exactly.
  };

  struct Match {
    size_t length = 0;  // Of the longest entry that leaves a token to run,
    size_t slot = 0;    // and where it is.
    size_t shared = 0;  // The most tokens that any entry has in common with the prompt.
  };

  explicit PrefixCache(Engine& engine);

  bool enabled() const { return engine_.plan().cache_config.snapshots > 0; }
  size_t size() const { return entries_.size(); }

  Match find(std::span<const Token> prompt) const;
  // Entries at the prompt's boundaries are still wanted. The others of its conversation are the first to go.
  void note_use(std::span<const Token> prompt, std::span<const size_t> boundaries);
  // The slot holds these tokens. A prompt that shares the first `origin` of them belongs to the same conversation.
  void store(size_t slot, std::span<const Token> tokens, Kind kind, size_t origin);
  // Drops the least wanted entry, if there is any.
  bool evict();
  // Drops the entries that these tokens start with.
  void forget(std::span<const Token> tokens);

 private:
  struct Entry {
    std::vector<Token> tokens;
    size_t slot = 0;
    Kind kind = Kind::kBoundary;
    size_t origin = 0;
    uint64_t last_use = 0;  // 0 once it is superseded.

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
