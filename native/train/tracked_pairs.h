// The pairs that may yet merge, with their counts and positions.
//
// All pairs with a token come into being in the merge that makes it. So pairs are grouped by their
// newer token and its side, and each group is a hash table that one thread builds once, at its
// final size. After that only counts change, and no lock is needed.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "train/merged_words.h"

namespace tokenmill {

// Lists of positions are filled side by side, too many for the CPU to foresee.
inline void prefetch_after(const uint32_t* position) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(position) + 64), 1);
}

struct TrackedPair {
  PairKey key;
  std::atomic<int64_t> count;
  uint32_t start, size;  // of its positions, among those of its group. A free slot has none.
};

class TrackedPairs {
 public:
  static size_t group_of(PairKey key) {
    size_t left = left_of(key), right = right_of(key);
    return left > right ? 2 * left + 1 : 2 * right;
  }
  // Whether a group's pairs have their older token after the newer.
  static bool is_after(size_t group) { return group % 2; }
  // The pair of a group that has this older token.
  static PairKey key_in(size_t group, uint32_t other) {
    return is_after(group) ? pair_key(group / 2, other) : pair_key(other, group / 2);
  }

  // Each merged occurrence lists two positions at most, and takes a token away. So room for three
  // times the cells is always enough. Only what is in use takes memory.
  explicit TrackedPairs(size_t cells) : positions_(3 * cells) {}

  // Forgets all pairs. From now on, those below this floor are of no interest.
  void restart(size_t tokens, int64_t floor) {
    groups_.clear();
    add_tokens(tokens);
    floor_ = floor;
    used_ = 0;
  }
  int64_t floor() const { return floor_; }
  void add_tokens(size_t tokens) {
    groups_.resize(2 * tokens);
    lists_.resize(2 * tokens);
  }

  // Any thread may take room for a group's positions.
  uint32_t* take_room(size_t positions) {
    return positions_.begin() + used_.fetch_add(positions, std::memory_order_relaxed);
  }

  // Makes a group's table. Add its pairs, and then call `place_lists`.
  void open_group(size_t group, size_t pairs, uint32_t* lists) {
    uint32_t capacity = pairs + pairs / 2 + 1;
    groups_[group] = {std::make_unique<TrackedPair[]>(capacity), capacity, 0};
    lists_[group] = lists;
  }
  TrackedPair& add(PairKey key, int64_t count, uint32_t size) {
    Group& group = groups_[group_of(key)];
    group.filter |= bit_of(key);
    TrackedPair& pair = group.slot(key);
    pair.key = key;
    pair.count.store(count, std::memory_order_relaxed);
    pair.size = size;
    return pair;
  }
  // Gives each pair of a group its stretch of the group's room, and visits it.
  void place_lists(size_t group, auto visit) {
    for (uint32_t start = 0; TrackedPair& pair : groups_[group].pairs()) {
      if (!pair.size) continue;
      pair.start = std::exchange(start, start + pair.size);
      visit(pair);
    }
  }

  // Ascending, and some of them out of date.
  std::span<uint32_t> positions_of(const TrackedPair& pair) const {
    return {lists_[group_of(pair.key)] + pair.start, pair.size};
  }

  // A look-up has three steps, so that many can overlap: the group, the slot, and the count.
  void prefetch_group(PairKey key) const { __builtin_prefetch(&groups_[group_of(key)]); }
  // Returns false for most pairs that are not tracked.
  bool may_have(PairKey key) const { return groups_[group_of(key)].filter & bit_of(key); }
  void prefetch_slot(PairKey key) const { __builtin_prefetch(groups_[group_of(key)].home(key), 1); }
  // Any thread may lower a count, in a group that is finished. It has to pass `may_have`.
  void lower(PairKey key, int64_t count) {
    TrackedPair& pair = groups_[group_of(key)].slot(key);
    if (pair.size) pair.count.fetch_sub(count, std::memory_order_relaxed);
  }

  // Now and then, closes the gaps that the positions of pairs below the floor leave.
  void tidy() {
    if (used_ <= compact_at_) return;
    if (compact_at_) compact();
    // The last bound keeps a few positions from causing many walks over all groups.
    compact_at_ = std::max({compact_at_, used_ + used_ / kSlack, positions_.size() / 16});
  }

 private:
  static constexpr size_t kSlack = 4;  // the positions may grow by one part in so many

  void compact() {
    std::vector<uint32_t> order;
    for (size_t group = 0; group < groups_.size(); ++group) {
      if (groups_[group].capacity) order.push_back(group);
    }
    std::ranges::sort(order, {}, [&](uint32_t group) { return lists_[group]; });
    uint32_t* out = positions_.begin();
    for (uint32_t group : order) {
      const uint32_t* old = std::exchange(lists_[group], out);
      for (TrackedPair& pair : groups_[group].pairs()) {
        if (pair.count < floor_) continue;
        std::memmove(out, old + pair.start, pair.size * sizeof *out);
        pair.start = out - lists_[group];
        out += pair.size;
      }
      check_interrupt();
    }
    used_ = out - positions_.begin();
  }

  struct Group {
    std::unique_ptr<TrackedPair[]> slots;
    uint32_t capacity = 0;
    uint32_t filter = 0;  // has the bit of each of its pairs

    std::span<TrackedPair> pairs() const { return {slots.get(), capacity}; }
    TrackedPair* home(PairKey key) const { return &slots[(hash_of(key) >> 32) * capacity >> 32]; }
    // The pair's slot, or else a free one.
    TrackedPair& slot(PairKey key) const {
      TrackedPair* pair = home(key);
      while (pair->size && pair->key != key) {
        if (++pair == slots.get() + capacity) pair = slots.get();
      }
      return *pair;
    }
  };

  static uint64_t hash_of(PairKey key) { return mix(key, 0); }
  static uint32_t bit_of(PairKey key) { return uint32_t{1} << hash_of(key) % 32; }

  std::vector<Group> groups_;
  std::vector<uint32_t*> lists_;  // where each group's positions begin
  Table<uint32_t> positions_;
  size_t compact_at_ = 0;
  int64_t floor_ = 0;
  alignas(64) std::atomic<size_t> used_ = 0;
};

}  // namespace tokenmill
