// Splitting for syllables, whose rows say whether a space follows: a word keeps the one after it.
#pragma once

#include <stdexcept>
#include <vector>

#include "splitter.h"
#include "unicode.h"

namespace tokenmill {

// A word is a run of letters, CRLF or any other character, and one space; or else more spaces.
class TrailingSplitter final : public Splitter {
 public:
  // Takes whether each code point, and kInvalid, is a letter.
  explicit TrailingSplitter(Text letters) : letters_(letters.begin(), letters.end()) {
    if (letters.size() != kInvalid + 1) throw std::invalid_argument("a table has a wrong size");
  }

  size_t next_words(Text text, SplitCursor& cursor, uint32_t* ends) const override {
    const uint8_t *p = &text[cursor.position], *end = text.data() + text.size();
    size_t count = 0;
    while (p < end && count < kGroupWords) {
      p = word_end(p, end);
      ends[count++] = p - text.data();
    }
    cursor.position = p - text.data();
    return count;
  }

  size_t next_safe_cut(Text text, size_t from) const override {
    // A byte that is not UTF-8 may be part of a character that began outside `text`.
    uint32_t before = kInvalid;
    for (size_t at = from - std::min<size_t>(from, 4); at < text.size();) {
      auto [next, size] = decode(&text[at], text.data() + text.size());
      bool joined = next == ' ' || (letters_[before] && letters_[next]) || before == '\r';
      if (at >= from && before != kInvalid && next != kInvalid && !joined) return at;
      before = next;
      at += size;
    }
    return text.size();
  }

 private:
  const uint8_t* word_end(const uint8_t* p, const uint8_t* end) const {
    if (*p == ' ') return std::find_if(p, end, [](uint8_t byte) { return byte != ' '; });
    CodePoint character = decode(p, end);
    p += character.size;
    if (letters_[character.value]) {
      while (p < end && letters_[(character = decode(p, end)).value]) p += character.size;
    } else if (character.value == '\r') {
      p += p < end && *p == '\n';
    }
    return p + (p < end && *p == ' ');
  }

  std::vector<uint8_t> letters_;
};

}  // namespace tokenmill
