// The words that any thread has segmented, with their ids.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "support/buffer.h"
#include "support/common.h"
#include "support/memory.h"

namespace tokenmill {

// A slot is written once, and then stays as it is for as long as the cache lives. So threads need
// no lock, and a full cache is replaced by an empty one. Common words come first, and so get the
// slot at which a search begins.
//
// A short word with few ids lies in its slot. For any other, the slot points to a record.
template <class Id>
class WordCache {
 public:
  static constexpr size_t kShortBytes = 15, kInlineIds = 16 / sizeof(Id);
  static constexpr size_t kMaxBytes = 512, kMaxIds = 512;  // of a word that is kept

  // A short word's bytes, with its size in the top byte.
  struct alignas(16) Key {
    uint64_t low, high;

    // 16 bytes are readable. All long words get the same key, which no slot has.
    [[gnu::always_inline]] void set(const uint8_t* word, size_t size) {
      using Pair = uint64_t __attribute__((vector_size(16)));
      Pair bytes, mask, tag;
      size = std::min(size, kShortBytes + 1);
      std::memcpy(&bytes, word, 16);
      std::memcpy(&mask, &kMasks[size], 16);
      std::memcpy(&tag, &kMasks[size + kShortBytes + 2], 16);
      bytes = (bytes & mask) | tag;
      std::memcpy(this, &bytes, 16);
    }
    // Only its top bits are good.
    uint64_t hash() const { return low * 0x9E3779B97F4A7C15 + high * 0xD6E8FEB86659FD93; }
  };

  struct Word {
    Text text;
    Key key;
    uint64_t hash;

    Word(Text text, Key key) : text(text), key(key), hash(is_short() ? key.hash() : long_hash()) {}
    bool is_short() const { return text.size() <= kShortBytes; }
    bool operator==(const Word& other) const {
      if (hash != other.hash || key.low != other.key.low || key.high != other.key.high)
        return false;
      return is_short() || std::ranges::equal(text, other.text);
    }

   private:
    uint64_t long_hash() const {
      const uint8_t *p = text.data(), *last = p + text.size() - 16;
      uint64_t hash = text.size();
      for (; p < last; p += 16) hash = mix(load64(p) ^ hash, load64(p + 8));
      return mix(load64(last) ^ hash, load64(last + 8));
    }
  };

  class alignas(32) Slot {
   public:
    // If it has this word inline, copies the ids and up to kInlineIds more, and moves `out` on.
    [[gnu::always_inline]] bool copy_if(const Key& key, Id*& out) const {
      uint64_t rest = high_.load(std::memory_order_acquire) ^ key.high;
      if (rest << kCountBits | (low_.load(std::memory_order_relaxed) ^ key.low)) return false;
      std::memcpy(out, ids_, sizeof ids_);
      out += rest >> kCountShift;
      return true;
    }

   private:
    friend WordCache;

    // The key, and in its top bits the number of ids. With a record: the hash, and `tag_of` it.
    std::atomic<uint64_t> low_, high_;
    union {
      Id ids_[kInlineIds];
      struct {
        const Id* ids;  // the word's bytes follow them
        size_t count;
      } record_;
    };
  };

  // What `find` found: perhaps nothing, or another word with the same hash.
  struct Found {
    const Id* ids = nullptr;  // with slack to read, unless they are at most kInlineIds
    uint32_t count = 0;
    bool is_record = false;

    bool is(Text word) const {
      return is_record ? !std::memcmp(ids + count, word.data(), word.size()) : ids != nullptr;
    }
  };

  // Where searches begin. It is a copy, which the compiler can keep in registers.
  struct Homes {
    const Slot* slots;
    int shift;

    const Slot* of(uint64_t hash) const { return slots + (hash >> shift); }
    // The other slot in the same cache line.
    const Slot* beside(const Slot* home) const { return slots + ((home - slots) ^ 1); }
  };

  // `slot_bytes` is a power of two. Records get half as much again.
  explicit WordCache(size_t slot_bytes)
      : slots_(slot_bytes / sizeof(Slot)),
        records_(slot_bytes / 2 / sizeof(Id)),
        shift_(std::countl_zero(slots_.size()) + 1) {}

  size_t slot_bytes() const { return slots_.size() * sizeof(Slot); }
  Homes homes() const { return {slots_.begin(), shift_}; }
  bool is_full() const {
    return words_.load(std::memory_order_relaxed) > slots_.size() / 4 * 3 ||
           used_.load(std::memory_order_relaxed) > records_.size();
  }

  // Fetches the slots that `find` needs, for a word that is not inline in the first two.
  void prefetch(const Word& word) const {
    __builtin_prefetch(&slots_[word.hash >> shift_ ^ 2 * word.is_short()]);
  }

  Found find(const Word& word) const {
    for (size_t home = word.hash >> shift_, step = 0; step < kMaxSteps; ++step) {
      const Slot& slot = slots_[home ^ step];
      uint64_t high = slot.high_.load(std::memory_order_acquire);
      uint64_t low = slot.low_.load(std::memory_order_relaxed);
      if (!high) break;
      if (!((high ^ word.key.high) << kCountBits | (low ^ word.key.low))) {
        return {slot.ids_, uint32_t(high >> kCountShift), false};
      }
      if (!((high ^ tag_of(word)) | (low ^ word.hash))) {
        return {slot.record_.ids, uint32_t(slot.record_.count), true};
      }
    }
    return {};
  }

  // Adds words, as far as there is room. `ids_of(i)` is a span with slack to read.
  void add(std::span<const Word* const> words, auto ids_of) {
    size_t room = kSlack, added = 0;
    for (size_t i = 0; i < words.size(); ++i) room += record_size(*words[i], ids_of(i).size());
    size_t start = room > kSlack ? used_.fetch_add(room, std::memory_order_relaxed) : 0;
    if (start + room > records_.size()) return;
    // A reader looks past a record's end, so all are written before the first can be found.
    Id* record = &records_[start];
    for (size_t i = 0; room > kSlack && i < words.size(); ++i) {
      size_t size = record_size(*words[i], ids_of(i).size());
      if (!size) continue;
      Id* after = copy_with_slack(ids_of(i).data(), ids_of(i).size(), record);
      std::memcpy(after, words[i]->text.data(), words[i]->text.size());
      record += size;
    }
    record = &records_[start];
    for (size_t i = 0; i < words.size(); ++i) {
      std::span<const Id> ids = ids_of(i);
      size_t size = record_size(*words[i], ids.size());
      if (size || is_inline(*words[i], ids.size())) {
        added += publish(*words[i], size ? record : ids.data(), ids.size());
      }
      record += size;
    }
    words_.fetch_add(added, std::memory_order_relaxed);
  }

 private:
  static constexpr int kCountBits = 4, kCountShift = 64 - kCountBits;
  static constexpr size_t kMaxSteps = 16, kSlack = kCopySlack / sizeof(Id);
  // Values of `high` that no short word has, since their size is 0.
  static constexpr uint64_t kLong = uint64_t{1} << 55, kTaken = kLong >> 1, kRecord = kLong >> 2;

  // For each size the mask of a word's bytes, and then for each size its tag.
  alignas(16) static constexpr auto kMasks = [] {
    std::array<std::array<uint64_t, 2>, 2 * (kShortBytes + 2)> masks{};
    for (size_t size = 0; size <= kShortBytes; ++size) {
      for (size_t i = 0; i < size; ++i) masks[size][i / 8] |= uint64_t{0xFF} << (i % 8 * 8);
      masks[size + kShortBytes + 2][1] = uint64_t{size} << 56;
    }
    masks.back()[1] = kLong;
    return masks;
  }();

  static uint64_t tag_of(const Word& word) { return kRecord | word.text.size(); }
  static bool is_inline(const Word& word, size_t ids) {
    return word.is_short() && ids <= kInlineIds;
  }
  // 0 for a word that needs no record, or is too large for one.
  static size_t record_size(const Word& word, size_t ids) {
    bool has_record = !is_inline(word, ids) && word.text.size() <= kMaxBytes && ids <= kMaxIds;
    return (ids + word.text.size() / sizeof(Id) + 1) * has_record;
  }

  // Two threads may add the same word at once. Its second slot is then never found.
  bool publish(const Word& word, const Id* ids, uint64_t count) {
    for (size_t home = word.hash >> shift_, step = 0; step < kMaxSteps; ++step) {
      Slot& slot = slots_[home ^ step];
      uint64_t high = slot.high_.load(std::memory_order_relaxed);
      if (high || !slot.high_.compare_exchange_strong(high, kTaken, std::memory_order_relaxed)) {
        continue;
      }
      bool has_record = !is_inline(word, count);
      if (has_record) {
        slot.record_ = {ids, count};
      } else {
        std::memcpy(slot.ids_, ids, sizeof slot.ids_);
      }
      slot.low_.store(has_record ? word.hash : word.key.low, std::memory_order_relaxed);
      slot.high_.store(has_record ? tag_of(word) : word.key.high | count << kCountShift,
                       std::memory_order_release);
      return true;
    }
    return false;
  }

  Table<Slot> slots_;
  Table<Id> records_;
  int shift_;
  alignas(64) std::atomic<size_t> words_ = 0, used_ = 0;
};

// The cache that is in use. The first is small, and each is larger until they reach their limit.
template <class Id>
class CacheKeeper {
 public:
  // Each thread that works at the same time raises the limit.
  void add_thread() { ++threads_; }

  std::shared_ptr<WordCache<Id>> current() {
    std::shared_ptr<WordCache<Id>> full;  // to be freed outside the lock
    std::lock_guard lock(pool_mutex);
    if (!cache_ || cache_->is_full()) {
      size_t limit = std::min(std::bit_floor(threads_ * kBytesPerThread), kMaxBytes);
      if (threads_ == 1) limit /= 2;  // the smallest memory budgets have one worker
      size_t bytes = cache_ ? std::min(kGrowth * cache_->slot_bytes(), limit) : kFirstBytes;
      full = std::exchange(cache_, std::make_shared<WordCache<Id>>(bytes));
    }
    return cache_;
  }

 private:
  // These count the slots alone.
  static constexpr size_t kFirstBytes = 128 << 10, kGrowth = 32;
  static constexpr size_t kBytesPerThread = 32 << 20, kMaxBytes = 256 << 20;

  std::shared_ptr<WordCache<Id>> cache_;
  std::atomic<size_t> threads_ = 0;
};

}  // namespace tokenmill
