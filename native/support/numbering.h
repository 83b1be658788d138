// Texts, numbered in the order in which they were added.
#pragma once

#include <algorithm>
#include <vector>

#include "support/common.h"

namespace tokenmill {

class Numbering {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  explicit Numbering(size_t room) : slots_(std::bit_ceil(2 * room + 2)) {}

  size_t size() const { return offsets_.size() - 1; }
  size_t bytes() const { return bytes_.size(); }
  Text operator[](size_t number) const {
    return {bytes_.data() + offsets_[number], bytes_.data() + offsets_[number + 1]};
  }

  // The number of each of `texts`, or kAbsent. A look-up waits for memory three times, so each of
  // those steps is begun for a group of texts before the next.
  std::vector<uint32_t> find_all(const Numbering& texts) const {
    constexpr size_t kGroup = 64;
    std::vector<uint32_t> numbers(texts.size());
    for (size_t first = 0; first < texts.size(); first += kGroup) {
      size_t count = std::min(kGroup, texts.size() - first);
      uint32_t hashes[kGroup], likely[kGroup];
      for (size_t i = 0; i < count; ++i) {
        hashes[i] = hash_text(texts[first + i]);
        __builtin_prefetch(&slots_[hashes[i] & (slots_.size() - 1)]);
      }
      for (size_t i = 0; i < count; ++i) {
        likely[i] = std::min<size_t>(
            slots_[place_of(hashes[i], [](uint32_t) { return true; })].number, size());
        __builtin_prefetch(&offsets_[likely[i]]);
      }
      for (size_t i = 0; i < count; ++i) __builtin_prefetch(bytes_.data() + offsets_[likely[i]]);
      for (size_t i = 0; i < count; ++i)
        numbers[first + i] = slots_[place_of(texts[first + i], hashes[i])].number;
    }
    return numbers;
  }

  // Returns the text's number. A new one gets the next.
  uint32_t add(Text text) {
    uint32_t hash = hash_text(text);
    Slot& slot = slots_[place_of(text, hash)];
    if (slot.number != kAbsent) return slot.number;
    if (2 * size() + 2 > slots_.size()) {
      grow();
      return add(text);
    }
    bytes_.insert(bytes_.end(), text.begin(), text.end());
    offsets_.push_back(bytes_.size());
    slot = {hash, uint32_t(size() - 1)};
    return slot.number;
  }

 private:
  struct Slot {
    uint32_t hash = 0, number = kAbsent;
  };

  // The first slot for this hash that is empty, or whose number is wanted.
  size_t place_of(uint32_t hash, auto is_wanted) const {
    for (size_t at = hash;; ++at) {
      const Slot& slot = slots_[at &= slots_.size() - 1];
      if (slot.number == kAbsent || (slot.hash == hash && is_wanted(slot.number))) return at;
    }
  }
  size_t place_of(Text text, uint32_t hash) const {
    return place_of(hash,
                    [&](uint32_t number) { return std::ranges::equal((*this)[number], text); });
  }

  void grow() {
    std::vector<Slot> larger(2 * slots_.size());
    for (Slot slot : slots_) {
      if (slot.number == kAbsent) continue;
      size_t at = slot.hash;
      while (larger[at &= larger.size() - 1].number != kAbsent) ++at;
      larger[at] = slot;
    }
    slots_ = std::move(larger);
  }

  std::vector<uint8_t> bytes_;
  std::vector<size_t> offsets_{0};
  std::vector<Slot> slots_;
};

}  // namespace tokenmill
