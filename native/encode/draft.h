// The ids of a stretch of words: first those that the cache has at hand, and then the rest.
#pragma once

#include "encode/segmenter.h"
#include "encode/word_cache.h"
#include "split/splitter.h"

namespace tokenmill {

// One thread's draft of the next ids. A word that is not found at once leaves a gap in it. The gaps
// are filled together, so that their fetches from memory overlap.
template <class Id>
class Draft {
 public:
  using Cache = WordCache<Id>;

  explicit Draft(CacheKeeper<Id>& keeper) { keeper.add_thread(); }

  size_t ids() const { return ids_.size; }
  size_t gaps() const { return gaps_.size(); }

  [[gnu::noinline]] void add_words(const Cache& cache, const WordGroups& groups, size_t size) {
    Key keys[kGroupCapacity];
    const Slot* slots[kGroupCapacity];
    // Copies, which the compiler can keep in registers although ids are written in between.
    const auto homes = cache.homes();
    const uint8_t* text = groups.text();
    const uint32_t* bounds = groups.bounds();
    Id* out = ids_.reserve(size * Cache::kInlineIds);
    auto fetch = [&](size_t i, const uint8_t* word) __attribute__((always_inline)) {
      keys[i].set(word, bounds[i + 1] - bounds[i]);
      __builtin_prefetch(slots[i] = homes.of(keys[i].hash()));
    };
    size_t quick = size, readable = groups.limit() - text;
    for (; quick && readable - bounds[quick - 1] < sizeof(Key); --quick) {
      uint8_t padded[sizeof(Key)] = {};
      std::ranges::copy(groups.word(quick - 1), padded);
      fetch(quick - 1, padded);
    }
    for (size_t i = 0; i < quick; ++i) fetch(i, text + bounds[i]);
    for (size_t i = 0; i < size; ++i) {
      if (!slots[i]->copy_if(keys[i], out)) [[unlikely]]
        out = look_further(cache, slots[i], keys[i], groups, i, out);
    }
    ids_.size = out - ids_.data();
  }

  // Ends a text, after which comes the id `follower` unless that is negative.
  void end_text(int64_t follower) {
    if (follower >= 0) ids_.push_back(follower);
    text_ends_.push_back({ids_.size, gaps_.size()});
  }

  // Appends all ids to `ids`, and empties the draft. `ends` gets the number of ids up to and
  // including each text that has ended, and is moved on.
  void finish(Cache& cache, const Segmenter& segmenter, Buffer<Id>& ids, int64_t*& ends) {
    size_t missing = gaps_.empty() ? 0 : resolve_gaps(cache, segmenter);
    write(ids, missing, ends);
    ids_.size = 0;
    gaps_.clear();
    text_ends_.clear();
  }

 private:
  using Key = typename Cache::Key;
  using Slot = typename Cache::Slot;
  using Word = typename Cache::Word;

  struct Gap {
    Word word;
    size_t at;
    typename Cache::Found found;
  };
  struct Position {
    size_t ids, gaps;
  };
  // A gap whose word the cache lacks.
  struct Miss {
    Gap* gap;
    size_t new_word;
  };

  // For word i, which is not inline in its home slot. Returns where the next ids go.
  [[gnu::noinline]] Id* look_further(const Cache& cache, const Slot* home, const Key& key,
                                     const WordGroups& groups, size_t i, Id* out) {
    if (cache.homes().beside(home)->copy_if(key, out)) return out;
    Word word(groups.word(i), key);
    cache.prefetch(word);
    gaps_.push_back({word, size_t(out - ids_.data()), {}});
    return out;
  }

  // Finds the ids of every gap, and returns their number.
  [[gnu::noinline]] size_t resolve_gaps(Cache& cache, const Segmenter& segmenter) {
    for (Gap& gap : gaps_) {
      gap.found = cache.find(gap.word);
      __builtin_prefetch(gap.found.ids);
      __builtin_prefetch(gap.found.ids + gap.found.count);
    }
    misses_.clear();
    for (Gap& gap : gaps_) {
      if (!gap.found.is(gap.word.text)) misses_.push_back({&gap, 0});
    }
    if (!misses_.empty()) segment_misses(cache, segmenter);
    size_t count = 0;
    for (const Gap& gap : gaps_) count += gap.found.count;
    return count;
  }

  [[gnu::noinline]] void segment_misses(Cache& cache, const Segmenter& segmenter) {
    find_distinct();
    id_bounds_.resize(new_words_.size() + 1);
    segmenter.segment_all(new_texts_, wide_ids_, &id_bounds_[1]);
    std::ranges::copy(wide_ids_, new_ids_.reserve(wide_ids_.size() + kCopySlack));
    auto ids_of = [&](size_t i) {
      return std::span<const Id>(&new_ids_[id_bounds_[i]], &new_ids_[id_bounds_[i + 1]]);
    };
    for (auto [gap, new_word] : misses_) {
      gap->found = {ids_of(new_word).data(), uint32_t(ids_of(new_word).size())};
    }
    cache.add(new_words_, ids_of);
  }

  // A new word often comes again within a few lines.
  void find_distinct() {
    new_words_.clear();
    new_texts_.clear();
    seen_.assign(std::bit_ceil(8 * misses_.size()), 0);
    int shift = std::countl_zero(seen_.size()) + 1;
    for (Miss& miss : misses_) {
      const Word& word = miss.gap->word;
      uint32_t& seen = seen_[word.hash >> shift];
      if (!seen || !(*new_words_[seen - 1] == word)) {
        new_words_.push_back(&word);
        new_texts_.push_back(word.text);
        seen = new_words_.size();
      }
      miss.new_word = seen - 1;
    }
  }

  [[gnu::noinline]] void write(Buffer<Id>& ids, size_t missing, int64_t*& ends) {
    ids_.reserve(kCopySlack);
    Id *out = ids.reserve(ids_.size + missing + kCopySlack), *draft = ids_.data();
    const Gap* gap = gaps_.data();
    size_t done = 0;
    auto write_up_to = [&](Position end) {
      for (const Gap* last = gaps_.data() + end.gaps; gap < last; done = gap++->at) {
        out = copy_with_slack(draft + done, gap->at - done, out);
        if (gap->found.count <= Cache::kInlineIds) {
          std::memcpy(out, gap->found.ids, Cache::kInlineIds * sizeof(Id));
          out += gap->found.count;
        } else {
          out = copy_with_slack(gap->found.ids, gap->found.count, out);
        }
      }
      out = copy_with_slack(draft + done, end.ids - done, out);
      done = end.ids;
      return out - ids.data();
    };
    for (Position end : text_ends_) *ends++ = write_up_to(end);
    ids.size = write_up_to({ids_.size, gaps_.size()});
  }

  Buffer<Id> ids_;
  std::vector<Gap> gaps_;
  std::vector<Position> text_ends_;
  std::vector<Miss> misses_;

  // For the distinct words among the misses.
  std::vector<const Word*> new_words_;
  std::vector<Text> new_texts_;
  std::vector<uint32_t> seen_, wide_ids_;
  std::vector<size_t> id_bounds_;
  Buffer<Id> new_ids_;
};

}  // namespace tokenmill
