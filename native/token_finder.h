// Finding the spellings of special and added tokens: leftmost first, then longest.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "common.h"

namespace tokenmill {

class TokenFinder {
 public:
  explicit TokenFinder(const std::vector<std::string>& spellings) : spelling_at_(1, kNone) {
    for (size_t index = 0; index < spellings.size(); ++index) {
      if (spellings[index].empty()) continue;
      uint32_t node = 0;
      for (uint8_t byte : spellings[index]) {
        auto [child, is_new] = children_.try_emplace(edge(node, byte), spelling_at_.size());
        if (is_new) spelling_at_.push_back(kNone);
        node = child->second;
      }
      spelling_at_[node] = index;
      uint8_t first = spellings[index][0];
      only_first_ = only_first_ == kNone || only_first_ == first ? first : kSeveral;
      is_first_[first] = true;
    }
  }

  // Returns a (text, position in the buffer, spelling) triple for each find.
  std::vector<int64_t> find(const Spans& texts) const {
    std::vector<int64_t> finds;
    for (size_t i = 0; i < texts.size(); ++i) {
      const uint8_t *p = texts[i].data(), *end = p + texts[i].size();
      while ((p = next_first_byte(p, end)) != end) {
        auto [spelling, length] = longest_at(p, end);
        if (spelling != kNone)
          finds.insert(finds.end(), {int64_t(i), p - texts.buffer.data(), spelling});
        p += length;
      }
    }
    return finds;
  }

 private:
  static constexpr int64_t kNone = -1, kSeveral = -2;

  static uint64_t edge(uint64_t node, uint8_t byte) { return node << 8 | byte; }

  const uint8_t* next_first_byte(const uint8_t* p, const uint8_t* end) const {
    if (only_first_ == kSeveral)
      return std::find_if(p, end, [&](uint8_t b) { return is_first_[b]; });
    const void* found =
        only_first_ == kNone || p == end ? nullptr : std::memchr(p, only_first_, end - p);
    return found ? static_cast<const uint8_t*>(found) : end;
  }

  std::pair<int64_t, size_t> longest_at(const uint8_t* start, const uint8_t* end) const {
    std::pair<int64_t, size_t> longest{kNone, 1};
    uint32_t node = 0;
    for (const uint8_t* p = start; p < end; ++p) {
      auto child = children_.find(edge(node, *p));
      if (child == children_.end()) break;
      node = child->second;
      if (spelling_at_[node] != kNone) longest = {spelling_at_[node], p + 1 - start};
    }
    return longest;
  }

  std::unordered_map<uint64_t, uint32_t> children_;  // a trie
  std::vector<int64_t> spelling_at_;
  std::array<bool, 256> is_first_{};
  int64_t only_first_ = kNone;
};

}  // namespace tokenmill
