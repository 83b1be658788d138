// A pair's count only falls after the merge that creates it, so a pair that starts below a floor
// cannot win before the best count has sunk to that floor. Such pairs, the great majority, are not
// tracked. If training does get there, everything is counted afresh for a lower floor.
//
// Merges are made in rounds, of as many as are certain to come next. In a round, each thread first
// rewrites its own part of the words. Then each takes some of the new tokens' sides, and brings the
// pairs there up to date.
#include "train/bpe_trainer.h"

#include <cmath>

#include "train/pair_census.h"
#include "train/pair_queue.h"

namespace tokenmill {
namespace {

// A round ends at so many positions, so that its occurrences stay in the cache.
constexpr size_t kRoundPositions = 1 << 15;
// With fewer, handing work to another thread takes longer than doing it.
constexpr size_t kSharedPositions = 64;

template <class Cell>
class Trainer {
  using Words = MergedWords<Cell>;
  using Builder = GroupBuilder<Cell>;
  using Occurrence = typename Builder::Occurrence;
  using Occurrences = typename Builder::Occurrences;

 public:
  Trainer(const CountedWords& table, const MergeOptions& options, size_t threads)
      : options_(options),
        team_(threads),
        words_({&table, 1}, options, team_),
        pairs_(words_.cells().size()),
        shares_(team_.size()),
        roles_(words_.token_count()) {
    while (builders_.size() < team_.size()) builders_.emplace_back(words_, pairs_);
  }

  std::vector<uint32_t> run() {
    count_pairs(first_floor());
    while (words_.merge_count() < options_.max_merges) {
      if (choose_round()) {
        merge_round();
      } else if (pairs_.floor() > options_.min_count) {
        count_pairs(ceiling_ / 8);
      } else {
        break;
      }
    }
    return words_.take_merges();
  }

 private:
  struct TieGoesLater {
    const Words* spelled;  // null if ties go by the tokens' numbers

    bool operator()(PairKey a, PairKey b) const {
      if (spelled) [[unlikely]] {
        auto order = spelled->spell(a) <=> spelled->spell(b);
        if (order != 0) return order > 0;
      }
      return a > b;
    }
  };

  struct Merge {
    PairKey key;
    uint32_t token;
    std::span<const uint32_t> positions;
  };

  // What a token is to the merges of this round.
  struct Role {
    bool is_left : 1, is_right : 1;
    bool is_in_refused_pair : 1;  // in any round
  };

  // How much of a pair's count a merge has taken away.
  struct Loss {
    PairKey key;
    int64_t count;
  };

  // The working state of one thread.
  struct alignas(64) Share {
    // From its part of the words. Each merge of the round has a stretch of the occurrences.
    Table<Occurrence> occurrences;
    std::vector<Occurrences> of_merge;
    // No other thread reads these during a step.
    alignas(64) std::vector<std::span<const uint32_t>> positions;
    std::vector<Occurrences> sources;
    std::vector<Loss> losses, losses_of_new_pairs;
  };

  // On natural text the last merge's count is two or three times this guess. In a large vocabulary
  // it falls with the power 1.5 of the size.
  int64_t first_floor() const {
    int64_t bytes = 0;
    for (const Part& part : words_.parts()) bytes += part.bytes;
    double merges = options_.max_merges + 1.0;
    return bytes / (merges * std::max(64.0, std::sqrt(merges) / 2));
  }

  void count_pairs(int64_t floor) {
    floor = std::max(floor, options_.min_count);
    for (Builder& builder : builders_) builder.best_below_floor = 0;
    queue_.restart(floor);
    PairCensus<Cell>(words_, pairs_, builders_, team_).take(floor);
    settle();
    ceiling_ = queue_.best() ? floor : 0;
    for (Builder& builder : builders_) ceiling_ = std::max(ceiling_, builder.best_below_floor);
  }

  // Takes the best pairs, up to the first whose count an earlier one could change. A pair that the
  // round creates is no commoner than the one that it replaces, and has newer tokens. So it ranks
  // after that one, which is not in the round, and none can get ahead.
  bool choose_round() {
    round_.clear();
    round_positions_ = 0;
    while (words_.merge_count() < options_.max_merges && round_positions_ < kRoundPositions) {
      TrackedPair* pair = queue_.best();
      if (!pair) break;
      Role &left = roles_[left_of(pair->key)], &right = roles_[right_of(pair->key)];
      if (left.is_right || right.is_left) break;
      queue_.pop();
      pair->count.store(0, std::memory_order_relaxed);
      left.is_left = right.is_right = true;
      round_.push_back({pair->key, words_.add_merge(pair->key), pairs_.positions_of(*pair)});
      round_positions_ += pair->size;
      // The argument fails if the replaced pair is this one or was refused, and for other ties.
      // What replaces a pair that is too long is too long as well.
      if (&left == &right || left.is_in_refused_pair || right.is_in_refused_pair) break;
      if (!options_.spellings.empty()) break;
    }
    for (const Merge& merge : round_)
      roles_[left_of(merge.key)].is_left = roles_[right_of(merge.key)].is_right = false;
    roles_.resize(words_.token_count());
    pairs_.add_tokens(words_.token_count());
    return !round_.empty();
  }

  void merge_round() {
    bool is_large = round_positions_ >= kSharedPositions;
    team_.run([&](size_t i) { rewrite(words_.parts()[i], shares_[i]); }, is_large);
    team_.run([&](size_t i) { update_pairs(i); }, is_large);
    settle();
    check_interrupt();
  }

  // The number of positions before a cell. It has no branch to guess wrong.
  static size_t count_before(std::span<const uint32_t> positions, uint32_t cell) {
    size_t first = 0;
    for (size_t size = positions.size(); size > 1; size -= size / 2)
      first += positions[first + size / 2 - 1] < cell ? size / 2 : 0;
    return first + (positions[first] < cell);
  }

  // Late merges have few positions each, so each step is taken for all of them before the next.
  void rewrite(const Part& part, Share& share) {
    for (const Merge& merge : round_) {
      size_t size = merge.positions.size();
      for (size_t i = 0; i < size; i += std::max<size_t>(16, size / 8))
        __builtin_prefetch(&merge.positions[i]);
      __builtin_prefetch(&merge.positions.back());
    }
    share.positions.clear();
    size_t total = 0;
    for (const Merge& merge : round_) {
      std::span<const uint32_t> own = merge.positions;
      if (part.end <= own.back()) own = own.first(count_before(own, part.end));
      if (!own.empty() && own[0] < part.begin) own = own.subspan(count_before(own, part.begin));
      words_.prefetch(own, merge.token);
      share.positions.push_back(own);
      total += own.size();
    }
    share.of_merge.clear();
    Occurrence* out = room_in(share.occurrences, total);
    for (size_t i = 0; i < round_.size(); ++i) {
      Occurrence* end = words_.rewrite(share.positions[i], round_[i].key, round_[i].token, out);
      share.of_merge.emplace_back(std::exchange(out, end), end);
    }
  }

  // Each neighbour of a new token has gained a pair with it, and lost that with the old token.
  void update_pairs(size_t thread) {
    Share& share = shares_[thread];
    const uint32_t first_new = round_.front().token;
    for (size_t side = thread; side < 2 * round_.size(); side += team_.size()) {
      const PairKey merged = round_[side / 2].key;
      const size_t group = 2 * size_t{first_new} + side;
      share.sources.clear();
      for (const Share& each : shares_) share.sources.push_back(each.of_merge[side / 2]);
      builders_[thread].build(group, share.sources, nullptr, [&](Cell token, int64_t count) {
        PairKey key = TrackedPairs::is_after(group) ? pair_key(right_of(merged), token)
                                                    : pair_key(token, left_of(merged));
        // Another thread may still be building the group of a token of this round.
        if (token >= first_new) return share.losses_of_new_pairs.push_back({key, count});
        pairs_.prefetch_group(key);
        share.losses.push_back({key, count});
      });
    }
    apply(share.losses);
  }

  void apply(std::vector<Loss>& losses) {
    constexpr size_t kAhead = 16;
    size_t kept = 0;
    for (Loss loss : losses) {
      losses[kept] = loss;
      kept += pairs_.may_have(loss.key);
    }
    for (size_t i = 0; i < kept + kAhead; ++i) {
      if (i < kept) pairs_.prefetch_slot(losses[i].key);
      if (i >= kAhead) pairs_.lower(losses[i - kAhead].key, losses[i - kAhead].count);
    }
    losses.clear();
  }

  // Takes in what the threads have left for the caller.
  void settle() {
    for (Share& share : shares_) apply(share.losses_of_new_pairs);
    for (Builder& builder : builders_) {
      for (auto [pair, count] : builder.added) queue_.push(pair, count);
      builder.added.clear();
      for (PairKey key : builder.refused)
        roles_[left_of(key)].is_in_refused_pair = roles_[right_of(key)].is_in_refused_pair = true;
      builder.refused.clear();
    }
    pairs_.tidy();
  }

  const MergeOptions& options_;
  Team team_;
  Words words_;
  TrackedPairs pairs_;
  PairQueue<TieGoesLater> queue_{{options_.spellings.empty() ? nullptr : &words_}};
  int64_t ceiling_ = 0;  // no count is above this once the queue is empty
  std::vector<Builder> builders_;
  std::vector<Share> shares_;
  std::vector<Role> roles_;  // by token
  std::vector<Merge> round_;
  size_t round_positions_ = 0;
};

}  // namespace

std::vector<uint32_t> learn_merges(const Spans& words, std::span<const uint64_t> counts,
                                   const MergeOptions& options, size_t threads) {
  CountedWords table{words, counts};
  if (fits_narrow_cells(options)) return Trainer<uint16_t>(table, options, threads).run();
  return Trainer<uint32_t>(table, options, threads).run();
}

}  // namespace tokenmill
