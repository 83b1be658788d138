// Normalizing text as SentencePiece does. Inside the core, a word mark is a plain space.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "encode/trie.h"
#include "split/rewriter.h"
#include "support/unicode.h"

namespace tokenmill {

// SentencePiece's compiled table: the size of a double-array trie, the trie, and the replacements,
// each of which ends in a zero byte.
class Charsmap {
 public:
  explicit Charsmap(Text table) {
    if (table.empty()) return;
    uint32_t size = 0;
    if (table.size() > sizeof size) std::memcpy(&size, table.data(), sizeof size);
    if (!size || size % sizeof size || size >= table.size() - sizeof size) damaged();
    cells_.resize(size / sizeof size);
    std::memcpy(cells_.data(), &table[sizeof size], size);
    replacements_.assign(table.begin() + sizeof size + size, table.end());
  }

  bool empty() const { return cells_.empty(); }

  // Whether some rule begins with these two bytes, or is the first of them alone.
  bool may_match(uint8_t first, uint8_t second) const {
    if (empty()) return false;
    size_t node = children(cells_[0]) ^ first;
    if (node >= cells_.size() || (cells_[node] & kLabelBits) != first) return false;
    if (cells_[node] & kHasValue) return true;
    node ^= children(cells_[node]) ^ second;
    return node < cells_.size() && (cells_[node] & kLabelBits) == second;
  }

  // The length of the longest rule that `text` begins with, or 0; and its replacement.
  std::pair<size_t, std::string_view> longest_rule(Text text) const {
    if (empty()) return {};
    size_t length = 0, value_cell = 0, node = children(cells_[0]);
    for (size_t i = 0; i < text.size(); ++i) {
      node ^= text[i];
      if (node >= cells_.size() || (cells_[node] & kLabelBits) != text[i]) break;
      uint32_t cell = cells_[node];
      node ^= children(cell);
      if (cell & kHasValue) length = i + 1, value_cell = node;
    }
    if (!length) return {};
    if (value_cell >= cells_.size()) damaged();
    size_t start = cells_[value_cell] & kValueBits;
    if (start >= replacements_.size()) damaged();
    return {length, replacements_.c_str() + start};
  }

 private:
  static constexpr uint32_t kLabelBits = 0x800000FF, kValueBits = 0x7FFFFFFF;
  static constexpr uint32_t kHasValue = 0x100, kOffsetIsShifted = 0x200;

  static size_t children(uint32_t cell) { return cell >> 10 << (cell & kOffsetIsShifted ? 8 : 0); }
  [[noreturn]] static void damaged() {
    throw std::domain_error("the tokenizer's normalization table is damaged");
  }

  std::vector<uint32_t> cells_;
  std::string replacements_;
};

// Safe to share between threads.
class WordMarker {
 public:
  using Prefix = Rewriter::Prefix;

  // `charsmap` may be empty, and leaves `symbols` as they are. `squeezes` makes one space of
  // several, and drops those at a text's ends.
  WordMarker(Text charsmap, const Spans& symbols, bool squeezes)
      : charsmap_(charsmap), symbols_(symbols), squeezes_(squeezes) {
    for (size_t i = 0; i < symbols.size(); ++i) {
      if (!symbols[i].empty()) begins_symbol_[symbols[i][0]] = true;
    }
    for (size_t pair = 0; pair < stays_.size(); ++pair) {
      uint8_t first = pair & 0xFF, second = pair >> 8;
      bool may_squeeze = first == ' ' && squeezes_ && second == ' ';
      stays_[pair] = first < 0x80 && !may_squeeze && !begins_symbol_[first] &&
                     !charsmap_.may_match(first, second);
    }
  }

  // Appends the texts to `out`, and returns the start and end of each. One that `begins` gets the
  // prefix; any other goes on from a text before it.
  std::vector<int64_t> mark(const Spans& texts, Prefix prefix, Text begins,
                            BlockString& out) const {
    size_t bytes = 0;
    for (size_t i = 0; i < texts.size(); ++i) bytes += texts[i].size() + 1;
    out.reserve(bytes);
    std::vector<int64_t> bounds;
    for (size_t i = 0; i < texts.size(); ++i) {
      out += ' ';
      size_t start = out.size();
      if (squeezes_ || !charsmap_.empty()) {
        append_normalized(texts[i], begins[i], out);
      } else {
        append(as_chars(texts[i]), out);
      }
      while (squeezes_ && out.size() > start && out.back() == ' ') out.pop_back();
      bool is_empty = squeezes_ ? out.size() == start : texts[i].empty();
      bool wanted =
          prefix == Prefix::kAlways || (prefix == Prefix::kIfMissing && out[start] != ' ');
      bool prefixed = wanted && begins[i] && !is_empty;
      bounds.insert(bounds.end(), {int64_t(start - prefixed), int64_t(out.size())});
      check_interrupt_at(i);
    }
    return bounds;
  }

 private:
  static constexpr std::string_view kMark = "\xE2\x96\x81";

  static std::string_view as_chars(Text text) {
    return {reinterpret_cast<const char*>(text.data()), text.size()};
  }

  static void append(std::string_view text, BlockString& out) {
    for (size_t at; (at = text.find(kMark)) != text.npos; text.remove_prefix(at + kMark.size())) {
      out.append(text.substr(0, at)) += ' ';
    }
    out += text;
  }

  void append_normalized(Text text, bool after_space, BlockString& out) const {
    for (size_t step = 0; !text.empty(); check_interrupt_at(++step)) {
      size_t plain = 0;
      if (!(after_space && text[0] == ' ')) {
        while (plain + 1 < text.size() && stays_[text[plain] | text[plain + 1] << 8]) ++plain;
      }
      if (plain) {
        out += as_chars(text.first(plain));
        after_space = text[plain - 1] == ' ';
        text = text.subspan(plain);
      }
      auto [length, replacement] = first_replacement(text);
      text = text.subspan(length);
      while (squeezes_ && after_space && replacement.starts_with(' ')) replacement.remove_prefix(1);
      if (replacement.empty()) continue;
      after_space = replacement.back() == ' ';
      if (replacement.size() == 1) {
        out += replacement[0];
      } else {
        append(replacement, out);
      }
    }
  }

  std::pair<size_t, std::string_view> first_replacement(Text text) const {
    size_t length = begins_symbol_[text[0]] ? symbols_.longest_prefix(text).first : 0;
    if (!length) {
      if (auto rule = charsmap_.longest_rule(text); rule.first) return rule;
      length = decode(text.data(), text.data() + text.size()).size;
    }
    return {length, as_chars(text.first(length))};
  }

  Charsmap charsmap_;
  Trie symbols_;
  std::array<bool, 256> begins_symbol_{};
  // By a byte and then the next: whether the first is copied as it is.
  std::array<bool, 1 << 16> stays_;
  bool squeezes_;
};

}  // namespace tokenmill
