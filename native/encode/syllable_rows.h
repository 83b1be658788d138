// From the codes of syllable tokens to their rows of features.
#pragma once

#include <stdexcept>

#include "encode/syllable_analyser.h"

namespace tokenmill {

constexpr size_t kSyllableColumns = 9, kSyllableFlags = 1 << SyllableAnalyser::kFlagBits;

// A code is a key's number times kSyllableFlags, plus flags. Its row is the sum of one row of each
// table.
template <class Id>
void syllable_rows(std::span<const uint32_t> codes, std::span<const uint32_t> of_key,
                   std::span<const uint32_t> of_flags, std::span<Id> rows) {
  if (of_flags.size() != kSyllableFlags * kSyllableColumns ||
      rows.size() != codes.size() * kSyllableColumns)
    throw std::invalid_argument("a table has a wrong size");
  constexpr size_t kAhead = 16;
  Id* out = rows.data();
  size_t keys = of_key.size() / kSyllableColumns;
  if (!codes.empty() && std::ranges::max(codes) / kSyllableFlags >= keys)
    throw std::invalid_argument("a code has no row");
  auto key_row = [&](uint32_t code) { return &of_key[code / kSyllableFlags * kSyllableColumns]; };
  for (size_t at = 0; at < codes.size(); ++at) {
    if (at + kAhead < codes.size()) __builtin_prefetch(key_row(codes[at + kAhead]));
    const uint32_t* key = key_row(codes[at]);
    const uint32_t* flags = &of_flags[codes[at] % kSyllableFlags * kSyllableColumns];
    Id row[kSyllableColumns];  // a local one lets the compiler add with vectors
    for (size_t i = 0; i < kSyllableColumns; ++i) row[i] = key[i] + flags[i];
    out = std::ranges::copy(row, out).out;
  }
}

}  // namespace tokenmill
