// The fuzzer's routines, and what they share. Each takes a byte of settings and its input.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "split/splitter.h"
#include "support/unicode.h"
#include "support/window.h"

namespace tokenmill {

void csv(uint8_t choice, Text text);
void json_strings(uint8_t choice, Text text);
void cleaning(uint8_t choice, Text text);
void comparing(uint8_t choice, Text text);
void finding_tokens(uint8_t choice, Text text);
void best_paths(uint8_t choice, Text text);
void marking_and_cutting(uint8_t choice, Text text);
void merging(uint8_t choice, Text text);

using Strings = std::vector<std::string>;
using Ids = std::vector<uint32_t>;

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "wrong: %s\n", what);
  std::abort();
}

inline Text text_of(const std::string& string) {
  return {reinterpret_cast<const uint8_t*>(string.data()), string.size()};
}

// In a buffer of just their size, so that a sanitizer sees any step past the end.
struct OwnSpans : Spans {
  explicit OwnSpans(const Strings& strings) {
    std::string joined;
    for (const std::string& string : strings) offsets.push_back((joined += string).size());
    bytes = {joined.begin(), joined.end()};
    buffer = bytes;
    starts = std::span(offsets).first(strings.size());
    ends = std::span(offsets).subspan(1);
  }
  OwnSpans(const OwnSpans&) = delete;

  std::vector<uint8_t> bytes;
  std::vector<int64_t> offsets{0};
};

inline Strings words_of(const Splitter& splitter, Text text) {
  Strings words;
  WordGroups groups(splitter, text, text.data() + text.size());
  while (size_t size = groups.next()) {
    for (size_t i = 0; i < size; ++i)
      words.emplace_back(groups.word(i).begin(), groups.word(i).end());
  }
  return words;
}

inline Strings lines_of(Text text) {
  Strings lines(1);
  for (uint8_t byte : text)
    byte == '\n' ? void(lines.emplace_back()) : lines.back().push_back(byte);
  return lines;
}

auto on_both_paths(auto work, const char* what) {
  vectors_allowed = false;
  auto portable = work();
  vectors_allowed = true;
  require(work() == portable, what);
  return portable;
}

inline Strings byte_tokens() {
  Strings tokens;
  for (int byte = 0; byte < 256; ++byte) tokens.emplace_back(1, char(byte));
  return tokens;
}

inline std::string string_of(Text text) { return {text.begin(), text.end()}; }

// The text without the bytes that are not UTF-8.
inline std::string valid_part(Text text) {
  std::string valid;
  while (!text.empty()) {
    size_t size = valid_prefix(text);
    valid += string_of(text.first(size));
    text = text.subspan(std::min(size + 1, text.size()));
  }
  return valid;
}

}  // namespace tokenmill
