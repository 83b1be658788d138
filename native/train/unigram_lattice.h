// The per-character loops of Unigram training. Python decides what to keep.
#pragma once

#include <vector>

#include "train/unigram_seeds.h"

namespace tokenmill {

// Every occurrence of every candidate piece in a set of words. It is built once, and only loses
// pieces from then on. Each member works on `threads` threads, and no result depends on those.
class UnigramLattice {
 public:
  static constexpr size_t kMaxWordCharacters = 48;

  // The words lie in `characters`, and have at most kMaxWordCharacters each. The candidates are
  // all their characters, and the `max_seeds` repeated substrings that cover the most text.
  UnigramLattice(std::span<const uint32_t> characters, std::span<const int64_t> offsets,
                 std::span<const uint64_t> counts, size_t max_seeds, size_t threads);

  const std::vector<Piece>& pieces() const { return pieces_; }

  // How often each piece is expected in the words, in units of 1 / `scale`. Whole numbers add up
  // the same in any order.
  std::vector<int64_t> expect(std::span<const double> probabilities, double scale) const;
  // For each piece, the best score of spelling it with other pieces.
  std::vector<double> alternatives(std::span<const double> scores) const;
  // Single characters have to stay.
  void keep(std::span<const uint8_t> mask);

 private:
  // A piece's number, and its length minus one in the low four bits.
  using Edge = uint32_t;
  static uint32_t piece_of(Edge edge) { return edge >> 4; }
  static uint32_t length_of(Edge edge) { return (edge & 15) + 1; }

  // Side by side, so that a piece costs one cache miss.
  struct Tally {
    double probability;
    int64_t expected;
  };

  // Words of one length, side by side in lanes. One loop takes all their edges that begin at the
  // same character. A loop for each word's few would spend its time on mispredicted branches, and
  // on waiting for the sum before.
  struct Block {
    static constexpr size_t kLanes = 64;
    size_t length = 0;
    std::vector<uint64_t> counts;      // of each lane's word
    std::vector<uint32_t> first_edge;  // for each character, and then the end
    std::vector<Edge> edges;
    std::vector<uint8_t> lanes;  // of each edge

    void expect(Tally* tallies, double scale) const;
    void keep(const Edge* renamed);
  };

  void list_prefixes(std::span<const uint32_t> shorter);
  void make_blocks(std::span<const uint32_t> sorted_words, std::span<const int64_t> offsets,
                   std::span<const uint64_t> counts);
  void fill(Block& block, std::span<const uint32_t> positions) const;
  // The pieces that a piece begins with, itself included, by number. Sums are made in that order.
  std::span<const Edge> prefixes_of(uint32_t piece) const {
    return {prefixes_.data() + first_prefix_[piece], prefixes_.data() + first_prefix_[piece + 1]};
  }
  std::span<const Edge> edges_at(size_t position) const { return prefixes_of(longest_[position]); }

  size_t threads_;
  std::vector<Piece> pieces_;
  std::vector<uint32_t> first_prefix_;
  std::vector<Edge> prefixes_;
  Table<uint32_t> longest_;  // the piece, at each position
  std::vector<Block> blocks_;
};

}  // namespace tokenmill
