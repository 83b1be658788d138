// The pairs of neighbouring tokens that the parity trainer keeps track of.
#pragma once

#include <memory>
#include <vector>

#include "train/merged_words.h"

namespace tokenmill {

struct Pair {
  PairKey key;
  int64_t count = 0;
  uint32_t size = 0;
  // Ascending, some of them out of date. Null if the pair is not tracked.
  std::unique_ptr<uint32_t[]> positions = nullptr;

  void make_room(size_t capacity) {
    positions = std::make_unique_for_overwrite<uint32_t[]>(capacity);
    size = 0;
  }
};

class PairTable {
 public:
  std::vector<Pair> pairs;

  Pair* find(PairKey key) {
    uint32_t number = slot(key).number;
    return number ? &pairs[number - 1] : nullptr;
  }
  Pair& find_or_add(PairKey key) {
    Pair* known = find(key);
    return known ? *known : add(key);
  }
  Pair& add(PairKey key) {
    if (pairs.size() * 2 >= slots_.size()) {
      slots_ = Table<Slot>(slots_.size() * 4);
      for (uint32_t i = 0; i < pairs.size(); ++i) slot(pairs[i].key) = {pairs[i].key, i + 1};
    }
    slot(key) = {key, uint32_t(pairs.size() + 1)};
    return pairs.emplace_back(Pair{key});
  }

 private:
  struct Slot {
    PairKey key;
    uint32_t number;  // index in `pairs`, plus one
  };

  Slot& slot(PairKey key) {
    size_t mask = slots_.size() - 1, i = mix(key, 0) & mask;
    while (slots_[i].number && slots_[i].key != key) i = (i + 1) & mask;
    return slots_[i];
  }

  Table<Slot> slots_{1 << 10};
};

// A pair in a queue, with the count that it had when it went in.
struct Candidate {
  int64_t count;
  PairKey key;
};

}  // namespace tokenmill
