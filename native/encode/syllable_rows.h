// From the codes of syllable tokens to their rows of features.
#pragma once

#include <stdexcept>

#include "support/buffer.h"
#include "support/common.h"

namespace tokenmill {

constexpr size_t kSyllableColumns = 9, kSyllableFlags = 16;

// A code is a key's number times kSyllableFlags, plus flags. Its row is the sum of one row of each
// table.
template <class Id>
Buffer<Id> syllable_rows(std::span<const uint32_t> codes, std::span<const Id> of_key,
                         std::span<const Id> of_flags) {
  if (of_flags.size() != kSyllableFlags * kSyllableColumns)
    throw std::invalid_argument("a table has a wrong size");
  Buffer<Id> rows;
  Id* __restrict out = rows.reserve(codes.size() * kSyllableColumns + 1);
  size_t keys = of_key.size() / kSyllableColumns;
  for (uint32_t code : codes) {
    if (code / kSyllableFlags >= keys) throw std::invalid_argument("a code has no row");
    const Id* key = &of_key[code / kSyllableFlags * kSyllableColumns];
    const Id* flags = &of_flags[code % kSyllableFlags * kSyllableColumns];
    Id row[kSyllableColumns];  // a local one lets the compiler add with vectors
    for (size_t i = 0; i < kSyllableColumns; ++i) row[i] = key[i] + flags[i];
    out = std::ranges::copy(row, out).out;
  }
  rows.size = codes.size() * kSyllableColumns;
  return rows;
}

}  // namespace tokenmill
