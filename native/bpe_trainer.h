// Learning BPE merges from counted words.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "common.h"

namespace tokenmill {

// Tokens 0-255 are the bytes, numbered by `token_of_byte`, and merge i makes token 256 + i. The
// most frequent pair merges next; ties go to the lowest left token, then the lowest right one.
struct MergeOptions {
  std::array<uint8_t, 256> token_of_byte;
  size_t max_merges;
  int64_t min_count;
  size_t max_token_bytes;              // 0: no limit
  std::vector<std::string> forbidden;  // no token may have these bytes
  std::function<void(size_t)> report;  // now and then, with the number of merges so far
};

// Returns the left and right token of each merge in turn. The counts times the words' lengths
// must add up to less than 2^63.
std::vector<uint32_t> learn_merges(const Spans& words, std::span<const uint64_t> counts,
                                   const MergeOptions& options);

}  // namespace tokenmill
