// All languages lie in one array, one after the other, and a pair has one list of positions for all
// of them. So a merge costs its occurrences, however many languages there are.
//
// Each language has counts of its own, with a floor as in bpe_trainer.cpp. A pair's positions are
// kept while it reaches the floor in any language, since it then has to merge in all.
#include "train/parity_trainer.h"

#include <bit>
#include <deque>
#include <optional>
#include <queue>

#include "train/pair_table.h"

namespace tokenmill {
namespace {

// Counts of pairs, in less room than a PairTable, since there is one for each language.
// A pair whose count is set to 0 is forgotten.
class PairCounts {
 public:
  // Returns the count, or null if the pair is not there.
  int64_t* find(PairKey key) {
    Candidate& found = slot(key);
    return found.count > 0 ? &found.count : nullptr;
  }
  // The pair has to be new.
  void add(PairKey key, int64_t count) {
    if (++used_ * 4 > slots_.size() * 3) rebuild();
    slot(key) = {count, key};
  }

 private:
  static constexpr Candidate kFree = {0, UINT64_MAX};

  Candidate& slot(PairKey key) {
    size_t mask = slots_.size() - 1, i = mix(key, 0) & mask;
    while (slots_[i].key != kFree.key && slots_[i].key != key) i = (i + 1) & mask;
    return slots_[i];
  }

  void rebuild() {
    std::vector<Candidate> kept = std::move(slots_);
    std::erase_if(kept, [](const Candidate& pair) { return pair.count <= 0; });
    used_ = kept.size() + 1;
    slots_.assign(std::bit_ceil(used_ * 2 + 16), kFree);
    for (const Candidate& pair : kept) slot(pair.key) = pair;
  }

  std::vector<Candidate> slots_ = std::vector(16, kFree);
  size_t used_ = 0;
};

// The neighbours on one side of a merge's occurrences, summed by token, so that the pair table is
// consulted once per distinct neighbour.
struct Neighbours {
  struct Sum {
    int64_t count;
    uint32_t size;
    uint32_t* out;  // where the new pair's next position goes
  };
  struct Occurrence {
    uint32_t token, position;
  };

  std::vector<Sum> sums;
  std::vector<uint32_t> tokens;
  std::vector<Occurrence> occurrences;

  void add(uint32_t token, uint32_t position, int64_t count) {
    Sum& sum = sums[token];
    if (!sum.size++) tokens.push_back(token);
    sum.count += count;
    occurrences.push_back({token, position});
  }
  void write_positions_and_reset() {
    for (auto [token, position] : occurrences) {
      if (uint32_t*& out = sums[token].out) *out++ = position;
    }
    for (uint32_t token : tokens) sums[token] = {};
    tokens.clear();
    occurrences.clear();
  }
};

// Decides which language chooses the next merge.
class Turns {
 public:
  Turns(size_t languages, const ParityOptions& options)
      : options_(options), has_ended_(languages), recent_turns_(languages + 1) {}

  bool all_have_ended() const { return ended_ == has_ended_.size(); }
  // The language has no pair left to merge.
  void end(size_t language) {
    has_ended_[language] = true;
    ++ended_;
  }

  // Returns the neediest language that may have a turn. Not all may have ended.
  size_t next(auto need) {
    const size_t nobody = has_ended_.size();
    size_t chosen;
    do {
      chosen = nobody;
      size_t least_needy = nobody;
      for (size_t language = 0; language < nobody; ++language) {
        if (has_ended_[language]) continue;
        if (least_needy == nobody || need(language) <= need(least_needy)) least_needy = language;
        if (has_to_wait(language)) continue;
        if (chosen == nobody || need(language) > need(chosen)) chosen = language;
      }
      // If all have to wait, turns pass unused in the place of the languages that have ended. If
      // none has, alpha is below 1, and the reference takes the language that it considers last.
      if (chosen == nobody && !ended_) chosen = least_needy;
      remember(chosen);
    } while (chosen == nobody);
    return chosen;
  }

 private:
  bool has_to_wait(size_t language) const {
    if (!options_.window) return false;
    return double(recent_turns_[language]) / options_.window > options_.alpha / has_ended_.size();
  }

  void remember(size_t language) {
    window_.push_back(language);
    ++recent_turns_[language];
    if (window_.size() > options_.window) {
      --recent_turns_[window_.front()];
      window_.pop_front();
    }
  }

  const ParityOptions& options_;
  std::vector<bool> has_ended_;
  size_t ended_ = 0;
  std::deque<size_t> window_;
  std::vector<size_t> recent_turns_;  // in the window, by language; the last entry is nobody's
};

template <class Cell>
class ParityTrainer {
 public:
  ParityTrainer(std::span<const CountedWords> tables, const MergeOptions& options,
                const ParityOptions& parity)
      : options_(options),
        parity_(parity),
        words_(tables, options, alone_),
        languages_(
            words_.parts().first(parity.ratios.empty() ? tables.size() / 2 : tables.size())) {
    for (const Part& part : words_.parts()) tokens_.push_back(part.symbols);
  }

  ParityMerges run() {
    std::vector<int64_t> turns(languages_.size());
    if (merge_plainly()) merge_in_turns(turns);
    return {words_.take_merges(), std::move(turns), std::move(tokens_)};
  }

 private:
  struct MergesLater {
    const MergedWords<Cell>* words;

    bool operator()(const Candidate& a, const Candidate& b) const {
      return a.count != b.count ? a.count < b.count : words->spell(a.key) < words->spell(b.key);
    }
  };

  using Queue = std::priority_queue<Candidate, std::vector<Candidate>, MergesLater>;

  // The pairs that may merge next for one language, or for all of them together.
  struct Ranking {
    uint32_t begin, end;  // its cells
    int64_t floor;
    Queue queue;
    PairCounts counts = {};  // those that reach the floor
  };

  // Returns whether the text had enough pairs.
  bool merge_plainly() {
    size_t wanted = std::min(parity_.plain_merges, options_.max_merges);
    if (!wanted) return true;
    Part all{languages_.front().begin, languages_.back().end, 0, 0};
    for (const Part& language : languages_) all.bytes += language.bytes;
    rank({&all, 1}, wanted);
    while (words_.merge_count() < wanted) {
      if (!merge_best(rankings_.front())) return false;
    }
    return wanted < options_.max_merges;
  }

  void merge_in_turns(std::vector<int64_t>& turns_had) {
    rank(languages_, options_.max_merges);
    Turns turns(languages_.size(), parity_);
    while (words_.merge_count() < options_.max_merges && !turns.all_have_ended()) {
      size_t language = turns.next([&](size_t each) { return need(each); });
      if (merge_best(rankings_[language])) {
        ++turns_had[language];
      } else {
        turns.end(language);
      }
    }
  }

  // The worse a language is served, the higher.
  double need(size_t language) const {
    if (parity_.ratios.empty()) return tokens_[languages_.size() + language];
    return -(double(languages_[language].symbols) / tokens_[language] / parity_.ratios[language]);
  }

  // Starts a ranking for each of these parts, which may choose up to so many merges.
  void rank(std::span<const Part> parts, size_t merges) {
    rankings_.clear();
    for (const Part& part : parts) {
      int64_t floor = part.bytes / (64 * (merges + 1));
      rankings_.push_back({part.begin, part.end, floor, Queue(MergesLater{&words_})});
    }
    count_pairs();
  }

  // Counts everything afresh. Each floor that is near its ranking's best count is lowered, so that
  // the languages do not each cause a count of their own.
  void count_pairs() {
    tracked_ = {};
    for (Ranking& ranking : rankings_) count_pairs(ranking);
    uint32_t end = words_.parts().back().end;
    words_.for_each_pair(1, end, [&](PairKey key, uint32_t) {
      if (Pair* pair = tracked_.find(key)) ++pair->size;
    });
    for (Pair& pair : tracked_.pairs) pair.make_room(pair.size);
    words_.for_each_pair(1, end, [&](PairKey key, uint32_t position) {
      if (Pair* pair = tracked_.find(key)) pair->positions[pair->size++] = position;
    });
  }

  void count_pairs(Ranking& ranking) {
    ranking.counts = {};
    ranking.queue = Queue(MergesLater{&words_});
    PairTable all;
    words_.for_each_pair(ranking.begin, ranking.end, [&](PairKey key, uint32_t position) {
      all.find_or_add(key).count += words_.count_at(position);
    });
    int64_t best = 0;
    for (const Pair& pair : all.pairs) {
      if (pair.count > best && words_.allowed(pair.key)) best = pair.count;
    }
    ranking.floor = std::max(options_.min_count, std::min(ranking.floor, best / 8));
    for (const Pair& pair : all.pairs) enter(ranking, pair.key, pair.count);
  }

  // Puts a pair into a ranking, if it can ever win there.
  void enter(Ranking& ranking, PairKey key, int64_t count) {
    if (count < ranking.floor || !words_.allowed(key)) return;
    ranking.counts.add(key, count);
    ranking.queue.push({count, key});
    ++tracked_.find_or_add(key).count;
  }

  void lower(Ranking& ranking, PairKey key, int64_t count) {
    int64_t* remaining = ranking.counts.find(key);
    if (!remaining || (*remaining -= count) >= ranking.floor) return;
    *remaining = 0;
    Pair& shared = *tracked_.find(key);
    if (!--shared.count) shared.positions.reset();
  }

  // Returns whether there was a pair to merge.
  bool merge_best(Ranking& ranking) {
    std::optional<PairKey> best;
    while (!(best = pop_best(ranking)) && ranking.floor > options_.min_count) count_pairs();
    if (best) merge(*best);
    return best.has_value();
  }

  // Queued counts may be too high; such an entry goes back in with the present one.
  std::optional<PairKey> pop_best(Ranking& ranking) {
    while (!ranking.queue.empty()) {
      Candidate top = ranking.queue.top();
      ranking.queue.pop();
      int64_t* count = ranking.counts.find(top.key);
      if (!count || !tracked_.find(top.key)->positions) continue;
      if (*count == top.count) return top.key;
      ranking.queue.push({*count, top.key});
    }
    return std::nullopt;
  }

  void merge(PairKey key) {
    uint32_t left = left_of(key), right = right_of(key), merged = words_.add_merge(key);
    check_interrupt();
    before_.sums.resize(merged + 1);
    after_.sums.resize(merged + 1);
    Pair& pair = *tracked_.find(key);
    auto positions = std::move(pair.positions);
    std::span<const uint32_t> rest(positions.get(), pair.size);
    std::span<const Part> parts = words_.parts();
    size_t settled_before = 0, settled_after = 0;
    while (!rest.empty()) {
      auto part = std::ranges::upper_bound(parts, rest.front(), {}, &Part::end);
      auto ranking = std::ranges::upper_bound(rankings_, rest.front(), {}, &Ranking::end);
      size_t size = std::ranges::lower_bound(rest, part->end) - rest.begin();
      tokens_[part - parts.begin()] -= rewrite(rest.first(size), key, merged);
      rest = rest.subspan(size);
      // Parallel text has no ranking, and that of the plain merges spans many parts.
      if (ranking == rankings_.end() || (!rest.empty() && rest.front() < ranking->end)) continue;
      int64_t back_to_back = before_.sums[merged].count;
      take_counts(before_, settled_before, [&](uint32_t token, int64_t count) {
        lower(*ranking, pair_key(token, left), count);
        enter(*ranking, pair_key(token, merged), count);
      });
      take_counts(after_, settled_after, [&](uint32_t token, int64_t count) {
        lower(*ranking, pair_key(right, token), count);
        // In "abab" the first merge sees an `a` after it, which the second one takes away again.
        enter(*ranking, pair_key(merged, token), count - (token == left ? back_to_back : 0));
      });
    }
    list_positions(before_, [&](uint32_t token) { return pair_key(token, merged); });
    list_positions(after_, [&](uint32_t token) { return pair_key(merged, token); });
  }

  // Merges in one part, and notes the neighbours. Returns how many tokens that saves.
  int64_t rewrite(std::span<const uint32_t> positions, PairKey key, uint32_t merged) {
    constexpr size_t kAtOnce = 1024;
    constexpr Cell kNoToken = MergedWords<Cell>::kNoToken;
    typename MergedWords<Cell>::Occurrence found[kAtOnce];
    int64_t saved = 0;
    for (size_t first = 0; first < positions.size(); first += kAtOnce) {
      auto some = positions.subspan(first, std::min(kAtOnce, positions.size() - first));
      words_.prefetch(some, merged);
      for (auto [at, band, before, after] :
           std::span(found, words_.rewrite(some, key, merged, found))) {
        int64_t count = words_.bands()[band].count;
        if (before != kNoToken) before_.add(before, at - words_.length_of(before), count);
        if (after != kNoToken) after_.add(after, at, count);
        saved += count;
      }
      check_interrupt_at(first + kAtOnce - 1);
    }
    return saved;
  }

  // Visits each neighbour that was found since the last call, with its count since then.
  static void take_counts(Neighbours& side, size_t& settled, auto visit) {
    for (; settled < side.occurrences.size(); ++settled) {
      uint32_t token = side.occurrences[settled].token;
      if (int64_t count = std::exchange(side.sums[token].count, 0)) visit(token, count);
    }
  }

  // Gives the new pairs that have entered a ranking their positions in all parts.
  void list_positions(Neighbours& side, auto key_of) {
    for (uint32_t token : side.tokens) {
      Pair* pair = tracked_.find(key_of(token));
      if (!pair) continue;
      Neighbours::Sum& sum = side.sums[token];
      pair->make_room(sum.size);
      pair->size = sum.size;
      sum.out = pair->positions.get();
    }
    side.write_positions_and_reset();
  }

  const MergeOptions& options_;
  const ParityOptions& parity_;
  Team alone_{1};
  MergedWords<Cell> words_;
  Neighbours before_, after_;        // of the merge under way
  std::span<const Part> languages_;  // the parts that are learned from
  std::vector<int64_t> tokens_;      // of each part's text
  std::vector<Ranking> rankings_;
  // The positions. Here a pair's count is the number of rankings whose floor it reaches.
  PairTable tracked_;
};

}  // namespace

ParityMerges learn_parity_merges(std::span<const CountedWords> tables, const MergeOptions& options,
                                 const ParityOptions& parity) {
  if (fits_narrow_cells(options)) return ParityTrainer<uint16_t>(tables, options, parity).run();
  return ParityTrainer<uint32_t>(tables, options, parity).run();
}

}  // namespace tokenmill
