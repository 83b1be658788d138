// Counting text that is already tokenized, in the order in which its tokens first appear.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "common.h"
#include "unicode.h"

namespace tokenmill {

// Tokens lie between spaces and LFs, and are never empty.
class TokenCounter {
 public:
  // Each token, followed by an LF. Token i starts at offsets[i], and there is one offset more.
  std::vector<uint8_t> bytes;
  std::vector<int64_t> offsets{0};
  std::vector<uint64_t> counts;

  void count(const Spans& texts, std::span<const uint64_t> weights) {
    for (size_t i = 0, step = 0; i < texts.size(); ++i) {
      Text text = texts[i];
      for (auto start = text.begin(); start != text.end();) {
        auto end = std::find_if(start, text.end(), [](uint8_t b) { return b == ' ' || b == '\n'; });
        if (end != start) counts[index_of({start, end})] += weights[i];
        start = end + (end != text.end());
        check_interrupt_at(++step);
      }
    }
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = 0;  // the token's index, plus one
  };

  Text token(size_t index) const {
    return {bytes.data() + offsets[index], bytes.data() + offsets[index + 1] - 1};
  }

  size_t index_of(Text wanted) {
    uint32_t hash = hash_text(wanted);
    size_t mask = slots_.size() - 1, at = hash & mask;
    for (; slots_[at].number; at = (at + 1) & mask) {
      size_t index = slots_[at].number - 1;
      if (slots_[at].hash == hash && std::ranges::equal(token(index), wanted)) return index;
    }
    if (counts.size() >= INT32_MAX) throw std::domain_error("there are over 2^31 distinct tokens");
    bytes.insert(bytes.end(), wanted.begin(), wanted.end());
    bytes.push_back('\n');
    offsets.push_back(bytes.size());
    counts.push_back(0);
    slots_[at] = {hash, uint32_t(counts.size())};
    if (counts.size() * 2 > slots_.size()) grow();
    return counts.size() - 1;
  }

  void grow() {
    std::vector<Slot> old(slots_.size() * 2);
    old.swap(slots_);
    size_t mask = slots_.size() - 1;
    for (Slot slot : old) {
      if (!slot.number) continue;
      size_t at = slot.hash & mask;
      while (slots_[at].number) at = (at + 1) & mask;
      slots_[at] = slot;
    }
  }

  std::vector<Slot> slots_{1 << 10};
};

// What Python's `strip` leaves of well-formed UTF-8: that of `bytes`, or else that of `str`.
inline Text strip(Text text, bool ascii_only) {
  const uint8_t* kinds = kind_table();
  auto is_space = [&](uint32_t code) {
    if (ascii_only) return code < 0x80 && (kinds[code] & kSpace);
    return (kinds[code] & kSpace) || (code >= 0x1C && code <= 0x1F);
  };
  const uint8_t *start = text.data(), *end = start + text.size();
  while (start < end && is_space(decode(start, end).value)) start += decode(start, end).size;
  while (start < end) {
    const uint8_t* last = end - 1;
    while (last > start && is_continuation(*last)) --last;
    if (!is_space(decode(last, end).value)) break;
    end = last;
  }
  return {start, end};
}

}  // namespace tokenmill
