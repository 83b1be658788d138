// Finding Unigram's first pieces, by sorting the suffixes of all words.
#pragma once

#include <vector>

#include "support/common.h"
#include "support/memory.h"

namespace tokenmill {

struct Piece {
  static constexpr uint32_t kMaxCharacters = 16;
  uint32_t position, length;  // of one occurrence
  uint64_t count;
};

struct Seeds {
  // The characters in code point order, and then the others by how much text they cover.
  std::vector<Piece> pieces;
  // For each piece, the longest other one that it begins with. A character has itself.
  std::vector<uint32_t> shorter;
  // For each position, the longest piece that begins there. So all the others are `shorter` ones.
  Table<uint32_t> longest;
  // The words' numbers, in the order of their beginnings.
  std::vector<uint32_t> sorted_words;
};

// The seeds are all characters, and the `max_longer` repeated substrings that cover the most text.
// They do not depend on the threads.
Seeds find_seeds(std::span<const uint32_t> characters, std::span<const int64_t> offsets,
                 std::span<const uint64_t> counts, size_t max_longer, size_t threads);

}  // namespace tokenmill
