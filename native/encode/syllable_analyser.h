// From words to the codes of their syllable tokens. Python cuts each lower-cased word only once.
#pragma once

#include <functional>
#include <string>

#include "support/numbering.h"

namespace tokenmill {

// A token's key is its entry in the syllable table. Its code is its key's number, then two bits of
// position and two flags. Safe to share between threads.
class SyllableAnalyser {
 public:
  static constexpr uint32_t kFlagBits = 4, kPositionShift = 2, kCapitalized = 2, kSpaceAfter = 1;
  enum Position : uint32_t { kWhole, kFirst, kInner, kLast };

  // It gets the new words of letters, and the other new words, each followed by a space. It returns
  // the syllables of the former and one key for each of the latter, each followed by a space too.
  using Cutter = std::function<std::string(const std::string& letters, const std::string& others)>;

  struct Codes {
    std::vector<uint32_t> codes;
    std::vector<int64_t> offsets{0};  // and then the end of each word's codes
  };

  // `lower` has each letter in lower case, and 0 for other code points. It has to outlive this.
  explicit SyllableAnalyser(std::span<const uint32_t> lower) : lower_(lower) {}

  // The words that were cut are forgotten when they have more than `max_bytes`.
  Codes analyse(const Spans& words, const Cutter& cut, size_t max_bytes);
  uint32_t code_of(Text key);
  std::vector<std::string> keys_from(size_t first) const;

 private:
  struct Token {
    uint32_t code, start;  // in the bytes of its lower-cased word
  };

  // Lower-cased words with their tokens.
  struct CutWords {
    Numbering words{0};
    std::vector<Token> tokens;
    std::vector<size_t> offsets{0};

    std::span<const Token> tokens_of(size_t word) const {
      return {tokens.data() + offsets[word], tokens.data() + offsets[word + 1]};
    }
  };

  struct Lowered;

  Lowered lower_case(const Spans& words) const;
  void learn(Lowered& lowered, std::span<const uint32_t> new_words, const std::string& answer,
             size_t max_bytes);
  uint32_t number_key(Text key);

  std::span<const uint32_t> lower_;
  Numbering keys_{0};
  CutWords known_;
};

}  // namespace tokenmill
