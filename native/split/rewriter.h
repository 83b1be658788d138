// Normalizing text by remembering what Python made of each distinct character.
//
// A cluster is a character and all the joining ones after it, such as its accents. Normalizers
// treat each cluster by itself, and a corpus has few distinct ones.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <string>
#include <unordered_map>

#include "support/blocks.h"
#include "support/unicode.h"

namespace tokenmill {

// Safe to share between threads.
class Rewriter {
 public:
  enum class Prefix { kNever, kAlways, kIfMissing };  // of a space, to a text that is not empty
  using Rule = std::function<std::string(Text cluster)>;

  // `joins` tells for every code point, and for kInvalid, whether it joins the one before.
  Rewriter(Text joins, Rule rule) : joins_(joins.begin(), joins.end()), rule_(std::move(rule)) {
    if (joins.size() != kInvalid + 1) throw std::invalid_argument("a table has a wrong size");
    for (uint8_t byte = 0; byte < 128; ++byte) {
      std::string result = rule_({&byte, 1});
      plain_[byte] = result.size() == 1 && !joins_[byte] ? uint8_t(result[0]) : kNotPlain;
    }
    for (size_t byte = 0; byte < 256; ++byte) {
      if (byte >= 128) plain_[byte] = byte;
      keeps_ascii_ &= plain_[byte] == byte;
    }
  }

  // Appends the texts to `out`, and returns the start and end of each. The first gets no prefix
  // if it `resumes` an earlier one.
  std::vector<int64_t> rewrite(const Spans& texts, Prefix prefix, bool resumes, BlockString& out) {
    std::vector<int64_t> bounds;
    size_t bytes = 0;
    for (size_t i = 0; i < texts.size(); ++i) bytes += texts[i].size() + 1;
    out.reserve(out.size() + bytes + bytes / 16);
    auto memory = memories_.borrow();
    for (size_t i = 0; i < texts.size(); ++i) {
      out += ' ';
      int64_t start = out.size();
      append(texts[i], *memory, out);
      bool wanted =
          prefix == Prefix::kAlways || (prefix == Prefix::kIfMissing && out[start] != ' ');
      bool prefixed = wanted && int64_t(out.size()) > start && (i || !resumes);
      bounds.insert(bounds.end(), {start - prefixed, int64_t(out.size())});
    }
    memories_.give_back(std::move(memory));
    return bounds;
  }

 private:
  static constexpr uint8_t kNotPlain = 0xFF;
  static constexpr uint64_t kTopBits = 0x8080808080808080;
  static constexpr size_t kMaxRemembered = 1 << 17, kMaxRememberedBytes = 64;
  using Memory = std::unordered_map<std::string, std::string>;

  static const uint8_t* skip_ascii_windows(const uint8_t* p, const uint8_t* end) {
    for (; size_t(end - p) >= kWindow; p += kWindow) {
      uint64_t any = 0;
      for (size_t at = 0; at < kWindow; at += 8) any |= load64(p + at);
      if (any & kTopBits) break;
    }
    return p;
  }

  // The end of the characters from `p` on that need no rule, unless the next one joins the last.
  const uint8_t* plain_end(const uint8_t* p, const uint8_t* end) const {
    while (p < end) {
      if (*p >= 0x80) {
        auto [code, size] = decode(p, end);
        if (code >= stays_.size() || !stays_[code].load(std::memory_order_relaxed)) break;
        p += size;
      } else if (keeps_ascii_ && end - p >= 16) {
        uint64_t low = load64(p) & kTopBits, high = load64(p + 8) & kTopBits;
        if (low | high) {
          p += (low ? std::countr_zero(low) : 64 + std::countr_zero(high)) / 8;
        } else {
          p = skip_ascii_windows(p + 16, end);
        }
      } else if (plain_[*p] != kNotPlain) {
        ++p;
      } else {
        break;
      }
    }
    return p;
  }

  void append(Text text, Memory& memory, BlockString& out) {
    const uint8_t *p = text.data(), *end = p + text.size();
    for (size_t step = 0; p < end; check_interrupt_at(++step)) {
      const uint8_t* stop = plain_end(p, end);
      if (stop > p && stop < end && joins_[decode(stop, end).value]) {
        while (is_continuation(*--stop)) continue;
      }
      size_t size = out.size();
      out.append(reinterpret_cast<const char*>(p), stop - p);
      if (!keeps_ascii_) {
        std::transform(p, stop, out.begin() + size, [&](uint8_t byte) { return plain_[byte]; });
      }
      if ((p = stop) == end) break;
      do {
        stop += decode(stop, end).size;
      } while (stop < end && joins_[decode(stop, end).value]);
      append_cluster({p, stop}, memory, out);
      p = stop;
    }
  }

  void append_cluster(Text cluster, Memory& memory, BlockString& out) {
    if (cluster.size() > kMaxRememberedBytes) {
      out += rule_(cluster);
      return;
    }
    if (memory.size() > kMaxRemembered) memory.clear();
    auto [known, is_new] = memory.try_emplace({cluster.begin(), cluster.end()});
    if (is_new) known->second = rule_(cluster);
    out += known->second;
    if (!is_new) return;
    auto [code, size] = decode(cluster.data(), cluster.data() + cluster.size());
    if (size == cluster.size() && code < stays_.size() && !joins_[code] &&
        known->first == known->second) {
      stays_[code].store(true, std::memory_order_relaxed);
    }
  }

  std::vector<uint8_t> joins_;
  Rule rule_;
  // What an ASCII byte becomes, if that is one byte. The other bytes stay.
  std::array<uint8_t, 256> plain_;
  bool keeps_ascii_ = true;
  // The characters below U+10000 that have been seen to join none and to stay as they are.
  std::array<std::atomic<bool>, 1 << 16> stays_{};
  Pool<Memory> memories_;
};

}  // namespace tokenmill
