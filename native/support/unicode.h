// UTF-8 decoding, and the kinds of character that split patterns tell apart.
#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

#include "support/window.h"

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

[[gnu::always_inline]] inline CodePoint decode(const uint8_t* p, const uint8_t* end) {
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

// Calls `visit(code point, its first byte)` for each character.
void for_each_character(Text text, auto visit) {
  for (const uint8_t *p = text.data(), *end = p + text.size(); p < end;) {
    CodePoint character = decode(p, end);
    visit(character.value, p);
    p += character.size;
  }
}

#ifdef TOKENMILL_VECTOR
// Skips whole windows of well-formed characters of up to three bytes.
TOKENMILL_VECTOR inline const uint8_t* skip_valid_windows(const uint8_t* p, const uint8_t* end) {
  while (size_t(end - p) >= kWindow) {
    Window window(p);
    uint64_t non_ascii = window.non_ascii();
    if (!non_ascii) {
      p += kWindow;
      continue;
    }
    uint64_t low = window.between(0x80, 0x9F), high = window.between(0xA0, 0xBF);
    uint64_t two = window.between(0xC2, 0xDF), three = window.between(0xE0, 0xEF);
    uint64_t overlong = window.equal(0xE0) << 1 & low, surrogate = window.equal(0xED) << 1 & high;
    uint64_t misplaced = ((two | three) << 1 | three << 2) ^ (low | high);
    if (overlong | surrogate | misplaced | (non_ascii ^ (low | high | two | three))) break;
    // A character that the window cuts begins the next one.
    p += kWindow - ((two | three) >> 63) - 2 * (three >> 62 & 1);
  }
  return p;
}
#endif

// The length of the longest prefix that is well-formed UTF-8.
inline size_t valid_prefix(Text text) {
  const uint8_t *p = text.data(), *end = p + text.size();
  while (p < end) {
#ifdef TOKENMILL_VECTOR
    if (use_vectors()) p = skip_valid_windows(p, end);
#endif
    for (const uint8_t* stop = p + std::min<size_t>(kWindow, end - p); p < stop;) {
      if (end - p >= 8 && !(load64(p) & 0x8080808080808080)) {
        p += 8;
        continue;
      }
      CodePoint character = decode(p, end);
      if (character.value == kInvalid) return p - text.data();
      p += character.size;
    }
  }
  return text.size();
}

// The Kind of every code point, and of kInvalid.
inline const uint8_t* kind_table() {
  static const std::vector<uint8_t> table = [] {
    static constexpr struct {
      uint32_t first;
      Kind kind;
    } runs[] = {
#include "support/unicode_kinds.inc"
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
