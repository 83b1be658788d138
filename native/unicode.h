// UTF-8 decoding, and the kinds of character that split patterns tell apart.
#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

#include "common.h"

namespace tokenmill {

enum Kind : uint8_t {
  kUpper = 1,     // Lu, Lt
  kLower = 2,     // Ll
  kCaseless = 4,  // Lm, Lo
  kMark = 8,
  kNumber = 16,
  kBlank = 32,    // White_Space other than CR and LF
  kNewline = 64,  // CR, LF
  kSymbol = 128,  // everything else, and bytes that are not UTF-8
  kLetter = kUpper | kLower | kCaseless,
  kSpace = kBlank | kNewline,
};

// Stands for a byte that begins no well-formed character.
constexpr uint32_t kInvalid = 0x110000;

struct CodePoint {
  uint32_t value, size;
};

inline bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }

inline CodePoint decode(const uint8_t* p, const uint8_t* end) {
  uint32_t lead = p[0];
  if (lead < 0x80) return {lead, 1};
  if (lead >= 0xC2 && end - p >= 2 && is_continuation(p[1])) {
    uint32_t code = (lead & 0x1F) << 6 | (p[1] & 0x3F);
    if (lead < 0xE0) return {code, 2};
    if (end - p >= 3 && is_continuation(p[2])) {
      code = code << 6 | (p[2] & 0x3F);
      if (lead < 0xF0) {
        if (code >= 0x800 && (code & 0xF800) != 0xD800) return {code, 3};
      } else if (lead < 0xF5 && end - p >= 4 && is_continuation(p[3])) {
        code = (code & 0x7FFF) << 6 | (p[3] & 0x3F);
        if (code >= 0x10000 && code <= 0x10FFFF) return {code, 4};
      }
    }
  }
  return {kInvalid, 1};
}

// The length of the longest prefix that is well-formed UTF-8.
inline size_t valid_prefix(Text text) {
  constexpr uint64_t kHighBits = 0x8080808080808080;
  const uint8_t *p = text.data(), *end = p + text.size();
  while (p < end) {
    if (*p < 0x80) {
      while (end - p >= 16 && !((load64(p) | load64(p + 8)) & kHighBits)) p += 16;
      if (end - p >= 16)
        p += load64(p) & kHighBits ? std::countr_zero(load64(p) & kHighBits) / 8 : 8;
      else
        p += p < end && *p < 0x80;
      continue;
    }
    CodePoint character = decode(p, end);
    if (character.value == kInvalid) break;
    p += character.size;
  }
  return p - text.data();
}

// The Kind of every code point, and of kInvalid.
inline const uint8_t* kind_table() {
  static const std::vector<uint8_t> table = [] {
    static constexpr struct {
      uint32_t first;
      Kind kind;
    } runs[] = {
#include "unicode_kinds.inc"
    };
    std::vector<uint8_t> kinds(kInvalid + 1, kSymbol);
    for (size_t i = 0; i < std::size(runs); ++i) {
      uint32_t end = i + 1 < std::size(runs) ? runs[i + 1].first : kInvalid;
      std::fill(&kinds[runs[i].first], &kinds[end], runs[i].kind);
    }
    return kinds;
  }();
  return table.data();
}

}  // namespace tokenmill
