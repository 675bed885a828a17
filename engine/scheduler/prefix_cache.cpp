#include "scheduler/prefix_cache.h"

#include <algorithm>
#include <numeric>

namespace shohin {

size_t common_prefix(std::span<const Token> a, std::span<const Token> b) {
  return static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
}

PrefixCache::PrefixCache(Engine& engine) : engine_(engine), free_slots_(engine.plan().cache_config.snapshots) {
  std::iota(free_slots_.rbegin(), free_slots_.rend(), engine.plan().cache_config.slots);
}

PrefixCache::Match PrefixCache::find(std::span<const Token> prompt) const {
  Match match;
  for (const Entry& entry : entries_) {
    const size_t common = common_prefix(entry.tokens, prompt.first(prompt.size() - 1));
    match.shared = std::max(match.shared, common);
    if (common == entry.tokens.size() && common > match.length) match = {common, entry.slot, match.shared};
  }
  return match;
}

void PrefixCache::note_use(std::span<const Token> prompt, std::span<const size_t> boundaries) {
  for (Entry& entry : entries_) {
    const size_t common = common_prefix(entry.tokens, prompt);
    const bool lasting = entry.kind == Kind::kShared || std::ranges::count(boundaries, common) > 0;
    if (common == entry.tokens.size() && lasting) {
      entry.last_use = ++clock_;
    } else if (common >= entry.origin && entry.kind != Kind::kShared) {
      entry.last_use = 0;
    }
  }
}

// The shortest prefix is marked last, so that a system prompt's entry is evicted after the entries that extend it.
void PrefixCache::refresh_prefixes_of(std::span<const Token> tokens) {
  for (Entry& entry : entries_) {
    if ((entry.last_use != 0 || entry.tokens.size() == tokens.size()) && entry.begins(tokens))
      entry.last_use = ++clock_;
  }
}

void PrefixCache::store(size_t slot, std::span<const Token> tokens, Kind kind, size_t origin) {
  if (!enabled() || tokens.empty()) return;
  refresh_prefixes_of(tokens);
  if (std::ranges::any_of(entries_, [&](const Entry& entry) { return std::ranges::equal(entry.tokens, tokens); }))
    return;
  if (free_slots_.empty()) {
    const auto victim = eviction_candidate();
    if (kind == Kind::kReply && victim->last_use != 0 && victim->begins(tokens)) return;
    drop(victim);
  }
  engine_.fork(slot, free_slots_.back());
  const auto shorter = std::ranges::find_if(entries_, [&](const Entry& e) { return e.tokens.size() < tokens.size(); });
  entries_.insert(shorter, {{tokens.begin(), tokens.end()}, free_slots_.back(), kind, origin});
  free_slots_.pop_back();
  refresh_prefixes_of(tokens);
}

std::vector<PrefixCache::Entry>::iterator PrefixCache::eviction_candidate() {
  return std::ranges::min_element(entries_, {}, &Entry::last_use);
}

void PrefixCache::drop(std::vector<Entry>::iterator entry) {
  engine_.reset(entry->slot);
  free_slots_.push_back(entry->slot);
  entries_.erase(entry);
}

bool PrefixCache::evict() {
  if (entries_.empty()) return false;
  drop(eviction_candidate());
  return true;
}

void PrefixCache::forget(std::span<const Token> tokens) {
  for (size_t i = entries_.size(); i-- > 0;) {
    if (entries_[i].begins(tokens)) drop(entries_.begin() + static_cast<ptrdiff_t>(i));
  }
}

}  // namespace shohin
