#include "count/word_counter.h"

#include <algorithm>

#include "support/team.h"

namespace tokenmill {
namespace {

// The key of a short word, without a branch. All long words get one that no slot of a cache has.
// 16 bytes have to be readable.
inline WordKey short_key(const uint8_t* word, size_t size) {
  struct alignas(32) Form {
    uint64_t low_mask, high_mask, tag;
  };
  static constexpr auto forms = [] {
    std::array<Form, WordKey::kInlineBytes + 2> table{};
    for (size_t n = 0; n <= WordKey::kInlineBytes; ++n) {
      for (size_t i = 0; i < n; ++i)
        (i < 8 ? table[n].low_mask : table[n].high_mask) |= uint64_t{0xFF} << (i % 8 * 8);
      table[n].tag = uint64_t{n} << 56;
    }
    table.back().tag = WordKey::kLongTag;
    return table;
  }();
  const Form& form = forms[std::min(size, forms.size() - 1)];
  return {load64(word) & form.low_mask, (load64(word + 8) & form.high_mask) | form.tag};
}

}  // namespace

void WordCounter::Shard::grow() {
  Table<Slot> old = std::exchange(slots_, Table<Slot>(std::max<size_t>(128, 2 * slots_.size())));
  for (const Slot& entry : old) {
    if (entry.key.empty()) continue;
    Slot* slot = home(entry.key);
    while (!slot->key.empty()) slot = after(slot);
    *slot = entry;
  }
}

inline void WordCounter::Shard::add(const Spill& spill) {
  const WordKey& key = spill.key;
  Slot* slot = home(key);
  for (; !slot->key.empty(); slot = after(slot)) {
    if (!(slot->key == key)) continue;
    if (!key.is_long()) {
      slot->count += spill.count;
      return;
    }
    uint64_t* record = record_of(*slot);
    if (std::memcmp(record + 1, spill.long_word, key.size()) == 0) {
      *record += spill.count;
      return;
    }
  }
  *slot = spill;
  if (key.is_long()) {
    slot->count = long_words_.size();
    long_words_.resize(slot->count + 1 + (key.size() + 7) / 8);
    *record_of(*slot) = spill.count;
    std::memcpy(record_of(*slot) + 1, spill.long_word, key.size());
  }
  bytes_ += key.size();
  if (++used_ * 4 > slots_.size() * 3) grow();
}

void WordCounter::Shard::add(std::span<const Spill> spills) {
  constexpr size_t kAhead = 16;
  std::lock_guard lock(mutex_);
  if (!slots_.size()) grow();
  for (size_t i = 0; i < spills.size() + 2 * kAhead; ++i) {
    if (i < spills.size()) {
      // A search often runs on into the next cache line.
      const Slot* first = home(spills[i].key);
      __builtin_prefetch(first);
      __builtin_prefetch(reinterpret_cast<const char*>(first) + 64);
    }
    if (size_t next = i - kAhead; next < spills.size() && spills[next].long_word) {
      Slot* slot = home(spills[next].key);
      while (!slot->key.empty() && !(slot->key == spills[next].key)) slot = after(slot);
      if (!slot->key.empty()) __builtin_prefetch(record_of(*slot));
      __builtin_prefetch(spills[next].long_word);
    }
    if (i >= 2 * kAhead) add(spills[i - 2 * kAhead]);
  }
  memory_.store(slots_.bytes() + long_words_.capacity() * sizeof(uint64_t),
                std::memory_order_relaxed);
}

void WordCounter::Shard::move_to(Words& words, size_t index, size_t offset) {
  for (const Slot& slot : std::exchange(slots_, {})) {
    if (slot.key.empty()) continue;
    const uint64_t* record = slot.key.is_long() ? record_of(slot) : nullptr;
    std::memcpy(&words.bytes[offset], record ? record + 1 : static_cast<const void*>(&slot.key),
                slot.key.size());
    words.counts[index] = record ? *record : slot.count;
    words.offsets[++index] = offset += slot.key.size();
  }
  std::exchange(long_words_, {});
  memory_ = used_ = bytes_ = 0;
}

size_t WordCounter::memory() const {
  size_t bytes = 0;
  for (const Shard& shard : shards_) bytes += shard.memory();
  return bytes;
}

inline void WordCounter::spill(Cache& cache, const Slot& slot, const uint8_t* long_word) {
  constexpr size_t kSpillsPerLock = 512;
  size_t shard = slot.key.hash() >> (64 - kShardBits);
  std::vector<Spill>& spills = cache.spills[shard];
  spills.push_back({slot, long_word});
  if (spills.size() == kSpillsPerLock) {
    shards_[shard].add(spills);
    spills.clear();
  }
}

// Spills point into the caller's text, so none may outlast the call.
void WordCounter::flush(Cache& cache) {
  for (size_t shard = 0; shard < kShards; ++shard) {
    if (!cache.spills[shard].empty()) shards_[shard].add(cache.spills[shard]);
    cache.spills[shard].clear();
  }
}

// A word that has been counted since the last miss keeps its slot. So the many words that occur
// once pass the cache by, and do not push the common ones out.
inline void WordCounter::count_miss(Cache& cache, CacheSlot& slot, const WordKey& key) {
  if (slot.key == key) {  // an earlier miss of the same block has brought it in
    ++slot.count;
    return;
  }
  Slot both[2] = {slot, {key, 1}};
  bool stays = slot.count != slot.count_at_miss;
  slot = {both[!stays], both[!stays].count};
  if (!both[stays].key.empty()) spill(cache, both[stays]);
}

// Takes each step for a block of words, since hits and misses come in no order that the CPU could
// guess.
inline void WordCounter::count_group(Cache& cache, const WordGroups& group, size_t size) {
  constexpr size_t kBlock = 64;
  CacheSlot* const slots = cache.slots.begin();
  const uint8_t* const text = group.text();
  const uint32_t* const bounds = group.bounds();
  const bool is_near_limit = group.limit() - text - bounds[size] < 16;
  WordKey keys[kGroupCapacity];
  CacheSlot* homes[kGroupCapacity];
  auto fetch = [&](size_t i, WordKey key) {
    keys[i] = key;
    __builtin_prefetch(homes[i] = slots + key.hash() % kCacheSlots);
  };
  if (is_near_limit) [[unlikely]] {
    for (size_t i = 0; i < size; ++i) fetch(i, group.key(i));
  } else {
    for (size_t i = 0; i < size; ++i)
      fetch(i, short_key(text + bounds[i], bounds[i + 1] - bounds[i]));
  }
  for (size_t first = 0; first < size; first += kBlock) {
    uint64_t misses = 0;
    size_t end = std::min(first + kBlock, size);
    for (size_t i = end; i-- > first;) {
      bool hit = homes[i]->key == keys[i];
      homes[i]->count += hit;
      misses = 2 * misses + !hit;
    }
    for (; misses; misses &= misses - 1) {
      size_t i = first + std::countr_zero(misses);
      if (keys[i].is_long()) {
        spill(cache, {group.key(i), 1}, group.word(i).data());
      } else {
        count_miss(cache, *homes[i], keys[i]);
      }
    }
  }
}

void WordCounter::count(const Splitter& splitter, const Spans& texts) {
  auto cache = caches_.borrow();
  for (size_t text = 0; text < texts.size(); ++text) {
    WordGroups groups(splitter, texts[text], texts.limit());
    while (size_t size = groups.next()) count_group(*cache, groups, size);
    check_interrupt_at(text);
  }
  flush(*cache);
  caches_.give_back(std::move(cache));
}

void WordCounter::add(const Spans& words, std::span<const uint64_t> counts) {
  Cache cache;
  for (size_t i = 0; i < words.size(); ++i) {
    Text word = words[i];
    if (word.empty() || !counts[i]) continue;
    WordKey key = WordKey::of(word.data(), word.size(), words.limit());
    spill(cache, {key, counts[i]}, key.is_long() ? word.data() : nullptr);
    check_interrupt_at(i);
  }
  flush(cache);
}

WordCounter::Words WordCounter::finish(size_t threads) {
  for (auto& cache : caches_.take_all()) {
    for (const Slot& slot : cache->slots) {
      if (!slot.key.empty()) spill(*cache, slot);
    }
    flush(*cache);
  }
  std::array<size_t, kShards + 1> indices{}, offsets{};
  for (size_t i = 0; i < kShards; ++i) {
    indices[i + 1] = indices[i] + shards_[i].words();
    offsets[i + 1] = offsets[i] + shards_[i].bytes();
  }
  Words words{Table<uint8_t>(offsets.back()), Table<int64_t>(indices.back() + 1),
              Table<uint64_t>(indices.back())};
  std::atomic<size_t> next = 0;
  // A shard is held twice while it moves, so only a few move at once.
  Team(std::min(threads, kShards / 8)).run([&](size_t) {
    for (size_t i; (i = next++) < kShards; Team::check())
      shards_[i].move_to(words, indices[i], offsets[i]);
  });
  return words;
}

}  // namespace tokenmill
