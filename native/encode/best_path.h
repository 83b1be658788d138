// Unigram: the pieces with the best sum of scores. Each byte b of a character that has no piece
// comes out as the id `pieces.size() + b`. Rounding decides between close paths: tokenizers adds up
// doubles within a word, and SentencePiece floats along the whole text.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "encode/segmenter.h"
#include "encode/trie.h"
#include "encode/word_encoder.h"
#include "split/pair_splitter.h"
#include "support/unicode.h"

namespace tokenmill {

// Pieces with their scores, and the search for the best path through a word.
class PieceLattice {
 public:
  // SentencePiece counts from zero again beyond this sum, before a float's digits run out.
  static constexpr double kMaxFloatSum = 100'000;

  // The best way to reach a position.
  template <class Sum>
  struct Step {
    Sum sum, runner_up;
    uint32_t length, id;
  };

  template <class Score>
  PieceLattice(const Spans& pieces, std::span<const Score> scores)
      : pieces_(pieces), scores_(scores.begin(), scores.end()) {
    if (scores.empty() || scores.size() != pieces.size())
      throw std::invalid_argument("each piece needs a score");
    unknown_score_ = std::ranges::min(scores) - 10;
  }

  double unknown_score() const { return unknown_score_; }

  // Returns a step for each position, valid until this thread's next search.
  template <class Sum>
  std::span<const Step<Sum>> search(Text word, Sum first_sum) const {
    thread_local std::vector<Step<Sum>> steps;
    steps.assign(word.size() + 1, {});
    Step<Sum>* best = steps.data();
    best[0].sum = first_sum;
    for (size_t at = 0, reach = 0, step = 0; at < word.size(); check_interrupt_at(++step)) {
      if (Sum sum = best[at].sum; std::is_same_v<Sum, float> && std::abs(sum) > kMaxFloatSum) {
        for (size_t i = at; i <= reach; ++i) best[i].sum -= sum;
      }
      size_t size = decode(&word[at], word.data() + word.size()).size;
      bool known = false;
      auto offer = [&](size_t length, uint32_t id, Sum sum) {
        reach = std::max(reach, at + length);
        Step<Sum>& end = best[at + length];
        sum += best[at].sum;
        if (!end.length) {
          end = {sum, -std::numeric_limits<Sum>::infinity(), uint32_t(length), id};
        } else if (sum > end.sum) {
          end = {sum, end.sum, uint32_t(length), id};
        } else {
          end.runner_up = std::max(end.runner_up, sum);
        }
      };
      pieces_.for_each_prefix(word.subspan(at), [&](size_t length, uint32_t id) {
        offer(length, id, scores_[id]);
        known |= length == size;
      });
      if (!known) offer(size, Trie::kNone, unknown_score_);
      at += size;
    }
    return steps;
  }

  template <class Sum>
  void append_path(Text word, std::span<const Step<Sum>> best, std::vector<uint32_t>& ids) const {
    size_t start = ids.size();
    for (size_t at = word.size(); at; at -= best[at].length) {
      if (best[at].id != Trie::kNone) ids.push_back(best[at].id);
      for (size_t i = 1; best[at].id == Trie::kNone && i <= best[at].length; ++i) {
        ids.push_back(scores_.size() + word[at - i]);
      }
    }
    std::reverse(ids.begin() + start, ids.end());
  }

 private:
  Trie pieces_;
  std::vector<double> scores_;
  double unknown_score_;
};

// As in tokenizers.
class BestPathSegmenter final : public Segmenter {
 public:
  BestPathSegmenter(const Spans& pieces, std::span<const double> scores)
      : lattice_(pieces, scores) {}

  void segment(Text word, std::vector<uint32_t>& ids) const override {
    ids.clear();
    lattice_.append_path(word, lattice_.search(word, 0.0), ids);
  }

 private:
  PieceLattice lattice_;
};

// As in SentencePiece, for a whole text. How a word's scores are rounded depends on the sum of all
// before it. But most words' best path wins by more than rounding could change. So each word is
// cached with the size of sum up to which that holds, and is searched anew only beyond it.
class FloatBestPathSegmenter final : public Segmenter {
 public:
  FloatBestPathSegmenter(const Spans& pieces, std::span<const float> scores)
      : lattice_(pieces, scores),
        splitter_(cuts_outside(pieces)),
        rater_(lattice_, scores),
        encoder_(splitter_, rater_) {
    if (pieces.size() + 256 > kIdMask) throw std::domain_error("it has more than 4 million tokens");
    for (size_t id = 0; id < pieces.size(); ++id) {
      tokens_.push_back({scores[id], uint32_t(pieces[id].size())});
    }
    for (int byte = 0; byte < 256; ++byte) {
      tokens_.push_back({is_continuation(byte) ? 0 : float(lattice_.unknown_score()), 1});
    }
  }

  void segment(Text text, std::vector<uint32_t>& ids) const override {
    int64_t start = 0, end = text.size(), follows = -1, count;
    Buffer<uint32_t> rated = encoder_.encode({text, {&start, 1}, {&end, 1}}, {&follows, 1}, &count);
    ids.clear();
    ids.reserve(rated.size);
    float sum = 0;
    for (size_t i = 0, at = 0; i < rated.size;) {
      uint32_t id = rated.data()[i] & kIdMask, rating = rated.data()[i] >> kIdBits;
      ++i;
      size_t size = tokens_[id].size;
      // Without a rating, it goes on a word that has passed.
      if (std::abs(sum) < float(rating - 1) * kSumPerRating) [[likely]] {
        ids.push_back(id);
        sum += tokens_[id].score;
      } else {
        while (i < rated.size && rated.data()[i] <= kIdMask)
          size += tokens_[rated.data()[i++]].size;
        auto best = lattice_.search(text.subspan(at, size), sum);
        lattice_.append_path(text.subspan(at, size), best, ids);
        sum = best.back().sum;
      }
      at += size;
    }
  }

 private:
  static constexpr uint32_t kIdBits = 22, kIdMask = (1 << kIdBits) - 1;
  static constexpr float kSumPerRating = 100;

  // Segments a word from a sum of zero. Above the bits of its first id is its rating, r: floats
  // find the same path from any sum whose size is less than (r - 1) * kSumPerRating.
  class Rater final : public Segmenter {
   public:
    Rater(const PieceLattice& lattice, std::span<const float> scores) : lattice_(lattice) {
      largest_score_ =
          std::max<double>(std::abs(lattice.unknown_score()), std::ranges::max(scores));
    }

    void segment(Text word, std::vector<uint32_t>& ids) const override {
      auto best = lattice_.search(word, 0.0);
      ids.clear();
      lattice_.append_path(word, best, ids);
      double margin = INFINITY, largest = 0, steps = 0;
      for (size_t at = word.size(); at; at -= best[at].length) {
        margin = std::min(margin, best[at].sum - best[at].runner_up);
      }
      for (const auto& step : best) {
        largest = std::max(largest, std::abs(step.sum));
        steps += step.length != 0;
      }
      // Each step of either path is off by at most 2^-24 of its sum. The factor leaves room for
      // the errors of those errors, and of the doubles.
      double safe = 0.9 * std::min(margin * 0x1p23 / steps, PieceLattice::kMaxFloatSum);
      safe -= largest + largest_score_;
      bool is_rated = safe > 0 && steps < kMaxRatedSteps && valid_prefix(word) == word.size();
      ids[0] |= (1 + (is_rated ? uint32_t(safe / kSumPerRating) : 0)) << kIdBits;
    }

   private:
    static constexpr double kMaxRatedSteps = 10'000;

    const PieceLattice& lattice_;
    double largest_score_;
  };

  struct Token {
    float score;
    uint32_t size;
  };

  // The table of a PairSplitter that cuts no piece and no character.
  static std::vector<uint8_t> cuts_outside(const Spans& pieces) {
    std::vector<uint8_t> cuts(1 << 16, true);
    std::fill(&cuts[0x80 << 8], &cuts[0xC0 << 8], false);
    for (size_t id = 0; id < pieces.size(); ++id) {
      Text piece = pieces[id];
      for (size_t at = 1; at < piece.size(); ++at) cuts[piece[at] << 8 | piece[at - 1]] = false;
    }
    return cuts;
  }

  PieceLattice lattice_;
  PairSplitter splitter_;
  Rater rater_;
  mutable WordEncoder<uint32_t> encoder_;
  std::vector<Token> tokens_;
};

}  // namespace tokenmill
