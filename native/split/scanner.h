// What the hand-written pre-tokenizers share: reading characters, and the loop over words.
#pragma once

#include <stdexcept>
#include <utility>

#include "split/splitter.h"
#include "support/unicode.h"

namespace tokenmill {

using Position = const uint8_t*;

// Reads characters by a table with an entry for every code point, and for kInvalid.
struct CharacterReader {
  struct Character {
    uint32_t kind, size;
  };

  const uint8_t* kinds;

  // Both are 0 at the end of the text.
  [[gnu::always_inline]] Character read(Position p, Position end) const {
    if (p == end) return {0, 0};
    CodePoint character = decode(p, end);
    return {kinds[character.value], character.size};
  }
  [[gnu::always_inline]] Position skip(uint32_t wanted, Position p, Position end) const {
    for (Character c = read(p, end); c.kind & wanted; c = read(p, end)) p += c.size;
    return p;
  }
};

// Makes a table for a CharacterReader, from each character's Kind and its entry in `table`.
std::vector<uint8_t> derive_kinds(Text table, auto derive) {
  if (table.size() != kInvalid + 1) throw std::invalid_argument("a table has a wrong size");
  std::vector<uint8_t> kinds(table.size());
  std::transform(table.begin(), table.end(), kind_table(), kinds.begin(),
                 [&](uint8_t entry, uint8_t kind) -> uint8_t { return derive(kind, entry); });
  return kinds;
}

// A splitter whose words do not depend on what lies before their start. `Rules` derives from it,
// and has two members:
// - `word_end(p, end)`: the end of the word that starts at `p`.
// - `sure_starts(bytes, size)`, on the vector path: given that a word starts at bytes[0], a mask of
//   the later word starts that nothing beyond the first `size` bytes could move. It may stop at
//   any of them, or be empty. 64 bytes are readable.
template <class Rules>
class Scanner : public Splitter {
 public:
  Scanner() = default;
  Scanner(const Scanner&) = delete;  // its reader may point into its own table

  bool vectors() const { return vectors_; }

  [[gnu::noinline]] size_t next_words(Text text, SplitCursor& cursor,
                                      uint32_t* ends) const override {
#ifdef TOKENMILL_VECTOR
    if (vectors_) return next_words_by_vector(text, cursor, ends);
#endif
    Position p = &text[cursor.position], end = text.data() + text.size();
    size_t count = 0;
    while (p < end && count < kGroupWords) {
      p = rules().word_end(p, end);
      ends[count++] = p - text.data();
    }
    cursor.position = p - text.data();
    return count;
  }

 protected:
  bool vectors_ = use_vectors();

 private:
  const Rules& rules() const { return static_cast<const Rules&>(*this); }

#ifdef TOKENMILL_VECTOR
  // One of three or four bytes, whose first has its three top bits set.
  static bool has_wide_character(uint64_t bytes) {
    return bytes & bytes << 1 & bytes << 2 & 0x8080808080808080;
  }

  // Writes `base` plus the place of each bit, and up to eight more values. That is cheaper than a
  // branch on how many there are.
  [[gnu::always_inline]] TOKENMILL_VECTOR static void write_places(uint64_t bits, uint32_t base,
                                                                   uint32_t* out) {
    using Eight = uint32_t __attribute__((vector_size(32)));
    alignas(Eight) static constexpr auto kPlaces = [] {
      std::array<std::array<uint32_t, 8>, 256> places{};
      for (uint32_t byte = 0; byte < 256; ++byte) {
        for (uint32_t rest = byte, i = 0; rest; rest &= rest - 1) {
          places[byte][i++] = std::countr_zero(rest);
        }
      }
      return places;
    }();
    Eight bases = Eight{} + base, places;
    for (int i = 0; i < 8; ++i, bits >>= 8, bases += 8) {
      std::memcpy(&places, &kPlaces[bits & 0xFF], sizeof places);
      places += bases;
      std::memcpy(out, &places, sizeof places);
      out += std::popcount(bits & 0xFF);
    }
  }

  TOKENMILL_VECTOR size_t next_words_by_vector(Text text, SplitCursor& cursor,
                                               uint32_t* ends) const {
    size_t count = 0, at = cursor.position;
    while (at < text.size() && count < kGroupWords) {
      Position p = &text[at];
      size_t left = text.size() - at;
      uint64_t starts = 0;
      if (left >= 8 && !has_wide_character(load64(p))) {
        uint8_t padded[kWindow];
        if (left < kWindow) {
          std::memset(padded, 0, kWindow);
          std::memcpy(padded, p, left);
        }
        starts = rules().sure_starts(left < kWindow ? padded : p, std::min(left, kWindow));
      }
      if (!starts) {
        ends[count++] = at = rules().word_end(p, p + left) - text.data();
        continue;
      }
      size_t found = std::popcount(starts), last = std::bit_width(starts) - 1;
      write_places(starts, at, ends + count);
      count += found;
      at += last;
    }
    cursor.position = at;
    return count;
  }
#endif
};

}  // namespace tokenmill
