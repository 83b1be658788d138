// Fuzzing the trainers of merges, against a twin that counts all pairs anew for each merge.
#include <deque>
#include <map>

#include "routines.h"
#include "train/parity_trainer.h"

namespace tokenmill {
namespace {

using Pair = std::pair<uint32_t, uint32_t>;

struct Language {
  void add(const std::string& word, uint64_t count) {
    words.push_back(word);
    counts.push_back(count);
    ids.emplace_back(text_of(word).begin(), text_of(word).end());
  }

  std::map<Pair, uint64_t> pairs() const {
    std::map<Pair, uint64_t> all;
    for (size_t word = 0; word < ids.size(); ++word) {
      for (size_t i = 1; i < ids[word].size(); ++i)
        all[{ids[word][i - 1], ids[word][i]}] += counts[word];
    }
    return all;
  }

  // Of equally common pairs, the lowest. The count is 0 if no pair is left.
  std::pair<Pair, uint64_t> commonest() const {
    std::pair<Pair, uint64_t> best{};
    for (auto entry : pairs()) {
      if (entry.second > best.second) best = entry;
    }
    return best;
  }

  void merge(Pair pair, uint32_t made) {
    for (Ids& word : ids) {
      for (size_t i = 1; i < word.size(); ++i) {
        if (Pair(word[i - 1], word[i]) != pair) continue;
        word[i - 1] = made;
        word.erase(word.begin() + i);
      }
    }
  }

  int64_t tokens() const {
    int64_t sum = 0;
    for (size_t word = 0; word < ids.size(); ++word) sum += ids[word].size() * counts[word];
    return sum;
  }

  Strings words;
  std::vector<uint64_t> counts;
  std::vector<Ids> ids;
};

void check_plain(Language all, const MergeOptions& options, size_t threads) {
  Ids pairs = learn_merges(OwnSpans(all.words), all.counts, options, threads), expected;
  for (uint32_t made = 256; made < 256 + options.max_merges; ++made) {
    auto [pair, count] = all.commonest();
    if (!count) break;
    expected.insert(expected.end(), {pair.first, pair.second});
    all.merge(pair, made);
  }
  require(pairs == expected, "the merges are not the twin's");
}

// Without ratios, the second half of the languages are the parallel texts of the first.
void check_parity(std::vector<Language> languages, MergeOptions options, ParityOptions parity) {
  std::deque<OwnSpans> words;
  std::vector<CountedWords> tables;
  for (const Language& each : languages)
    tables.push_back({words.emplace_back(each.words), each.counts});
  options.spellings = options.alphabet;
  ParityMerges learned = learn_parity_merges(tables, options, parity);
  for (size_t rank = 0; 2 * rank < learned.pairs.size(); ++rank) {
    Pair pair(learned.pairs[2 * rank], learned.pairs[2 * rank + 1]);
    bool is_chosen = rank < parity.plain_merges;
    for (const Language& each : std::span(languages).first(learned.turns.size())) {
      uint64_t most = each.commonest().second;
      is_chosen |= most && each.pairs()[pair] == most;
    }
    require(is_chosen, "a merge is no language's commonest pair");
    for (Language& each : languages) each.merge(pair, 256 + rank);
  }
  for (size_t i = 0; i < languages.size(); ++i) {
    require(learned.tokens[i] == languages[i].tokens(), "a language's tokens");
  }
}

}  // namespace

void merging(uint8_t choice, Text text) {
  Language all;
  std::vector<Language> languages(4);
  for (Language& each : languages) each.add("a", 1);
  for (const std::string& word : lines_of(text.first(std::min<size_t>(text.size(), 300)))) {
    if (word.empty()) continue;
    // Counts of very different sizes make a trainer lower its floor.
    uint64_t count = uint64_t(1) << (choice & 1 ? uint8_t(word[0]) % 32 : word[0] & 1);
    languages[all.words.size() % languages.size()].add(word, count);
    all.add(word, count);
  }
  MergeOptions options{byte_tokens(), false, false, 256, 30, 1, 0, {}, [](size_t) {}};
  check_plain(all, options, 1 + choice % 3);
  ParityOptions parity{{}, choice & 2 ? 5u : 0u, size_t(choice >> 5), choice & 4 ? 0.5 : 1.5};
  if (choice & 8) parity.ratios = {1, 1.5, 2, 1};
  check_parity(languages, options, parity);
}

}  // namespace tokenmill
