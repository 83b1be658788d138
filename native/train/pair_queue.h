// Tracked pairs in the order in which they would merge.
#pragma once

#include <queue>

#include "train/tracked_pairs.h"

namespace tokenmill {

// Only the pairs near the best count are in a heap. The others wait unsorted, by the leading bits
// of their counts, and most have fallen below the floor when their turn comes.
template <class TieGoesLater>
class PairQueue {
 public:
  explicit PairQueue(TieGoesLater ties) : heap_(MergesLater{ties}) {}

  // The queue has to be empty.
  void restart(int64_t floor) {
    floor_ = floor;
    level_ = waiting_.size();
  }

  void push(TrackedPair* pair, int64_t count) {
    if (count < floor_) return;
    size_t level = level_of(count);
    if (level >= level_) return heap_.push({count, pair->key, pair});
    waiting_[level].push_back(pair);
  }

  // Returns the best pair, or null. A count may have fallen since its pair went in.
  TrackedPair* best() {
    while (true) {
      while (heap_.empty()) {
        if (!level_) return nullptr;
        admit(std::exchange(waiting_[--level_], {}));
      }
      Entry top = heap_.top();
      int64_t count = top.pair->count;
      if (count == top.count) return top.pair;
      heap_.pop();
      push(top.pair, count);
    }
  }

  // Removes the pair that `best` has just returned.
  void pop() {
    heap_.pop();
    if (!heap_.empty()) __builtin_prefetch(heap_.top().pair);
  }

 private:
  static constexpr int kBits = 5;  // after a count's first

  struct Entry {
    int64_t count;
    PairKey key;
    TrackedPair* pair;
  };
  struct MergesLater {
    TieGoesLater ties;

    bool operator()(const Entry& a, const Entry& b) const {
      return a.count != b.count ? a.count < b.count : ties(a.key, b.key);
    }
  };

  static size_t level_of(uint64_t count) {
    size_t dropped = std::max<int>(std::bit_width(count), kBits + 1) - (kBits + 1);
    return (dropped << kBits) + (count >> dropped);
  }

  void admit(const std::vector<TrackedPair*>& pairs) {
    constexpr size_t kAhead = 16;
    for (size_t i = 0; i < pairs.size(); check_interrupt_at(++i)) {
      if (i + kAhead < pairs.size()) __builtin_prefetch(pairs[i + kAhead]);
      push(pairs[i], pairs[i]->count);
    }
  }

  int64_t floor_ = 0;
  size_t level_ = 0;  // pairs of this level and above are in the heap
  std::vector<std::vector<TrackedPair*>> waiting_{size_t{64} << kBits};
  std::priority_queue<Entry, std::vector<Entry>, MergesLater> heap_;
};

}  // namespace tokenmill
