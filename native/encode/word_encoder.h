// Text to ids: split into words, and look each word up in a bounded cache.
#pragma once

#include "encode/draft.h"

namespace tokenmill {

// Safe to share between threads.
template <class Id>
class CachingEncoder {
 public:
  // The segmenter is asked about new words once `patience` words wait for their ids.
  CachingEncoder(const Splitter& splitter, size_t patience)
      : splitter_(splitter), patience_(patience) {}

  // After each text comes its id in `follows`, unless that is negative. `ends` gets the number of
  // ids up to and including each text. The segmenter has to give the same ids in every call.
  Buffer<Id> encode(const Spans& texts, std::span<const int64_t> follows, int64_t* ends,
                    const Segmenter& segmenter) {
    Buffer<Id> ids;
    size_t bytes = 0;
    for (size_t i = 0; i < texts.size(); ++i) bytes += texts[i].size();
    ids.reserve(bytes / 2 + texts.size() + kCopySlack);
    auto draft = drafts_.borrow(keeper_);
    auto cache = keeper_.current();
    for (size_t i = 0; i < texts.size(); check_interrupt_at(++i)) {
      WordGroups groups(splitter_, texts[i], texts.limit());
      while (size_t size = groups.next()) {
        if (draft->gaps() >= patience_ || draft->ids() >= kIdsPerGap * patience_) {
          draft->finish(*cache, segmenter, ids, ends);
          if (cache->is_full()) cache = keeper_.current();
        }
        draft->add_words(*cache, groups, size);
      }
      draft->end_text(follows[i]);
    }
    draft->finish(*cache, segmenter, ids, ends);
    drafts_.give_back(std::move(draft));
    return ids;
  }

 private:
  static constexpr size_t kIdsPerGap = 32;

  const Splitter& splitter_;
  size_t patience_;
  CacheKeeper<Id> keeper_;
  Pool<Draft<Id>> drafts_;
};

// A CachingEncoder with its segmenter.
template <class Id>
class WordEncoder {
 public:
  WordEncoder(const Splitter& splitter, const Segmenter& segmenter)
      : encoder_(splitter, kPatience), segmenter_(segmenter) {}

  Buffer<Id> encode(const Spans& texts, std::span<const int64_t> follows, int64_t* ends) {
    return encoder_.encode(texts, follows, ends, segmenter_);
  }

 private:
  static constexpr size_t kPatience = 256;

  CachingEncoder<Id> encoder_;
  const Segmenter& segmenter_;
};

}  // namespace tokenmill
