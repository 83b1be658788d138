// Learning BPE merges from counted words.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/common.h"

namespace tokenmill {

// The first tokens are those of the alphabet, and each merge makes the next one. The most frequent
// pair merges next; ties go to the lowest left token, then the lowest right one.
struct MergeOptions {
  // Single bytes, or else single characters. No token spans one that is not in the alphabet.
  std::vector<std::string> alphabet;
  bool by_character;
  // Or any tokens, if the words are written as 32-bit indices into the alphabet.
  bool by_token;
  // The alphabet's entries from here on are used inside words, in place of equal earlier ones.
  size_t first_inner;
  size_t max_merges;
  int64_t min_count;
  size_t max_token_bytes;              // 0: no limit
  std::vector<std::string> forbidden;  // no token may have these bytes
  std::function<void(size_t)> report;  // now and then, with the number of merges so far
  // If the alphabet's entries have spellings, ties go by the bytes that the tokens spell instead.
  std::vector<std::string> spellings = {};
  // Pairs that never merge, in ascending order, each as the left token times 2^32 plus the right.
  std::span<const uint64_t> barred = {};
};

struct CountedWords {
  const Spans& words;
  std::span<const uint64_t> counts;
};

// Returns the left and right token of each merge in turn. The counts times the words' lengths
// must add up to less than 2^63. The result is the same for any number of threads.
std::vector<uint32_t> learn_merges(const Spans& words, std::span<const uint64_t> counts,
                                   const MergeOptions& options, size_t threads);

}  // namespace tokenmill
