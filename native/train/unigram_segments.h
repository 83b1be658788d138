// Cutting words into the segments that Unigram learns from. No piece spans two of them.
#pragma once

#include "count/word_counter.h"
#include "support/parallel.h"
#include "support/unicode.h"
#include "train/unigram_lattice.h"

namespace tokenmill {

// Adds the words' segments to `counter`. `kinds` has a value for each code point: characters of
// different kinds are kept apart, but a space may lead any. Kind 0 is for those that are not in the
// alphabet, which belong to no segment.
inline void count_segments(const Spans& words, std::span<const uint64_t> counts,
                           std::span<const uint8_t> kinds, WordCounter& counter, size_t threads) {
  constexpr size_t kWordsPerStep = 1 << 13, kSegmentsPerStep = 1 << 14;
  in_parallel_steps(threads, words.size(), kWordsPerStep, [&](size_t first, size_t last) {
    std::vector<int64_t> starts, ends;
    std::vector<uint64_t> weights;
    auto flush = [&] {
      counter.add({words.buffer, starts, ends}, weights);
      starts.clear(), ends.clear(), weights.clear();
      Team::check();
    };
    for (size_t word = first; word < last; ++word) {
      int64_t start = 0;
      size_t length = 0;  // of the open segment, in characters
      auto end_segment = [&](int64_t end) {
        if (!std::exchange(length, 0)) return;
        starts.push_back(start), ends.push_back(end), weights.push_back(counts[word]);
        if (starts.size() == kSegmentsPerStep) flush();
      };
      uint8_t last_kind = 0;
      bool after_space = false;
      for_each_character(words[word], [&](uint32_t code, const uint8_t* p) {
        int64_t at = p - words.buffer.data();
        uint8_t kind = code < kinds.size() ? kinds[code] : 0;
        bool is_full = length == UnigramLattice::kMaxWordCharacters;
        if (!kind || (kind != last_kind && !after_space) || is_full) end_segment(at);
        if (kind && !length++) start = at;
        last_kind = kind;
        after_space = code == ' ';
      });
      end_segment(words.ends[word]);
    }
    flush();
  });
}

}  // namespace tokenmill
