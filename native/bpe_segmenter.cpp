#include "bpe_segmenter.h"

#include <algorithm>
#include <cstdio>
#include <queue>
#include <stdexcept>

namespace tokenmill {

RankTable::RankTable(std::span<const uint32_t> merges) {
  size_t count = merges.size() / 3, placed = 0;
  if (count >= kNoRank) throw std::domain_error("it has more than 4 million merges");
  do {
    // On the rare failure, try another hash, and every fourth time a larger table.
    slots_ = Table<uint64_t>(std::bit_ceil(count * 9 / 4 + 16) << (seed_++ / 4));
    std::ranges::fill(slots_, UINT64_MAX);
    placed = 0;
    while (placed < count && insert(key_of(merges[3 * placed], merges[3 * placed + 1]), placed)) {
      ++placed;
    }
  } while (placed < count);
}

bool RankTable::insert(uint64_t key, uint32_t rank) {
  constexpr uint64_t kKeyMask = ~uint64_t{kNoRank};
  auto [first, second] = homes(key);
  uint64_t entry = key | rank;
  uint64_t* slot = (*second & kKeyMask) == key ? second : first;
  for (int moves = 0; moves < 1000; ++moves) {
    std::swap(entry, *slot);
    if (entry == UINT64_MAX || (moves == 0 && (entry & kKeyMask) == key)) return true;
    std::tie(first, second) = homes(entry & kKeyMask);
    slot = slot == first ? second : first;
  }
  return false;
}

BpeSegmenter::BpeSegmenter(const Spans& tokens, std::span<const uint32_t> merges, bool whole_words)
    : ranks_(merges), byte_pair_ranks_(1 << 16, kNeverJoined) {
  if (tokens.size() >= 1 << RankTable::kIdBits) {
    throw std::domain_error("it has more than 2 million tokens");
  }
  if (whole_words) token_bytes_.assign(tokens.buffer.begin(), tokens.buffer.end());
  id_of_byte_.fill(kNoId);
  for (uint32_t id = 0; id < tokens.size(); ++id) {
    Text token = tokens[id];
    lengths_.push_back(token.size());
    if (token.size() == 1) id_of_byte_[token[0]] = id;
    if (whole_words) whole_words_[{&token_bytes_[tokens.starts[id]], token.size()}] = id;
  }
  for (size_t i = 0; i + 3 <= merges.size(); i += 3) {
    uint32_t left = merges[i], right = merges[i + 1], result = merges[i + 2];
    if (std::max({left, right, result}) >= tokens.size() || !lengths_[left] || !lengths_[right] ||
        lengths_[left] + lengths_[right] != lengths_[result]) {
      throw std::domain_error("a merge does not fit its tokens");
    }
    result_of_rank_.push_back(result);
    results_in_order_ &= result == result_of_rank_[0] + i / 3;
    uint32_t& joint = byte_pair_ranks_[tokens[left].back() << 8 | tokens[right].front()];
    joint = lengths_[result] == 2 ? i / 3 : std::min(joint, kNoRank);
  }
}

void BpeSegmenter::segment(Text word, std::vector<uint32_t>& ids) const {
  ids.clear();
  if (!whole_words_.empty()) {
    auto found = whole_words_.find({reinterpret_cast<const char*>(word.data()), word.size()});
    if (found != whole_words_.end()) return ids.push_back(found->second);
  }
  // No token spans two bytes that are never joined, so the stretches between merge on their own.
  for (size_t start = 0, end = 1; end <= word.size(); ++end) {
    if (id_of_byte_[word[end - 1]] == kNoId) [[unlikely]] {
      char message[80];
      std::snprintf(message, sizeof message, "the tokenizer has no token for byte 0x%02X",
                    word[end - 1]);
      throw std::domain_error(message);
    }
    check_interrupt_at(end);
    if (end < word.size() && byte_pair_rank(&word[end - 1]) != kNeverJoined) continue;
    merge_in_windows(word.subspan(start, end - start), ids);
    start = end;
  }
}

// A sequence of tokens is the right one exactly if each two neighbours, encoded together, come out
// as themselves. So a long stretch can be merged a window at a time: a window starts a few tokens
// back, and if it keeps the first of those, it fits onto all that came before.
void BpeSegmenter::merge_in_windows(Text bytes, std::vector<uint32_t>& ids) const {
  constexpr size_t kNewBytes = 40;
  size_t base = ids.size();
  size_t done = bytes.size() <= kShortBytes ? bytes.size() : kNewBytes;
  merge(bytes.first(done), ids);
  for (size_t redo = 2, window = 0; done < bytes.size(); check_interrupt_at(++window)) {
    size_t kept = ids.size() - std::min(redo, ids.size() - base), start = done;
    for (size_t i = kept; i < ids.size(); ++i) start -= lengths_[ids[i]];
    uint32_t first = ids[kept];
    // Advancing by at least as much as is done again keeps the total near-linear.
    size_t end = std::min(bytes.size(), done + std::max(kNewBytes, done - start));
    size_t old_size = ids.size();
    merge(bytes.subspan(start, end - start), ids);
    if (kept == base || ids[old_size] == first) {
      ids.erase(ids.begin() + kept, ids.begin() + old_size);
      done = end;
      redo = 2;
    } else {
      ids.resize(old_size);
      redo *= 2;
    }
  }
}

inline void BpeSegmenter::merge(Text bytes, std::vector<uint32_t>& ids) const {
  if (bytes.size() == 1) return ids.push_back(id_of_byte_[bytes[0]]);
  if (bytes.size() <= kShortBytes) return merge_by_scanning(bytes, ids);
  merge_by_heap(bytes, ids);
}

// Quadratic, but with so little per step that it beats a heap on short stretches.
void BpeSegmenter::merge_by_scanning(Text bytes, std::vector<uint32_t>& ids) const {
  auto candidate = [](uint32_t rank, uint32_t at) { return rank * kShortBytes + at; };
  constexpr uint32_t kNone = kNoRank * kShortBytes;
  size_t size = bytes.size();
  uint32_t tokens[kShortBytes], candidates[kShortBytes];
  for (size_t i = 0; i < size; ++i) {
    tokens[i] = id_of_byte_[bytes[i]];
    candidates[i] = i + 1 < size ? candidate(byte_pair_rank(&bytes[i]), i) : kNone;
  }
  uint64_t starts = UINT64_MAX >> (64 - size);
  while (true) {
    uint32_t best = kNone;
    for (size_t i = 0; i < size; ++i) best = std::min(best, candidates[i]);
    if (best >= kNone) break;
    uint32_t at = best % kShortBytes, merged = tokens[at] = result_of(best / kShortBytes);
    uint64_t later = starts & ~uint64_t{1} << at, earlier = starts & ((uint64_t{1} << at) - 1);
    candidates[std::countr_zero(later) % kShortBytes] = kNone;
    starts ^= later & -later;
    later &= later - 1;
    candidates[at] =
        later ? candidate(ranks_.rank(merged, tokens[std::countr_zero(later)]), at) : kNone;
    if (earlier) {
      uint32_t previous = std::bit_width(earlier) - 1;
      candidates[previous] = candidate(ranks_.rank(tokens[previous], merged), previous);
    }
  }
  for (; starts; starts &= starts - 1) ids.push_back(tokens[std::countr_zero(starts)]);
}

// As in training, a token is written in its first and last cell.
void BpeSegmenter::merge_by_heap(Text bytes, std::vector<uint32_t>& ids) const {
  size_t size = bytes.size();
  std::vector<uint32_t> tokens(size), rank_at(size, kNoRank);
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> candidates;
  auto offer = [&](uint32_t at, uint32_t rank) {
    rank_at[at] = rank;
    if (rank < kNoRank) candidates.push(uint64_t{rank} << 32 | at);
  };
  for (size_t i = 0; i < size; ++i) {
    tokens[i] = id_of_byte_[bytes[i]];
    if (i + 1 < size) offer(i, byte_pair_rank(&bytes[i]));
  }
  for (size_t step = 0; !candidates.empty(); check_interrupt_at(++step)) {
    uint32_t rank = candidates.top() >> 32, at = uint32_t(candidates.top());
    candidates.pop();
    if (rank_at[at] != rank) continue;
    uint32_t merged = result_of(rank), next = at + lengths_[merged];
    rank_at[at + lengths_[tokens[at]]] = kNoRank;
    tokens[at] = tokens[next - 1] = merged;
    offer(at, next < size ? ranks_.rank(merged, tokens[next]) : kNoRank);
    if (at) offer(at - lengths_[tokens[at - 1]], ranks_.rank(tokens[at - 1], merged));
  }
  for (size_t at = 0; at < size; at += lengths_[tokens[at]]) ids.push_back(tokens[at]);
}

}  // namespace tokenmill
