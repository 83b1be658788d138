// Counted words as characters, for the models that begin with those.
#pragma once

#include <vector>

#include "support/unicode.h"

namespace tokenmill {

// Adds to `totals` how often each code point occurs, and at kInvalid the bytes that are not UTF-8.
inline void count_characters(const Spans& words, std::span<const uint64_t> counts,
                             uint64_t* totals) {
  for (size_t i = 0; i < words.size(); check_interrupt_at(++i))
    for_each_character(words[i], [&](uint32_t code, auto) { totals[code] += counts[i]; });
}

struct DecodedWords {
  std::vector<uint32_t> codes;
  std::vector<int64_t> offsets{0};  // and then the end of each word's codes
};

inline DecodedWords decode_words(const Spans& words) {
  DecodedWords decoded;
  size_t bytes = 0;
  for (size_t i = 0; i < words.size(); ++i) bytes += words[i].size();
  decoded.codes.reserve(bytes);
  decoded.offsets.reserve(words.size() + 1);
  for (size_t i = 0; i < words.size(); check_interrupt_at(++i)) {
    for_each_character(words[i], [&](uint32_t code, auto) { decoded.codes.push_back(code); });
    decoded.offsets.push_back(decoded.codes.size());
  }
  return decoded;
}

}  // namespace tokenmill
