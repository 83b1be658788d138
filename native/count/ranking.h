// Sorting counted words, from the commonest down.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "support/memory.h"
#include "support/team.h"

namespace tokenmill {

// Returns the words' indices, ties in byte order. A sample divides the words into ranges of ranks,
// which are then sorted apart.
inline Table<int64_t> rank_words(const Spans& words, std::span<const uint64_t> counts,
                                 size_t threads) {
  // The count and the first eight bytes decide most comparisons, without a look at the words.
  struct Entry {
    uint64_t rarity, prefix;
    int64_t index;
  };
  auto entry_of = [&](size_t i) {
    uint8_t prefix[8] = {};
    std::copy_n(words[i].begin(), std::min(words[i].size(), sizeof prefix), prefix);
    return Entry{~counts[i], __builtin_bswap64(load64(prefix)), int64_t(i)};
  };
  auto brief = [](const Entry& entry) { return __uint128_t(entry.rarity) << 64 | entry.prefix; };
  auto text = [&](const Entry& entry) {
    Text word = words[entry.index];
    return std::string_view(reinterpret_cast<const char*>(word.data()), word.size());
  };
  auto comes_first = [&](const Entry& a, const Entry& b) {
    return brief(a) != brief(b) ? brief(a) < brief(b) : text(a) < text(b);
  };

  constexpr size_t kSamplesPerRange = 16, kWordsPerRange = 1024;
  const size_t size = words.size();
  const size_t ranges = std::bit_floor(std::clamp<size_t>(size / kWordsPerRange, 1, 256));
  std::vector<Entry> sample(size ? ranges * kSamplesPerRange : 0);
  for (size_t i = 0; i < sample.size(); ++i) sample[i] = entry_of(i * size / sample.size());
  std::ranges::sort(sample, comes_first);
  auto range_of = [&](const Entry& entry) {
    size_t range = 0;
    for (size_t step = ranges / 2; step; step /= 2)
      range += step * !comes_first(entry, sample[(range + step) * kSamplesPerRange]);
    return range;
  };

  Team team(std::min(threads, ranges));
  auto for_each_word = [&](auto visit) {
    team.run([&](size_t thread) {
      size_t end = (thread + 1) * size / team.size();
      for (size_t i = thread * size / team.size(); i < end; Team::check_at(++i)) visit(thread, i);
    });
  };
  Table<int64_t> order(size);  // at first, each word's range
  std::vector next(team.size(), std::vector<size_t>(ranges));
  for_each_word([&](size_t thread, size_t i) { ++next[thread][order[i] = range_of(entry_of(i))]; });
  for (size_t range = 0, placed = 0; range < ranges; ++range) {
    for (std::vector<size_t>& own : next) placed += std::exchange(own[range], placed);
  }
  Table<Entry> entries(size);
  for_each_word([&](size_t thread, size_t i) { entries[next[thread][order[i]]++] = entry_of(i); });

  const std::vector<size_t>& ends = next.back();
  std::atomic<size_t> taken = 0;
  team.run([&](size_t) {
    for (size_t range, steps = 0; (range = taken++) < ranges;) {
      size_t begin = range ? ends[range - 1] : 0;
      std::span own(entries.begin() + begin, entries.begin() + ends[range]);
      std::ranges::sort(own, [&](const Entry& a, const Entry& b) {
        Team::check_at(++steps);
        return comes_first(a, b);
      });
      std::ranges::transform(own, order.begin() + begin, &Entry::index);
    }
  });
  return order;
}

}  // namespace tokenmill
