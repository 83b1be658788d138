// Counting all pairs of the words afresh, and tracking those that reach a floor.
#pragma once

#include "train/group_builder.h"

namespace tokenmill {

template <class Cell>
class PairCensus {
  using Builder = GroupBuilder<Cell>;

 public:
  // There is a builder and a part of the words for each of the team's threads.
  PairCensus(const MergedWords<Cell>& words, TrackedPairs& pairs, std::span<Builder> builders,
             Team& team)
      : words_(words), pairs_(pairs), builders_(builders), team_(team) {}

  void take(int64_t floor) {
    pairs_.restart(words_.token_count(), floor);
    if (!words_.merge_count() && words_.token_count() <= 256) return count_byte_pairs();
    count_any_pairs();
  }

 private:
  // Sorts all positions by their groups, and then builds each group in the place of its positions.
  void count_any_pairs() {
    const size_t groups = 2 * words_.token_count();
    std::vector<std::vector<uint32_t>> next(team_.size());  // by part and group
    auto for_each_pair = [&](auto visit) {
      team_.run([&](size_t i) {
        next[i].resize(groups);
        uint32_t* own = next[i].data();
        const Part& part = words_.parts()[i];
        words_.for_each_pair(part.begin, part.end, [&](PairKey key, uint32_t position) {
          visit(own[TrackedPairs::group_of(key)], position);
        });
      });
    };
    for_each_pair([](uint32_t& size, uint32_t) { ++size; });
    uint32_t total = 0;
    for (size_t group = 0; group < groups; ++group) {
      for (std::vector<uint32_t>& own : next) total += std::exchange(own[group], total);
    }
    uint32_t* sorted = pairs_.take_room(total);
    for_each_pair([&](uint32_t& index, uint32_t position) { sorted[index++] = position; });
    build_groups(sorted, next.back());
  }

  void build_groups(uint32_t* sorted, std::span<const uint32_t> ends) {
    constexpr size_t kGroupsAtOnce = 16, kAhead = MergedWords<Cell>::kAhead;
    const Cell* cells = words_.cells().data();
    std::atomic<size_t> taken = 0;
    team_.run([&](size_t thread) {
      Table<typename Builder::Occurrence> buffer;
      for (size_t first; (first = taken.fetch_add(kGroupsAtOnce)) < ends.size();) {
        size_t last = std::min(first + kGroupsAtOnce, ends.size()) - 1;
        for (size_t group = first; group <= last; ++group) {
          size_t begin = group ? ends[group - 1] : 0, size = ends[group] - begin;
          auto* found = room_in(buffer, size);
          for (size_t i = begin; i < begin + size; Team::check_at(++i)) {
            if (i + kAhead < ends[last]) words_.prefetch(sorted[i + kAhead], 2);
            uint32_t left = sorted[i], right = left + words_.length_of(cells[left]);
            uint32_t newer = TrackedPairs::is_after(group) ? left : right;
            found[i - begin] = {newer, words_.band_at(left), cells[left], cells[right]};
          }
          typename Builder::Occurrences source(found, size);
          builders_[thread].build(group, {&source, 1}, sorted + begin, [](Cell, int64_t) {});
        }
      }
    });
  }

  // The usual first count needs no sorting, and no branch at the ends of words. A word's end counts
  // as one more byte.
  static constexpr size_t kBytePairs = 257 * 257;
  static size_t index_of(size_t left, size_t right) {
    return std::min<size_t>(left, 256) * 257 + std::min<size_t>(right, 256);
  }
  static size_t index_of(PairKey key) { return index_of(left_of(key), right_of(key)); }

  struct Sum {
    int64_t count;
    uint32_t size;
  };
  struct alignas(64) BytePairs {  // of one part
    std::vector<Sum> sums;
    std::vector<uint32_t*> next;  // where each pair's next position goes
    uint32_t discarded;
  };

  void count_byte_pairs() {
    std::vector<BytePairs> parts(team_.size());
    team_.run([&](size_t i) { sum_up(words_.parts()[i], parts[i]); });
    for (size_t group = 0; group < 2 * words_.token_count(); ++group) track(group, parts);
    team_.run([&](size_t i) { list_positions(words_.parts()[i], parts[i]); });
  }

  void sum_up(Part part, BytePairs& found) const {
    found.sums.resize(kBytePairs);
    found.next.assign(kBytePairs, &found.discarded);
    Sum* sums = found.sums.data();
    for (uint32_t at = part.begin, step = 0; at < part.end; Team::check_at(++step)) {
      const Band band = words_.bands()[words_.band_at(at)];
      const Cell* cells = &words_.cells()[at];
      auto read = [&](size_t i) { return &sums[index_of(cells[i], cells[i + 1])]; };
      read_then_write(band.end - at - 1, read, [&](Sum* sum) {
        sum->count += band.count;
        ++sum->size;
      });
      at = band.end;
    }
  }

  void track(size_t group, std::span<BytePairs> parts) {
    std::vector<std::pair<PairKey, Sum>> common;
    size_t listed = 0;
    for (size_t other = 0; other < group / 2 + !TrackedPairs::is_after(group); ++other) {
      PairKey key = TrackedPairs::key_in(group, other);
      Sum whole{};
      for (const BytePairs& part : parts) {
        whole.count += part.sums[index_of(key)].count;
        whole.size += part.sums[index_of(key)].size;
      }
      if (!builders_[0].can_win(key, whole.count)) continue;
      common.emplace_back(key, whole);
      listed += whole.size;
    }
    if (!listed) return;
    uint32_t* next = pairs_.take_room(listed);
    pairs_.open_group(group, common.size(), next);
    for (auto [key, sum] : common) pairs_.add(key, sum.count, sum.size);
    pairs_.place_lists(group, [&](TrackedPair& pair) {
      builders_[0].added.emplace_back(&pair, pair.count);
      size_t index = index_of(pair.key);
      for (BytePairs& part : parts)
        part.next[index] = std::exchange(next, next + part.sums[index].size);
    });
  }

  void list_positions(Part part, BytePairs& found) const {
    if (part.begin == part.end) return;
    const Cell* cells = &words_.cells()[part.begin];
    uint32_t **nexts = found.next.data(), *nowhere = &found.discarded, at = part.begin;
    auto read = [&](size_t i) { return &nexts[index_of(cells[i], cells[i + 1])]; };
    read_then_write(part.end - part.begin - 1, read, [&](uint32_t** next) {
      uint32_t* out = *next;
      prefetch_after(out);
      *next = out + (out != nowhere);
      *out = at++;
    });
  }

  const MergedWords<Cell>& words_;
  TrackedPairs& pairs_;
  std::span<Builder> builders_;
  Team& team_;
};

}  // namespace tokenmill
