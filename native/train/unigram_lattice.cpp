#include "train/unigram_lattice.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "support/parallel.h"

namespace tokenmill {
namespace {

constexpr size_t kBlocksPerStep = 32, kPiecesPerStep = 1 << 12, kValuesPerStep = 1 << 16;
constexpr uint32_t kDropped = UINT32_MAX;

}  // namespace

UnigramLattice::UnigramLattice(std::span<const uint32_t> characters,
                               std::span<const int64_t> offsets, std::span<const uint64_t> counts,
                               size_t max_seeds, size_t threads)
    : threads_(std::max<size_t>(threads, 1)) {
  auto unfit = [](int64_t start, int64_t end) {
    return end <= start || end - start > int64_t{kMaxWordCharacters};
  };
  if (counts.empty() || offsets.size() != counts.size() + 1 || offsets[0] ||
      size_t(offsets.back()) != characters.size() ||
      std::ranges::adjacent_find(offsets, unfit) != offsets.end()) {
    throw std::invalid_argument("the words do not fit their offsets");
  }
  if (characters.size() >= UINT32_MAX / Piece::kMaxCharacters) {
    throw std::domain_error("the distinct words exceed 268 million characters");
  }
  max_seeds = std::min(max_seeds, size_t{1} << 26);
  Seeds seeds = find_seeds(characters, offsets, counts, max_seeds, threads_);
  pieces_ = std::move(seeds.pieces);
  longest_ = std::move(seeds.longest);
  list_prefixes(seeds.shorter);
  make_blocks(seeds.sorted_words, offsets, counts);
}

void UnigramLattice::list_prefixes(std::span<const uint32_t> shorter) {
  auto for_each_prefix = [&](auto visit) {
    in_parallel_steps(threads_, pieces_.size(), kPiecesPerStep, [&](size_t first, size_t last) {
      for (size_t piece = first; piece < last; ++piece) {
        for (uint32_t prefix = piece, index = 0;; prefix = shorter[prefix], ++index) {
          visit(piece, prefix, index);
          if (shorter[prefix] == prefix) break;
        }
      }
    });
  };
  first_prefix_.resize(pieces_.size() + 1);
  for_each_prefix([&](size_t piece, uint32_t, uint32_t) { ++first_prefix_[piece + 1]; });
  std::partial_sum(first_prefix_.begin(), first_prefix_.end(), first_prefix_.begin());
  prefixes_.resize(first_prefix_.back());
  for_each_prefix([&](size_t piece, uint32_t prefix, uint32_t index) {
    Edge* list = &prefixes_[first_prefix_[piece]];
    Edge edge = prefix << 4 | (pieces_[prefix].length - 1);
    for (; index && list[index - 1] > edge; --index) list[index] = list[index - 1];
    list[index] = edge;
  });
}

// Words that begin alike share a block, since they need the same pieces' values.
void UnigramLattice::make_blocks(std::span<const uint32_t> sorted_words,
                                 std::span<const int64_t> offsets,
                                 std::span<const uint64_t> counts) {
  std::vector<uint32_t> by_length[kMaxWordCharacters + 1];
  for (uint32_t word : sorted_words) by_length[offsets[word + 1] - offsets[word]].push_back(word);
  std::vector<std::span<const uint32_t>> groups;
  for (std::span<const uint32_t> words : by_length) {
    for (size_t i = 0; i < words.size(); i += Block::kLanes)
      groups.push_back(words.subspan(i, std::min(Block::kLanes, words.size() - i)));
  }
  blocks_.resize(groups.size());
  in_parallel_steps(threads_, groups.size(), kBlocksPerStep, [&](size_t first, size_t last) {
    for (size_t i = first; i < last; ++i) {
      std::vector<uint32_t> positions;
      for (uint32_t word : groups[i]) {
        positions.push_back(offsets[word]);
        blocks_[i].counts.push_back(counts[word]);
        blocks_[i].length = offsets[word + 1] - offsets[word];
      }
      fill(blocks_[i], positions);
    }
  });
}

void UnigramLattice::fill(Block& block, std::span<const uint32_t> positions) const {
  uint32_t edges = 0;
  block.first_edge.reserve(block.length + 1);
  for (size_t at = 0; at < block.length; ++at) {
    block.first_edge.push_back(edges);
    for (uint32_t position : positions) {
      __builtin_prefetch(edges_at(position + at).data());
      edges += edges_at(position + at).size();
    }
  }
  block.first_edge.push_back(edges);
  block.edges.resize(edges);
  block.lanes.resize(edges);
  Edge* next_edge = block.edges.data();
  uint8_t* next_lane = block.lanes.data();
  for (size_t at = 0; at < block.length; ++at) {
    for (size_t lane = 0; lane < positions.size(); ++lane) {
      for (Edge edge : edges_at(positions[lane] + at)) *next_edge++ = edge, *next_lane++ = lane;
    }
  }
}

void UnigramLattice::Block::expect(Tally* tallies, double scale) const {
  // The chance of each word's rest from each place, and of its beginning up to there.
  double rest[kMaxWordCharacters + 1][kLanes], beginning[kMaxWordCharacters + 1][kLanes];
  double weights[kLanes];
  std::memset(rest, 0, length * sizeof rest[0]);
  std::memset(beginning + 1, 0, length * sizeof beginning[0]);
  std::ranges::fill(rest[length], 1);
  for (size_t i = first_edge[length]; i--;) __builtin_prefetch(&tallies[piece_of(edges[i])]);
  for (size_t at = length; at--;) {
    for (size_t i = first_edge[at], end = first_edge[at + 1]; i < end; ++i) {
      size_t lane = lanes[i];
      rest[at][lane] +=
          tallies[piece_of(edges[i])].probability * rest[at + length_of(edges[i])][lane];
    }
  }
  for (size_t lane = 0; lane < counts.size(); ++lane) {
    beginning[0][lane] = 1 / rest[0][lane];
    weights[lane] = counts[lane] * scale;
  }
  for (size_t at = 0; at < length; ++at) {
    for (size_t i = first_edge[at], end = first_edge[at + 1]; i < end; ++i) {
      size_t lane = lanes[i], piece = piece_of(edges[i]), after = at + length_of(edges[i]);
      double through = beginning[at][lane] * tallies[piece].probability;
      beginning[after][lane] += through;
      tallies[piece].expected += int64_t(through * rest[after][lane] * weights[lane] + 0.5);
    }
  }
}

std::vector<int64_t> UnigramLattice::expect(std::span<const double> probabilities,
                                            double scale) const {
  // Each thread has its own sums. With more of those than characters, adding them up would cost
  // more time and memory than further threads are worth.
  size_t threads = std::min(threads_, longest_.size() / pieces_.size() + 1);
  using Tallies = Table<Tally, size_t{1} << 19>;
  std::vector<Tallies> tallies(threads);
  in_parallel(threads, threads, [&](size_t i, size_t) {
    tallies[i] = Tallies(pieces_.size());
    for (size_t piece = 0; piece < pieces_.size(); ++piece)
      tallies[i][piece].probability = probabilities[piece];
  });
  // The longest words go first, so that no thread is left with them at the end.
  size_t steps = (blocks_.size() + kBlocksPerStep - 1) / kBlocksPerStep;
  in_parallel(threads, steps, [&](size_t step, size_t thread) {
    size_t last = blocks_.size() - step * kBlocksPerStep;
    for (size_t i = last - std::min(last, kBlocksPerStep); i < last; ++i)
      blocks_[i].expect(tallies[thread].begin(), scale);
  });
  std::vector<int64_t> expected(pieces_.size());
  in_parallel_steps(threads, pieces_.size(), kValuesPerStep, [&](size_t first, size_t last) {
    for (const auto& own : tallies) {
      for (size_t piece = first; piece < last; ++piece) expected[piece] += own[piece].expected;
    }
  });
  return expected;
}

std::vector<double> UnigramLattice::alternatives(std::span<const double> scores) const {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  std::vector<double> result(pieces_.size());
  in_parallel_steps(threads_, pieces_.size(), kPiecesPerStep, [&](size_t first, size_t last) {
    for (size_t i = first; i < last; ++i) {
      if (i + 4 < last) __builtin_prefetch(&longest_[pieces_[i + 4].position]);
      auto [position, length, count] = pieces_[i];
      // The best score from each place on. No path may run past the end, or be the piece itself.
      double best[2 * Piece::kMaxCharacters];
      std::ranges::fill(best, kNever);
      std::span<const Edge> edges[Piece::kMaxCharacters];
      for (size_t at = 0; at < length; ++at) {
        edges[at] = edges_at(position + at);
        __builtin_prefetch(edges[at].data());
      }
      for (size_t at = length; at--;) {
        best[length] = at ? 0 : kNever;
        double score = kNever;
        for (Edge edge : edges[at])
          score = std::max(score, scores[piece_of(edge)] + best[at + length_of(edge)]);
        best[at] = score;
      }
      result[i] = best[0];
    }
  });
  return result;
}

void UnigramLattice::Block::keep(const Edge* renamed) {
  Edge* edge = edges.data();
  uint8_t* lane = lanes.data();
  uint32_t from = 0, to = 0;
  for (size_t at = 1; at <= length; ++at) {
    for (uint32_t end = first_edge[at]; from < end; ++from) {
      Edge kept = renamed[piece_of(edge[from])];
      edge[to] = kept;
      lane[to] = lane[from];
      to += kept != kDropped;
    }
    first_edge[at] = to;
  }
}

void UnigramLattice::keep(std::span<const uint8_t> mask) {
  std::vector<Edge> renamed(pieces_.size());
  uint32_t kept = 0;
  for (size_t i = 0; i < pieces_.size(); ++i) {
    if (!mask[i] && pieces_[i].length == 1) throw std::invalid_argument("a character cannot go");
    renamed[i] = mask[i] ? kept++ << 4 | (pieces_[i].length - 1) : kDropped;
  }
  if (kept == pieces_.size()) return;
  in_parallel_steps(threads_, blocks_.size(), kBlocksPerStep, [&](size_t first, size_t last) {
    for (size_t i = first; i < last; ++i) blocks_[i].keep(renamed.data());
  });

  // Where a piece was the longest, its longest prefix that stays takes over.
  std::vector<uint32_t> heirs(pieces_.size());
  in_parallel_steps(threads_, pieces_.size(), kPiecesPerStep, [&](size_t first, size_t last) {
    for (size_t piece = first; piece < last; ++piece) {
      Edge heir = renamed[piece];
      if (heir == kDropped) {
        for (Edge prefix : prefixes_of(piece)) {
          bool is_longer = heir == kDropped || length_of(prefix) > length_of(heir);
          if (is_longer && mask[piece_of(prefix)]) heir = renamed[piece_of(prefix)];
        }
      }
      heirs[piece] = piece_of(heir);
    }
  });
  in_parallel_steps(threads_, longest_.size(), kValuesPerStep, [&](size_t first, size_t last) {
    for (size_t i = first; i < last; ++i) longest_[i] = heirs[longest_[i]];
  });

  uint32_t to = 0;
  for (uint32_t piece = 0, next = 0; piece < mask.size(); check_interrupt_at(++piece)) {
    if (!mask[piece]) continue;
    std::span<const Edge> prefixes = prefixes_of(piece);
    first_prefix_[next] = to;
    pieces_[next++] = pieces_[piece];
    for (Edge prefix : prefixes) to += (prefixes_[to] = renamed[piece_of(prefix)]) != kDropped;
  }
  first_prefix_[kept] = to;
  pieces_.resize(kept);
}

}  // namespace tokenmill
