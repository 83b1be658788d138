#include "train/unigram_seeds.h"

#include <algorithm>
#include <numeric>

#include "support/parallel.h"

namespace tokenmill {
namespace {

struct Suffix {
  uint32_t position, word;
};

// The suffixes from `first` to `last` are those that begin with it.
struct Substring {
  uint32_t first, last, length;
  uint64_t count = 0;

  uint32_t suffixes() const { return last - first; }
  uint64_t coverage() const { return count * length; }
};

// One thread's share of the sort. One with too many suffixes is sorted by only one more character,
// and leaves the rest to smaller parts.
struct Part {
  std::vector<Substring> unsorted, found;
  std::vector<Part> parts;
};

// Sorts the suffixes one character at a time, and notes each character, and each repeated substring
// after which they part ways. One that always goes on the same way is no better than the longer
// one.
class SuffixSort {
 public:
  Table<Suffix> suffixes;

  SuffixSort(std::span<const uint32_t> characters, std::span<const int64_t> offsets,
             std::span<const uint64_t> counts, size_t threads)
      : suffixes(characters.size()),
        text_(characters.size() + counts.size()),
        counts_(counts),
        threads_(threads) {
    std::vector<uint32_t> symbol_of(std::ranges::max(characters) + size_t{1});
    for (uint32_t character : characters) symbol_of[character] = 1;
    for (uint32_t& symbol : symbol_of) symbol = symbol ? symbols_++ : kEnd;
    in_parallel_steps(threads, counts.size(), 1 << 14, [&](uint32_t first, uint32_t last) {
      for (uint32_t word = first; word < last; ++word) {
        for (uint32_t at = offsets[word]; at < offsets[word + 1]; ++at) {
          suffixes[at] = {at, word};
          text_[at + word] = symbol_of[characters[at]];
        }
      }
    });
  }

  // Returns what was noted, in lists that follow each other in alphabetical order.
  std::vector<std::vector<Substring>> run() {
    Part whole{{{0, uint32_t(suffixes.size()), 0}}, {}, {}};
    for (std::vector<Part*> round{&whole}; !round.empty();) {
      in_parallel(threads_, round.size(), [&](size_t i, size_t) { sort(*round[i]); });
      for (Part* part : std::exchange(round, {})) {
        for (Part& smaller : part->parts) round.push_back(&smaller);
      }
    }
    text_ = {};
    std::vector<std::vector<Substring>> lists;
    gather(whole, lists);
    return lists;
  }

 private:
  static constexpr uint32_t kEnd = 0;  // the symbol after each word

  struct Scratch {
    Scratch(size_t suffixes, size_t symbols) : next(suffixes), moved(suffixes), tally(symbols) {}
    Table<uint32_t> next;
    Table<Suffix> moved;
    std::vector<uint32_t> tally, seen;  // `tally` is all zero between two splits
  };

  // Small enough to stay in the cache, and to keep all threads busy.
  size_t part_size() const { return std::min<size_t>(1 << 15, suffixes.size() / 4 / threads_); }

  void sort(Part& part) {
    size_t largest = std::ranges::max(part.unsorted, {}, &Substring::suffixes).suffixes();
    Scratch scratch(largest, symbols_);
    std::vector<Substring> stack(part.unsorted.rbegin(), part.unsorted.rend());
    do {
      Substring substring = stack.back();
      stack.pop_back();
      split(substring, scratch, part.found, stack);
    } while (!stack.empty() && largest <= part_size());
    part.found.shrink_to_fit();
    for (; !stack.empty(); stack.pop_back()) {
      if (part.parts.empty() ||
          stack.back().last - part.parts.back().unsorted[0].first > part_size()) {
        part.parts.emplace_back();
      }
      part.parts.back().unsorted.push_back(stack.back());
    }
  }

  const uint32_t* symbols_of(Suffix suffix) const { return &text_[suffix.position + suffix.word]; }

  // Sorts a substring's suffixes by their next character, and pushes the substrings that are longer
  // by that, the first on top.
  void split(Substring substring, Scratch& scratch, std::vector<Substring>& found,
             std::vector<Substring>& stack) {
    auto& [first, last, length, count] = substring;
    std::span<Suffix> own(&suffixes[first], substring.suffixes());
    for (Suffix suffix : own) count += counts_[suffix.word];
    if (length == 1) found.push_back(substring);
    if (length && count < 2) return;
    if (length && own.size() == 1) {
      while (length < Piece::kMaxCharacters && symbols_of(own[0])[length] != kEnd) ++length;
    }
    if (length == Piece::kMaxCharacters || (length && own.size() == 1)) {
      if (length > 1) found.push_back(substring);
      return;
    }

    auto& [next, moved, tally, seen] = scratch;
    for (size_t i = 0; i < own.size(); ++i) next[i] = symbols_of(own[i])[length];
    seen.clear();
    for (size_t i = 0; i < own.size(); ++i) {
      if (!tally[next[i]]++) seen.push_back(next[i]);
    }
    if (length > 1 && (seen.size() > 1 || seen[0] == kEnd)) found.push_back(substring);
    std::ranges::sort(seen, std::greater{});
    uint32_t end = last;
    for (uint32_t symbol : seen) {
      uint32_t start = end - tally[symbol];
      if (symbol != kEnd) stack.push_back({start, end, length + 1});
      tally[symbol] = (end = start) - first;
    }
    if (seen.size() > 1) {
      for (size_t i = 0; i < own.size(); Team::check_at(++i)) moved[tally[next[i]]++] = own[i];
      std::copy_n(moved.begin(), own.size(), own.begin());
    }
    for (uint32_t symbol : seen) tally[symbol] = 0;
  }

  static void gather(Part& part, std::vector<std::vector<Substring>>& lists) {
    lists.push_back(std::move(part.found));
    for (Part& smaller : part.parts) gather(smaller, lists);
  }

  Table<uint32_t> text_;  // each character's place in the alphabet, and kEnd after each word
  std::span<const uint64_t> counts_;
  size_t threads_;
  uint32_t symbols_ = kEnd + 1;
};

// The characters, and the `max_longer` others that cover the most, still in alphabetical order.
// That order also breaks ties.
std::vector<Substring> choose(std::vector<std::vector<Substring>> lists, size_t max_longer) {
  size_t total = 0, longer = 0;
  for (const auto& list : lists) total += list.size();
  Table<uint64_t> coverages(total);
  for (const auto& list : lists) {
    for (const Substring& substring : list) {
      if (substring.length > 1) coverages[longer++] = substring.coverage();
    }
  }
  uint64_t border = 0;
  size_t ties = longer;  // how many more may be taken that cover just `border`
  if (longer > max_longer) {
    uint64_t* first_left_out = coverages.begin() + max_longer;
    std::nth_element(coverages.begin(), first_left_out, coverages.begin() + longer, std::greater{});
    border = *first_left_out;
    ties = std::count(coverages.begin(), first_left_out, border);
  }
  std::vector<Substring> chosen;
  chosen.reserve(total - longer + std::min(longer, max_longer));
  for (auto& list : lists) {
    for (const Substring& substring : std::exchange(list, {})) {
      if (substring.length > 1 && substring.coverage() <= border) {
        if (substring.coverage() < border || !ties) continue;
        --ties;
      }
      chosen.push_back(substring);
    }
    check_interrupt();
  }
  return chosen;
}

// Each substring's number as a piece.
std::vector<uint32_t> number(std::span<const Substring> chosen) {
  std::vector<std::pair<uint64_t, uint32_t>> ranked(chosen.size());
  for (uint32_t i = 0; i < chosen.size(); ++i)
    ranked[i] = {chosen[i].length == 1 ? 0 : ~chosen[i].coverage(), i};
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
  std::vector<uint32_t> numbers(chosen.size());
  for (uint32_t i = 0; i < ranked.size(); ++i) numbers[ranked[i].second] = i;
  return numbers;
}

}  // namespace

Seeds find_seeds(std::span<const uint32_t> characters, std::span<const int64_t> offsets,
                 std::span<const uint64_t> counts, size_t max_longer, size_t threads) {
  SuffixSort sort(characters, offsets, counts, threads);
  std::vector<Substring> chosen = choose(sort.run(), max_longer);
  std::vector<uint32_t> numbers = number(chosen), character_indices;
  for (uint32_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i].length == 1) character_indices.push_back(i);
  }
  Seeds seeds{std::vector<Piece>(chosen.size()),
              std::vector<uint32_t>(chosen.size()),
              Table<uint32_t>(characters.size()),
              {}};
  // A piece's suffixes lie among those of each piece that it begins with. So one pass over a
  // character's suffixes, with a stack of the pieces that are open, finds the longest for each.
  std::vector<std::vector<uint32_t>> words(character_indices.size());
  in_parallel(threads, character_indices.size(), [&](size_t character, size_t) {
    std::vector<uint32_t> open;
    uint32_t next = character_indices[character];
    for (uint32_t i = chosen[next].first, last = chosen[next].last; i < last; ++i) {
      auto [position, word] = sort.suffixes[i];
      while (!open.empty() && chosen[open.back()].last <= i) open.pop_back();
      for (; next < chosen.size() && chosen[next].first == i; open.push_back(next++)) {
        seeds.pieces[numbers[next]] = {position, chosen[next].length, chosen[next].count};
        seeds.shorter[numbers[next]] = numbers[open.empty() ? next : open.back()];
      }
      seeds.longest[position] = numbers[open.back()];
      if (position == offsets[word]) words[character].push_back(word);
    }
  });
  for (const auto& some : words)
    seeds.sorted_words.insert(seeds.sorted_words.end(), some.begin(), some.end());
  return seeds;
}

}  // namespace tokenmill
