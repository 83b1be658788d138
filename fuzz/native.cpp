// A libFuzzer target for the native core. The first bytes choose a routine and its settings, and
// the rest is its input. Where there is a second way to the result, the two have to agree.
#include <cmath>

#include "count/ranking.h"
#include "count/word_counter.h"
#include "encode/best_path.h"
#include "encode/bpe_segmenter.h"
#include "encode/packing.h"
#include "encode/piece_segmenters.h"
#include "encode/syllable_rows.h"
#include "encode/word_encoder.h"
#include "io/buffers.h"
#include "io/digest_set.h"
#include "io/json_records.h"
#include "routines.h"
#include "split/bloom_splitter.h"
#include "split/class_splitter.h"
#include "split/deepseek_splitter.h"
#include "split/falcon_splitter.h"
#include "split/pair_splitter.h"
#include "split/pattern_splitter.h"
#include "split/rewriter.h"
#include "split/thousands_splitter.h"
#include "split/token_finder.h"
#include "split/trailing_splitter.h"
#include "split/word_marker.h"
#include "train/bpe_trainer.h"
#include "train/characters.h"
#include "train/unigram_lattice.h"
#include "train/unigram_segments.h"

namespace tokenmill {

void check_interrupt() {}

namespace {

Pattern pattern_of(uint8_t choice) {
  constexpr Pattern kPatterns[] = {
      {},
      {.numbers_first = true, .max_digits = 1},
      {.line_aware = true, .max_digits = 3},
      {.line_aware = true, .max_digits = 2},
      {.line_aware = true, .marks_are_letters = true, .max_digits = 1},
      {.line_aware = true, .whole_final_space = true, .max_digits = 3},
      {.line_aware = true,
       .case_aware = true,
       .slash_tails = true,
       .marks_are_letters = true,
       .max_digits = 3},
      {.line_aware = true,
       .case_aware = true,
       .contractions = false,
       .slash_tails = true,
       .marks_are_letters = true,
       .max_digits = 1},
      {.line_aware = true, .max_digits = 3, .superwords = true},
  };
  return kPatterns[choice % std::size(kPatterns)];
}

void check_cuts(const Splitter& splitter, Text text) {
  size_t cut = splitter.next_safe_cut(text, text.size() / 2);
  Strings apart = words_of(splitter, text.first(cut));
  for (const std::string& word : words_of(splitter, text.subspan(cut))) apart.push_back(word);
  require(apart == words_of(splitter, text), "a safe cut changed the words");
}

// Makes a splitter once for each path, since its table takes long to build.
template <class Family>
void check_family(Text text, const auto&... table) {
  static const Family portable = (vectors_allowed = false, Family(table...));
  static const Family vector = (vectors_allowed = true, Family(table...));
  require(words_of(portable, text) == words_of(vector, text), "the paths give other words");
  check_cuts(vector, text);
}

void splitting_by_family(Text text) {
  static const auto controls = [] {
    std::vector<uint8_t> table(kInvalid + 1);
    for (uint32_t code = 0; code < kInvalid; ++code) {
      bool is_printable = code >= ' ' && code < 0x7F;
      table[code] = kind_table()[code] == kSymbol && !is_printable && (code < 0x80 || code % 2);
    }
    return table;
  }();
  static const auto digits = [] {
    std::vector<uint8_t> table(kInvalid + 1);
    for (uint32_t code = 0; code < kInvalid; ++code) {
      table[code] = kind_table()[code] == kNumber ? 2 : (kind_table()[code] & kLetter) != 0;
    }
    return table;
  }();
  static const PatternSplitter o200k(pattern_of(6));
  check_family<BloomSplitter>(text);
  check_family<DeepSeekSplitter>(text, controls);
  check_family<FalconSplitter>(text, controls);
  check_family<ThousandsSplitter>(text, digits, o200k);
}

void splitting(uint8_t choice, Text text) {
  on_both_paths([&] { return words_of(PatternSplitter(pattern_of(choice)), text); }, "words");
  on_both_paths([&] { return valid_prefix(text); }, "the valid prefix");
  check_cuts(PatternSplitter(pattern_of(choice)), text);
  splitting_by_family(text);
  static const auto letters = [] {
    std::vector<uint8_t> table(kind_table(), kind_table() + kInvalid + 1);
    for (uint8_t& kind : table) kind = (kind & kLetter) != 0;
    return table;
  }();
  static const ClassSplitter by_class(Text(kind_table(), kInvalid + 1));
  static const TrailingSplitter portable((vectors_allowed = false, letters));
  static const TrailingSplitter trailing((vectors_allowed = true, letters));
  check_cuts(by_class, text);
  check_cuts(trailing, text);
  require(words_of(trailing, text) == words_of(portable, text), "words with their spaces");
  static Rewriter doubling(letters,
                           [](Text cluster) { return std::string(2 * cluster.size(), 'x'); });
  BlockString out;
  OwnSpans lines(lines_of(text));
  doubling.rewrite(lines, Rewriter::Prefix(choice % 3), choice & 4, out);
  require(out.size() == 2 * lines.buffer.size() + lines.size(), "the rewritten size");
}

void json(uint8_t choice, Text text) {
  std::string whole(text.begin(), text.end());
  OwnSpans records(choice & 1 ? lines_of(text) : Strings{"{\"text\":\"" + whole + "\"}"});
  on_both_paths(
      [&] {
        JsonFields read = read_json_fields(records, {"text", "a.b", "a"}, 20);
        Strings values;
        for (size_t i = 0; i < read.kinds.size(); ++i) {
          values.emplace_back(read.values.get() + read.starts[i], read.values.get() + read.ends[i]);
        }
        return std::tuple(values, read.kinds, read.states);
      },
      "JSON fields");
  require(std::ranges::is_sorted(find_json_values(text, choice & 2)), "JSON values overlap");
  require(std::ranges::is_sorted(read_json_strings(text).offsets), "JSON strings overlap");
}

// `merges` are triples, and the first 256 ids are the bytes.
Ids merged_slowly(const std::string& word, const Ids& merges) {
  Ids ids(text_of(word).begin(), text_of(word).end());
  for (size_t rank = 0; rank < merges.size(); rank += 3) {
    for (size_t i = 0; i + 1 < ids.size(); ++i) {
      if (ids[i] != merges[rank] || ids[i + 1] != merges[rank + 1]) continue;
      ids[i] = merges[rank + 2];
      ids.erase(ids.begin() + i + 1);
    }
  }
  return ids;
}

void training_and_encoding(uint8_t choice, Text text) {
  PatternSplitter by_pattern(pattern_of(choice));
  Splitter whole;
  const Splitter& splitter = choice & 8 ? whole : by_pattern;
  Strings lines = lines_of(text), tokens = byte_tokens();
  OwnSpans texts(lines);
  WordCounter counter;
  counter.count(splitter, texts);
  WordCounter::Words counted = counter.finish(1 + choice % 2);
  std::span offsets(counted.offsets);
  Spans words{counted.bytes, offsets.first(counted.counts.size()), offsets.subspan(1)};
  rank_words(words, counted.counts, 2);
  MergeOptions options{tokens, false, false, 256, 4u * (choice >> 4), 1, 0, {}, [](size_t) {}, {}};
  Ids pairs = learn_merges(words, counted.counts, options, 1 + choice % 3), merges, expected;
  for (size_t i = 0; i < pairs.size(); i += 2) {
    merges.insert(merges.end(), {pairs[i], pairs[i + 1], uint32_t(tokens.size())});
    tokens.push_back(tokens[pairs[i]] + tokens[pairs[i + 1]]);
  }
  std::vector<int64_t> follows(lines.size(), -1), ends(lines.size()), expected_ends;
  for (const std::string& line : lines) {
    for (const std::string& word : words_of(splitter, text_of(line))) {
      for (uint32_t id : merged_slowly(word, merges)) expected.push_back(id);
    }
    expected_ends.push_back(expected.size());
  }
  BpeSegmenter segmenter(OwnSpans(tokens), merges, false);
  WordEncoder<uint16_t> encoder(splitter, segmenter);
  for (int round = 0; round < 2; ++round) {  // the second is from the cache
    Buffer<uint16_t> ids = encoder.encode(texts, follows, ends.data());
    require(std::ranges::equal(std::span(ids.data(), ids.size), expected), "BPE ids");
    require(ends == expected_ends, "the ends of texts");
  }
}

// Tables as a damaged tokenizer file could give them: any lines are tokens.
void any_vocabulary(uint8_t choice, Text text) {
  Strings lines = lines_of(text);
  OwnSpans tokens(lines);
  Ids merges(text.begin(), text.begin() + std::min<size_t>(text.size(), 3 * (choice % 8))), ids;
  for (uint32_t& id : merges) id %= lines.size() + 1;
  std::vector<double> scores;
  for (const std::string& line : lines) scores.push_back(line.empty() ? 0 : -double(line[0]));
  TokenFinder(tokens).find(tokens);
  LongestMatchSegmenter(tokens, tokens, 0, choice).segment(text, ids);
  BestPathSegmenter best_path(tokens, scores);
  best_path.segment(text, ids);
  std::vector<float> floats(scores.begin(), scores.end());
  FloatBestPathSegmenter(tokens, floats).segment(text, ids);
  TokenIndex index(tokens);
  index.last_joints();
  Ids found = index.find_all(tokens);
  for (size_t i = 0; i < lines.size(); ++i) {
    require(lines[i].empty() || lines.at(found[i]) == lines[i], "a token's index");
  }
  SymbolSegmenter(best_path, tokens).segment(text, ids);
  std::vector<uint8_t> cuts(1 << 16), begins(tokens.size(), choice & 1);
  for (size_t pair = 0; pair < cuts.size(); ++pair) cuts[pair] = pair % (choice + 1) == 0;
  words_of(PairSplitter(cuts), text);
  try {
    BlockString marked;
    WordMarker marker(choice & 2 ? text : Text{}, tokens, choice & 4);
    marker.mark(tokens, WordMarker::Prefix(choice % 3), begins, marked);
  } catch (const std::domain_error&) {
  }
  try {
    BpeSegmenter segmenter(tokens, merges, choice & 8);
    for (size_t i = 0; i < tokens.size(); ++i) segmenter.segment(tokens[i], ids);
  } catch (const std::domain_error&) {
  }
}

void tables(uint8_t choice, Text text) {
  std::vector<int64_t> lengths, offsets{0};
  std::vector<uint64_t> halves;
  for (uint8_t byte : text) {
    lengths.push_back(byte + 1);
    halves.insert(halves.end(), {byte % 7u, byte});
    size_t end = offsets.back() + 1 + byte % UnigramLattice::kMaxWordCharacters;
    if (end <= text.size()) offsets.push_back(end);
  }
  auto [starts, ends] = find_lines(text);
  auto line_ends = std::ranges::count(text, '\n') + std::ranges::count(text, '\r');
  Spans lines{text, starts, ends};
  require(join({&lines, 1}).size + line_ends >= text.size(), "a line lost bytes");
  require(best_fit(lengths, 256).size() == lengths.size(), "a length got no row");
  DigestSet().add(halves);
  if (offsets.size() == 1) return;
  Ids characters(text.begin(), text.begin() + offsets.back());
  UnigramLattice lattice(characters, offsets, std::vector<uint64_t>(offsets.size() - 1, 2), choice,
                         1 + choice % 2);
  std::vector<double> even(lattice.pieces().size(), 1.0 / lattice.pieces().size());
  lattice.expect(even, 1024);
  lattice.alternatives(even);
  std::vector<uint8_t> mask;
  for (const Piece& piece : lattice.pieces())
    mask.push_back(piece.length == 1 || piece.position % 2);
  lattice.keep(mask);
  auto expected = lattice.expect(even, 1 << 20);
  double spelled = 0;
  for (size_t i = 0; i < expected.size(); ++i) spelled += expected[i] * lattice.pieces()[i].length;
  require(std::abs(spelled / (2 << 20) - characters.size()) < 0.5, "pieces do not cover the words");
  lattice.alternatives(even);
}

// Any bytes as words, for Unigram's segments and for syllables of `choice` bytes.
void characters(uint8_t choice, Text text) {
  Strings strings(1);
  for (uint8_t byte : text) {
    strings.back() += byte;
    if (byte % 8 == 0) strings.emplace_back();
  }
  OwnSpans words(strings);
  std::vector<uint64_t> counts(strings.size(), 1);
  std::vector<uint8_t> kinds(0x800);
  Ids lower(0x800);
  for (uint32_t code = 'A'; code < lower.size(); ++code) {
    kinds[code] = code % 3;
    lower[code] = code % 5 ? code | choice : 0;
  }
  WordCounter counter;
  count_segments(words, counts, kinds, counter, 1);
  require(counter.finish(1).bytes.size() <= text.size(), "segments have gained bytes");
  require(decode_words(words).codes.size() <= text.size(), "there are too many characters");

  auto cut = [&](const std::string& letters, const std::string& others) {
    std::string keys;
    size_t length = 0;
    for (char byte : letters) {
      if (byte != ' ' && length > choice % 4u) keys += ' ', length = 0;
      keys += byte;
      length = byte == ' ' ? 0 : length + 1;
    }
    return keys + others;
  };
  SyllableAnalyser analyser(lower);
  Ids codes = analyser.analyse(words, cut, choice).codes;
  require(analyser.analyse(words, cut, choice).codes == codes, "remembered words have changed");
  Ids of_key(analyser.keys_from(0).size() * kSyllableColumns),
      of_flags(kSyllableFlags * kSyllableColumns), rows(codes.size() * kSyllableColumns);
  syllable_rows<uint32_t>(codes, of_key, of_flags, rows);
}

}  // namespace
}  // namespace tokenmill

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tokenmill;
  // The first seven have a vector path.
  constexpr void (*kRoutines[])(uint8_t, Text) = {splitting,
                                                  json,
                                                  json_strings,
                                                  csv,
                                                  cleaning,
                                                  comparing,
                                                  finding_tokens,
                                                  training_and_encoding,
                                                  any_vocabulary,
                                                  tables,
                                                  characters,
                                                  best_paths,
                                                  marking_and_cutting,
                                                  merging};
  if (size >= 2) kRoutines[data[0] % std::size(kRoutines)](data[1], {data + 2, size - 2});
  return 0;
}
