// Turning the occurrences of a token into the tracked pairs on one of its sides.
#pragma once

#include "train/tracked_pairs.h"

namespace tokenmill {

// Calls `write(read(i))` for each i below `size`, with several reads before their writes. That is
// much faster where the CPU may not let a load pass a store whose address it does not know yet.
void read_then_write(size_t size, auto read, auto write) {
  size_t i = 0;
  for (; i + 4 <= size; i += 4) {
    auto a = read(i), b = read(i + 1), c = read(i + 2), d = read(i + 3);
    write(a), write(b), write(c), write(d);
    Team::check_at(i / 4);
  }
  for (; i < size; ++i) write(read(i));
}

// Returns room for so many items in a buffer, whose content is lost. Only what is used takes
// memory.
template <class Item>
Item* room_in(Table<Item>& buffer, size_t size) {
  if (buffer.size() < size) buffer = Table<Item>(size + size / 2);
  return buffer.begin();
}

// Each thread has one.
template <class Cell>
class alignas(64) GroupBuilder {
 public:
  using Words = MergedWords<Cell>;
  using Occurrence = typename Words::Occurrence;
  using Occurrences = std::span<const Occurrence>;

  // What it has found. The trainer takes these over between steps.
  std::vector<std::pair<TrackedPair*, int64_t>> added;  // each with its count
  std::vector<PairKey> refused;                         // common enough, but barred or forbidden
  int64_t best_below_floor = 0;

  GroupBuilder(const Words& words, TrackedPairs& pairs) : words_(words), pairs_(pairs) {}

  bool can_win(PairKey key, int64_t count) {
    if (count < pairs_.floor()) {
      best_below_floor = std::max(best_below_floor, count);
      return false;
    }
    if (words_.allowed(key)) return true;
    if (!words_.is_too_long(key)) refused.push_back(key);
    return false;
  }

  // Visits each distinct neighbour on a group's side with its count, and tracks the pairs that can
  // ever win. Their positions go to `lists`, or to new room if that is null.
  void build(size_t group, std::span<const Occurrences> sources, uint32_t* lists, auto visit) {
    const Side side = TrackedPairs::is_after(group) ? &Occurrence::after : &Occurrence::before;
    std::span<const Cell> neighbours = sum_up(sources, side);
    size_t listed = 0;
    common_.clear();
    for (Cell token : neighbours) {
      Sum& sum = sums_[slot_of(token)];
      if (token != Words::kNoToken) {
        visit(token, sum.count);
        if (can_win(TrackedPairs::key_in(group, token), sum.count)) {
          common_.push_back(token);
          listed += sum.size;
          continue;
        }
      }
      sum.next = &discarded_;
      sum.size = 0;
    }
    if (listed) {
      track_common(group, lists ? lists : pairs_.take_room(listed));
      list_positions(sources, side);
    }
    for (Cell token : neighbours) sums_[slot_of(token)] = {};
  }

 private:
  using Side = const Cell Occurrence::*;

  // The occurrences that have one token beside them. Once they are summed, it says where their
  // positions go, and `size` is the step to the next.
  struct Sum {
    union {
      int64_t count;
      uint32_t* next;
    };
    uint32_t size;
    uint32_t shift;  // how far before an occurrence the pair starts
  };

  // `kNoToken` gets a sum too, which saves a branch for each occurrence.
  static size_t slot_of(Cell token) { return Cell(token + 1); }

  // Returns the distinct neighbours.
  std::span<const Cell> sum_up(std::span<const Occurrences> sources, Side side) {
    sums_.resize(words_.token_count() + 1);
    Cell *const first = room_in(neighbours_, sums_.size()), *last = first;
    Sum* const sums = sums_.data();
    const Band* const bands = words_.bands().data();
    for (Occurrences source : sources) {
      auto read = [&](size_t i) {
        return std::pair(&sums[slot_of(source[i].*side)], bands[source[i].band].count);
      };
      read_then_write(source.size(), read, [&](std::pair<Sum*, int64_t> found) {
        auto [sum, count] = found;
        if (!sum->size++) [[unlikely]]
          *last++ = sum - sums - 1;
        sum->count += count;
      });
    }
    return {first, last};
  }

  void track_common(size_t group, uint32_t* lists) {
    pairs_.open_group(group, common_.size(), lists);
    for (Cell token : common_) {
      const Sum& sum = sums_[slot_of(token)];
      pairs_.add(TrackedPairs::key_in(group, token), sum.count, sum.size);
    }
    const bool is_after = TrackedPairs::is_after(group);
    pairs_.place_lists(group, [&](TrackedPair& pair) {
      Cell token = is_after ? right_of(pair.key) : left_of(pair.key);
      Sum& sum = sums_[slot_of(token)];
      added.emplace_back(&pair, sum.count);
      sum.next = lists + pair.start;
      sum.size = 1;
      sum.shift = is_after ? 0 : words_.length_of(token);
    });
  }

  void list_positions(std::span<const Occurrences> sources, Side side) {
    Sum* const sums = sums_.data();
    for (Occurrences source : sources) {
      auto read = [&](size_t i) {
        return std::pair(&sums[slot_of(source[i].*side)], source[i].position);
      };
      read_then_write(source.size(), read, [](std::pair<Sum*, uint32_t> found) {
        auto [sum, position] = found;
        uint32_t* out = sum->next;
        prefetch_after(out);
        sum->next = out + sum->size;
        *out = position - sum->shift;
      });
    }
  }

  const Words& words_;
  TrackedPairs& pairs_;
  std::vector<Sum> sums_;  // by `slot_of` a token; all zero between groups
  Table<Cell> neighbours_;
  std::vector<Cell> common_;
  uint32_t discarded_ = 0;
};

}  // namespace tokenmill
