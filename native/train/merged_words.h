// Counted words as the merges so far have left them. A trainer chooses the merges.
//
// All words lie in one array with a cell per symbol. A token is written in its first and last cell,
// so that its length leads to both neighbours, and each pair lists the cells where it starts.
// A merge therefore visits its own occurrences and nothing else.
#pragma once

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <tuple>
#include <unordered_map>

#include "support/memory.h"
#include "support/team.h"
#include "support/unicode.h"
#include "train/bpe_trainer.h"

namespace tokenmill {

using PairKey = uint64_t;
inline PairKey pair_key(uint32_t left, uint32_t right) { return uint64_t{left} << 32 | right; }
inline uint32_t left_of(PairKey key) { return key >> 32; }
inline uint32_t right_of(PairKey key) { return uint32_t(key); }

// Words of equal count lie side by side, so a cell's position tells its word's count.
struct Band {
  uint32_t end;
  int64_t count;
};

// The cells of some whole words. Threads may rewrite different parts at once.
struct Part {
  uint32_t begin, end;
  int64_t bytes, symbols;  // of the text that it stands for
};

template <class Cell>
class MergedWords {
 public:
  // Between words, and in the cell where a token that was merged away began.
  static constexpr Cell kNoToken = std::numeric_limits<Cell>::max();
  // `rewrite` fetches cells so many positions ahead. The first ones are left to `prefetch`.
  static constexpr size_t kAhead = 32;

  // Where a merge was made, and the tokens that it found beside it.
  struct Occurrence {
    uint32_t position, band;
    Cell before, after;
  };

  // Each table is dealt out to as many parts as the team has threads.
  MergedWords(std::span<const CountedWords> tables, const MergeOptions& options, Team& team)
      : options_(options), lengths_(options.alphabet.size(), 1), spellings_(options.spellings) {
    for (const std::string& symbol : options.alphabet) byte_lengths_.push_back(symbol.size());
    size_t hands = team.size();
    std::vector<BandCells> next_cells(tables.size() * hands);
    parts_.resize(next_cells.size());
    auto for_each_part = [&](auto work) {
      team.run([&](size_t hand) {
        for (size_t i = 0; i < tables.size(); ++i)
          work(Hand{tables[i], hand, hands}, parts_[i * hands + hand],
               next_cells[i * hands + hand]);
      });
    };
    for_each_part([&](Hand hand, Part& part, BandCells& cells) { measure(hand, part, cells); });
    place_bands(next_cells);
    cells_ = Table<Cell>(parts_.back().end);
    cells_[0] = kNoToken;
    FirstTokens tokens = first_tokens();
    for_each_part(
        [&](Hand hand, Part& part, BandCells& cells) { part.symbols = fill(hand, tokens, cells); });
  }

  std::span<const Cell> cells() const { return cells_; }
  std::span<const Band> bands() const { return bands_; }
  std::span<const Part> parts() const { return parts_; }
  size_t token_count() const { return lengths_.size(); }
  size_t merge_count() const { return merges_.size() / 2; }
  uint32_t length_of(uint32_t token) const { return lengths_[token]; }
  std::vector<uint32_t> take_merges() { return std::move(merges_); }

  uint32_t band_at(uint32_t position) const {
    uint32_t band = first_bands_[position / kCellsPerEntry];
    while (position >= bands_[band].end) ++band;
    return band;
  }
  int64_t count_at(uint32_t position) const { return bands_[band_at(position)].count; }

  // The spellings of a pair's tokens, if the options have spellings.
  auto spell(PairKey key) const {
    return std::tie(spellings_[left_of(key)], spellings_[right_of(key)]);
  }

  // Visits the key and the position of each pair, from the first cell of a word up to `end`.
  void for_each_pair(uint32_t begin, uint32_t end, auto visit) const {
    for (uint32_t at = begin, step = 0; at < end; ++at) {
      for (Cell left = cells_[at]; left != kNoToken;) {
        uint32_t next = at + lengths_[left];
        Cell right = cells_[next];
        if (right != kNoToken) visit(pair_key(left, right), at);
        left = right;
        at = next;
        Team::check_at(++step);
      }
    }
  }

  bool is_too_long(PairKey key) const {
    return options_.max_token_bytes && bytes_of(key) > options_.max_token_bytes;
  }

  bool allowed(PairKey key) const {
    if (is_too_long(key) || std::ranges::binary_search(options_.barred, key)) return false;
    uint32_t left = left_of(key), right = right_of(key);
    size_t length = bytes_of(key);
    return std::ranges::none_of(options_.forbidden, [&](const std::string& bytes) {
      return bytes.size() == length && spells(left, &bytes[0]) &&
             spells(right, &bytes[byte_lengths_[left]]);
    });
  }

  // Records a merge, and returns its token. The words stay as they are until `rewrite`.
  uint32_t add_merge(PairKey key) {
    uint32_t left = left_of(key), right = right_of(key), merged = lengths_.size();
    merges_.insert(merges_.end(), {left, right});
    lengths_.push_back(lengths_[left] + lengths_[right]);
    byte_lengths_.push_back(byte_lengths_[left] + byte_lengths_[right]);
    if (!spellings_.empty()) spellings_.push_back(spellings_[left] + spellings_[right]);
    if (merge_count() % 256 == 0) options_.report(merge_count());
    return merged;
  }

  // Begins to fetch what `rewrite` will need first.
  void prefetch(std::span<const uint32_t> positions, uint32_t merged) const {
    for (uint32_t at : positions.first(std::min(kAhead, positions.size())))
      prefetch(at, lengths_[merged]);
  }
  void prefetch(uint32_t position, uint32_t length) const {
    __builtin_prefetch(cells_.begin() + position - 1);
    __builtin_prefetch(cells_.begin() + position + length);
  }

  // Merges at those of the positions that still hold the pair, and lists them from `out` on, where
  // there is room for all. Returns the list's end.
  Occurrence* rewrite(std::span<const uint32_t> positions, PairKey key, Cell merged,
                      Occurrence* out) {
    const Cell left = left_of(key), right = right_of(key);
    const uint32_t left_length = lengths_[left], length = lengths_[merged];
    Cell* const cells = cells_.begin();
    uint32_t band = 0, band_end = 0;
    for (size_t i = 0; i < positions.size(); Team::check_at(++i)) {
      if (i + kAhead < positions.size()) prefetch(positions[i + kAhead], length);
      uint32_t at = positions[i];
      Cell* cell = cells + at;
      if (cell[0] != left || cell[left_length] != right) continue;
      if (at >= band_end) [[unlikely]]
        band_end = bands_[band = band_at(at)].end;
      *out++ = {at, band, cell[-1], cell[length]};
      cell[left_length] = kNoToken;
      cell[0] = cell[length - 1] = merged;
    }
    return out;
  }

 private:
  static constexpr size_t kCellsPerEntry = 256;  // of `first_bands_`

  // One thread's share of a table: every so many blocks, so that all are alike if it is ranked too.
  struct Hand {
    const CountedWords& table;
    size_t number, hands;

    void for_each_word(auto visit) const {
      size_t size = table.words.size(), block = std::clamp<size_t>(size / hands, 1, 256), step = 0;
      for (size_t first = number * block; first < size; first += hands * block) {
        for (size_t i = first; i < std::min(first + block, size); ++i) {
          visit(table.words[i], table.counts[i]);
          Team::check_at(++step);
        }
      }
    }
  };

  // A number of cells for each count.
  struct BandCells {
    std::vector<uint64_t> of_small = std::vector<uint64_t>(256);
    std::unordered_map<uint64_t, uint64_t> of_large;

    uint64_t& operator[](uint64_t count) {
      return count < of_small.size() ? of_small[count] : of_large[count];
    }
  };

  // The token of each byte or character, at the start of a word and inside one.
  struct FirstTokens {
    std::vector<Cell> first, inner;
  };

  size_t bytes_of(PairKey key) const {
    return size_t{byte_lengths_[left_of(key)]} + byte_lengths_[right_of(key)];
  }

  size_t cells_for(Text word) const {
    return (options_.by_token ? word.size() / 4 : word.size()) + 1;
  }

  void measure(Hand hand, Part& part, BandCells& band_cells) const {
    int64_t bytes = 0;
    hand.for_each_word([&](Text word, uint64_t count) {
      band_cells[count] += cells_for(word);
      bytes += count * word.size();
    });
    part.bytes = bytes;
  }

  // Lines up the parts and their bands, and replaces each band's size by its first cell.
  void place_bands(std::span<BandCells> band_cells) {
    uint64_t end = 1;
    auto place = [&](uint64_t count, uint64_t& cells) {
      if (!cells) return;
      end += std::exchange(cells, end);
      if (end > UINT32_MAX) throw std::domain_error("the distinct words exceed 4 GiB");
      first_bands_.resize((end - 1) / kCellsPerEntry + 1, bands_.size());
      bands_.push_back({uint32_t(end), int64_t(count)});
    };
    for (size_t i = 0; i < parts_.size(); ++i) {
      parts_[i].begin = end;
      for (size_t count = 0; uint64_t& cells : band_cells[i].of_small) place(count++, cells);
      for (auto& [count, cells] : band_cells[i].of_large) place(count, cells);
      parts_[i].end = end;
    }
  }

  FirstTokens first_tokens() const {
    std::vector<Cell> first(options_.by_character ? kInvalid + 1 : 256, kNoToken), inner = first;
    for (size_t token = 0; token < options_.alphabet.size(); ++token) {
      auto* symbol = reinterpret_cast<const uint8_t*>(options_.alphabet[token].c_str());
      uint32_t code = *symbol;
      if (options_.by_character) code = decode(symbol, symbol + byte_lengths_[token]).value;
      inner[code] = token;
      if (token < options_.first_inner) first[code] = token;
    }
    return {std::move(first), std::move(inner)};
  }

  // Writes a word's first tokens, and returns their end.
  Cell* write_word(Text word, const FirstTokens& tokens, Cell* cell) const {
    const uint8_t *start = word.data(), *end = start + word.size(), *p = start;
    if (options_.by_token) {
      for (uint32_t token; end - p >= 4; p += 4) {
        std::memcpy(&token, p, sizeof token);
        *cell++ = token < options_.alphabet.size() ? token : kNoToken;
      }
    } else if (options_.by_character) {
      while (p < end) {
        CodePoint symbol = decode(p, end);
        *cell++ = (p == start ? tokens.first : tokens.inner)[symbol.value];
        p += symbol.size;
      }
    } else if (p < end) {
      for (*cell++ = tokens.first[*p++]; p < end;) *cell++ = tokens.inner[*p++];
    }
    return cell;
  }

  // Writes words into their bands, and returns the number of symbols in their text.
  int64_t fill(Hand hand, const FirstTokens& tokens, BandCells& next_cells) {
    int64_t symbols = 0;
    hand.for_each_word([&](Text word, uint64_t count) {
      uint64_t& next = next_cells[count];
      Cell *first = &cells_[next], *cell = write_word(word, tokens, first);
      symbols += count * (cell - first);
      next += cells_for(word);
      *cell++ = kNoToken;
      std::fill(cell, cells_.begin() + next, kNoToken);
    });
    return symbols;
  }

  bool spells(uint32_t token, const char* bytes) const {
    const std::vector<std::string>& alphabet = options_.alphabet;
    if (token < alphabet.size())
      return std::ranges::equal(alphabet[token], std::span(bytes, byte_lengths_[token]));
    const uint32_t* parts = &merges_[2 * (token - alphabet.size())];
    return spells(parts[0], bytes) && spells(parts[1], bytes + byte_lengths_[parts[0]]);
  }

  const MergeOptions& options_;
  Table<Cell> cells_;
  std::vector<Band> bands_;
  std::vector<uint32_t> first_bands_;  // the band of every so many cells
  std::vector<Part> parts_;
  std::vector<uint32_t> lengths_, byte_lengths_, merges_;  // lengths in cells, and in bytes
  std::vector<std::string> spellings_;
};

// Whether every token that the options allow, and `kNoToken`, fits in 16 bits.
inline bool fits_narrow_cells(const MergeOptions& options) {
  return options.alphabet.size() + options.max_merges <= UINT16_MAX;
}

}  // namespace tokenmill
