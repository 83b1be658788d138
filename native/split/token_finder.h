// Finding the spellings of special and added tokens: leftmost first, then longest.
#pragma once

#include <algorithm>
#include <array>

#include "encode/trie.h"
#include "support/window.h"

namespace tokenmill {

class TokenFinder {
 public:
  explicit TokenFinder(const Spans& spellings) : trie_(spellings) {
    for (size_t i = 0; i < spellings.size(); ++i) {
      Text spelling = spellings[i];
      if (spelling.empty()) continue;
      is_first_[spelling[0]] = true;
      add_distinct(firsts_, spelling[0]);
      if (spelling.size() > 1) add_distinct(seconds_, spelling[1]);
      any_second_ |= spelling.size() == 1 || seconds_.size() > kMaxCompared;
    }
  }

  // Returns a (text, offset in the buffer, spelling) triple for each match.
  std::vector<int64_t> find(const Spans& texts) const {
    std::vector<int64_t> finds;
    for (size_t i = 0; !firsts_.empty() && i < texts.size(); ++i) {
      const uint8_t *p = texts[i].data(), *end = p + texts[i].size();
      while (p != end && (p = next_candidate(p, end)) != end) {
        auto [length, spelling] = trie_.longest_prefix({p, end});
        if (length) finds.insert(finds.end(), {int64_t(i), p - texts.buffer.data(), spelling});
        p += std::max<size_t>(length, 1);
      }
    }
    return finds;
  }

 private:
  static constexpr size_t kMaxCompared = 12;

  static void add_distinct(std::vector<uint8_t>& bytes, uint8_t byte) {
    if (std::ranges::find(bytes, byte) == bytes.end()) bytes.push_back(byte);
  }

  const uint8_t* next_candidate(const uint8_t* p, const uint8_t* end) const {
#ifdef TOKENMILL_VECTOR
    if (vectors_ && firsts_.size() <= kMaxCompared) p = skip_windows(p, end);
#endif
    if (firsts_.size() > 1) return std::find_if(p, end, [&](uint8_t b) { return is_first_[b]; });
    const void* found = std::memchr(p, firsts_[0], end - p);
    return found ? static_cast<const uint8_t*>(found) : end;
  }

#ifdef TOKENMILL_VECTOR
  // The second byte counts too, since tokens may begin with something as common as a space.
  TOKENMILL_VECTOR const uint8_t* skip_windows(const uint8_t* p, const uint8_t* end) const {
    for (; size_t(end - p) > kWindow; p += kWindow) {
      Window window(p);
      uint64_t starts = 0, goes_on = 0;
      for (uint8_t byte : firsts_) starts |= window.equal(byte);
      if (!any_second_) {
        Window next(p + 1);
        for (uint8_t byte : seconds_) goes_on |= next.equal(byte);
        starts &= goes_on;
      }
      if (starts) return p + std::countr_zero(starts);
    }
    return p;
  }
#endif

  Trie trie_;
  std::array<bool, 256> is_first_{};
  std::vector<uint8_t> firsts_, seconds_;  // the distinct first and second bytes
  bool any_second_ = false, vectors_ = use_vectors();
};

}  // namespace tokenmill
