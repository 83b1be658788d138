// Counting words from many threads into one table.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "split/splitter.h"
#include "support/memory.h"

namespace tokenmill {

// Each thread counts in a small cache, which absorbs the common words. What falls out of it goes
// in bulk to the shared table, whose shards lock and grow one at a time. So an added thread costs
// a few megabytes, and there are no per-thread tables to merge at the end.
class WordCounter {
 public:
  struct Words {
    Table<uint8_t> bytes;
    Table<int64_t> offsets;
    Table<uint64_t> counts;
  };

  void count(const Splitter& splitter, const Spans& texts);
  void add(const Spans& words, std::span<const uint64_t> counts);
  // Hands over the words, in no particular order, and leaves the counter empty.
  Words finish(size_t threads);
  // The bytes that the shared table takes. It waits for no lock.
  size_t memory() const;

 private:
  static constexpr int kShardBits = 5;
  static constexpr size_t kShards = 1 << kShardBits, kCacheSlots = 1 << 16;

  struct Slot {
    WordKey key;
    uint64_t count;
  };
  struct Spill : Slot {
    const uint8_t* long_word;
  };

  class Shard {
   public:
    void add(std::span<const Spill> spills);
    void move_to(Words& words, size_t index, size_t offset);
    size_t memory() const { return memory_; }
    size_t words() const { return used_; }
    size_t bytes() const { return bytes_; }

   private:
    // Under a long word's key, `count` is the index of its record: the count, and then the bytes.
    uint64_t* record_of(const Slot& slot) { return &long_words_[slot.count]; }
    Slot* home(const WordKey& key) const {
      return &slots_[mix(key.low, key.high ^ seed_) & (slots_.size() - 1)];
    }
    Slot* after(Slot* slot) const { return ++slot == slots_.end() ? slots_.begin() : slot; }
    void add(const Spill& spill);
    void grow();

    // Words leave a table in the order of its slots. If the next table hashed them the same way,
    // they would pile up in it, and adding two tables would take quadratic time.
    static inline std::atomic<uint64_t> next_seed_;
    uint64_t seed_ = mix(next_seed_++, 0) >> 8;
    std::mutex mutex_;
    Table<Slot> slots_;
    size_t used_ = 0, bytes_ = 0;
    std::atomic<size_t> memory_ = 0;
    std::vector<uint64_t> long_words_;
  };

  struct alignas(32) CacheSlot : Slot {
    uint64_t count_at_miss;  // when another word last wanted the slot
  };
  struct Cache {
    Table<CacheSlot> slots{kCacheSlots};
    std::array<std::vector<Spill>, kShards> spills;
  };

  void count_group(Cache& cache, const WordGroups& group, size_t size);
  void count_miss(Cache& cache, CacheSlot& slot, const WordKey& key);
  void spill(Cache& cache, const Slot& slot, const uint8_t* long_word = nullptr);
  void flush(Cache& cache);

  std::array<Shard, kShards> shards_;
  Pool<Cache> caches_;
};

}  // namespace tokenmill
