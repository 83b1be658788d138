// Pair of ids to rank, by a perfect hash: a look-up reads one slot and never branches.
//
// Pairs fall into small groups, and each group has a "pilot": a number that, hashed with its pairs,
// sends them all to slots of their own. Beside it is a mask, in which each of them has set a bit.
// Most pairs without a rank find their bit clear, and read the first slot, which stays in the
// cache.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "support/common.h"
#include "support/memory.h"

namespace tokenmill {

class RankTable {
 public:
  static constexpr int kIdBits = 21, kRankBits = 22;
  static constexpr uint32_t kNoRank = (1 << kRankBits) - 1;

  // A look-up in three steps, so that other work can be done while its pilot and then its slot
  // are fetched: `start`, `advance` and `rank`.
  struct Probe {
    uint64_t key, place;  // the place is first the key's hash, and then its slot
  };

  RankTable() = default;
  // Takes (left, right, result) triples. A merge's rank is its position, or with `by_result` its
  // result. A repeated pair keeps its last rank.
  RankTable(std::span<const uint32_t> merges, bool by_result) {
    size_t count = merges.size() / 3;
    if (count >= kNoRank) throw std::domain_error("it has more than 4 million merges");
    slots_ = Slots(count + count / 4 + 16);
    groups_ = Groups(count / 3 + 1);
    while (!place_all(merges, by_result)) ++seed_;
  }

  Probe start(uint32_t left, uint32_t right) const {
    uint64_t key = key_of(left, right), hash = mix(key, seed_);
    __builtin_prefetch(&groups_[group_of(hash)]);
    return {key, hash};
  }
  void advance(Probe& probe) const {
    Group group = groups_[group_of(probe.place)];
    size_t may_exist = group.mask >> bit_of(probe.place) & 1;
    probe.place = slot_of(probe.place, group.pilot) & -may_exist;
    __builtin_prefetch(&slots_[probe.place]);
  }
  // Only the entry with the probe's key is left with a rank alone.
  uint32_t rank(const Probe& probe) const {
    return std::min<uint64_t>(slots_[probe.place] ^ probe.key, kNoRank);
  }

  uint32_t rank(uint32_t left, uint32_t right) const {
    Probe probe = start(left, right);
    advance(probe);
    return rank(probe);
  }

 private:
  struct Group {
    uint8_t pilot, mask;
  };

  using Slots = Table<uint64_t, 1 << 17>;
  using Groups = Table<Group, 1 << 15>;
  static constexpr uint64_t kEmpty = UINT64_MAX;

  static uint64_t key_of(uint64_t left, uint64_t right) {
    return (left << kIdBits | right) << kRankBits;
  }
  uint64_t hash_of(uint64_t entry) const { return mix(entry & ~uint64_t{kNoRank}, seed_); }
  size_t group_of(uint64_t hash) const { return (hash >> 32) * groups_.size() >> 32; }
  static int bit_of(uint64_t hash) { return hash & 7; }
  size_t slot_of(uint64_t hash, uint64_t pilot) const {
    return ((hash ^ pilot << 20) * 0x9E3779B97F4A7C15 >> 32) * slots_.size() >> 32;
  }

  // The largest groups go first, while there is most room.
  bool place_all(std::span<const uint32_t> merges, bool by_result) {
    std::ranges::fill(slots_, kEmpty);
    std::ranges::fill(groups_, Group{});
    std::vector<uint64_t> entries(merges.size() / 3);
    std::vector<uint32_t> starts(groups_.size() + 1);
    auto key = [&](size_t rank) { return key_of(merges[3 * rank], merges[3 * rank + 1]); };
    for (size_t rank = 0; rank < entries.size(); ++rank) ++starts[group_of(hash_of(key(rank)))];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (size_t rank = 0; rank < entries.size(); ++rank) {
      entries[--starts[group_of(hash_of(key(rank)))]] =
          key(rank) | (by_result ? merges[3 * rank + 2] & kNoRank : rank);
    }
    std::vector<uint32_t> by_size[kLargeGroup + 1];
    for (size_t group = 0; group < groups_.size(); ++group) {
      by_size[std::min<size_t>(starts[group + 1] - starts[group], kLargeGroup)].push_back(group);
    }
    std::vector<uint8_t> taken(slots_.size());  // unlike the slots, it stays in the CPU's cache
    std::vector<uint64_t> hashes;
    for (size_t size = kLargeGroup; size; --size) {
      for (uint32_t group : by_size[size]) {
        std::span own = distinct({&entries[starts[group]], starts[group + 1] - starts[group]});
        hashes.resize(own.size());
        std::ranges::transform(own, hashes.begin(), [&](uint64_t entry) { return hash_of(entry); });
        auto& [pilot, mask] = groups_[group];
        if (!find_pilot(hashes, taken, pilot)) return false;
        for (size_t i = 0; i < own.size(); ++i) {
          slots_[slot_of(hashes[i], pilot)] = own[i];
          mask |= 1 << bit_of(hashes[i]);
        }
      }
    }
    return true;
  }

  // Keeps the entry with the last rank of each pair.
  static std::span<uint64_t> distinct(std::span<uint64_t> entries) {
    std::ranges::sort(entries, std::greater());
    // Clang 14 cannot compile GCC's std::ranges::subrange, which std::ranges::unique returns.
    auto is_same_pair = [](uint64_t a, uint64_t b) { return (a ^ b) <= kNoRank; };
    auto end = std::unique(entries.begin(), entries.end(), is_same_pair);
    return entries.first(end - entries.begin());
  }

  // Finds a pilot that sends the hashes to free slots, and takes those.
  bool find_pilot(std::span<const uint64_t> hashes, std::span<uint8_t> taken,
                  uint8_t& found) const {
    for (uint32_t pilot = 0; pilot <= UINT8_MAX; ++pilot) {
      uint8_t clashes = 0;
      for (uint64_t hash : hashes) clashes |= taken[slot_of(hash, pilot)];
      if (clashes) continue;
      // Two of them may still want the same slot.
      for (uint64_t hash : hashes) clashes |= std::exchange(taken[slot_of(hash, pilot)], 1);
      found = pilot;
      if (!clashes) return true;
      for (uint64_t hash : hashes) taken[slot_of(hash, pilot)] = 0;
    }
    return false;
  }

  static constexpr size_t kLargeGroup = 10;
  Slots slots_;
  Groups groups_;
  uint64_t seed_ = 0;
};

}  // namespace tokenmill
