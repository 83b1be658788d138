// Fuzzing the searches in a vocabulary, against slow twins. The input's lines are the tokens.
#include <map>

#include "encode/best_path.h"
#include "encode/token_index.h"
#include "routines.h"
#include "split/pair_splitter.h"
#include "split/token_finder.h"
#include "split/word_marker.h"

namespace tokenmill {
namespace {

void check_finder(const Strings& tokens, const std::string& text) {
  OwnSpans own({text});
  auto finds = on_both_paths([&] { return TokenFinder(OwnSpans(tokens)).find(own); }, "finds");
  std::vector<std::pair<size_t, std::string>> found, expected;
  for (size_t i = 0; i < finds.size(); i += 3)
    found.emplace_back(finds[i + 1], tokens.at(finds[i + 2]));
  for (size_t at = 0; at < text.size();) {
    std::string longest;
    for (const std::string& token : tokens) {
      if (token.size() > longest.size() && !text.compare(at, token.size(), token)) longest = token;
    }
    if (!longest.empty()) expected.emplace_back(at, longest);
    at += std::max<size_t>(longest.size(), 1);
  }
  require(found == expected, "the finds are not the twin's");
}

uint32_t last_joint_slowly(const std::string& token, const std::map<std::string, uint32_t>& ranks) {
  Strings parts;
  for (char byte : token) parts.emplace_back(1, byte);
  while (parts.size() > 2) {
    std::pair<uint32_t, size_t> best{TokenIndex::kNone, 0};
    for (size_t i = 0; i + 1 < parts.size(); ++i) {
      auto entry = ranks.find(parts[i] + parts[i + 1]);
      if (entry != ranks.end()) best = std::min(best, {entry->second, i});
    }
    if (best.first == TokenIndex::kNone) return 0;
    parts[best.second] += parts[best.second + 1];
    parts.erase(parts.begin() + best.second + 1);
  }
  return parts.size() == 2 ? parts[0].size() : 0;
}

void check_index(const Strings& tokens, const Strings& words) {
  std::map<std::string, uint32_t> ids;
  for (size_t id = 0; id < tokens.size(); ++id) ids[tokens[id]] = id;
  ids.erase("");
  TokenIndex index{OwnSpans(tokens)};
  Ids found = index.find_all(OwnSpans(words)), joints = index.last_joints();
  for (size_t i = 0; i < words.size(); ++i) {
    require(found[i] == (ids.contains(words[i]) ? ids[words[i]] : TokenIndex::kNone), "an index");
  }
  for (size_t id = 0; id < tokens.size(); ++id) {
    require(joints[id] == last_joint_slowly(tokens[id], ids), "a last joint");
  }
}

// Runs of one to four of the text's characters, so that many paths lead through it.
Strings pieces_of(const std::string& text, uint8_t choice) {
  std::vector<size_t> starts;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (!is_continuation(text[at])) starts.push_back(at);
  }
  Strings pieces{"a"};
  for (size_t i = 0; i + 4 < starts.size() && pieces.size() < 40; ++i) {
    size_t end = starts[i + 1 + mix(i, choice) % 4];
    std::string piece = text.substr(starts[i], end - starts[i]);
    if (std::ranges::find(pieces, piece) == pieces.end()) pieces.push_back(piece);
  }
  return pieces;
}

double best_sum_slowly(const std::string& text, const Strings& pieces,
                       const std::vector<double>& scores, double unknown) {
  std::vector<double> rest(text.size() + 1);
  for (size_t at = text.size(), next = at; at--;) {
    if (is_continuation(text[at])) continue;
    rest[at] = rest[std::exchange(next, at)] + unknown;
    for (size_t id = 0; id < pieces.size(); ++id) {
      if (text.compare(at, pieces[id].size(), pieces[id])) continue;
      rest[at] = std::max(rest[at], rest[at + pieces[id].size()] + scores[id]);
    }
  }
  return rest[0];
}

std::string marked_slowly(const std::string& text, bool squeezes) {
  std::string out;
  for (char byte : text) {
    if (!squeezes || byte != ' ' || (!out.empty() && out.back() != ' ')) out += byte;
  }
  for (size_t at; (at = out.find("▁")) != out.npos;) out.replace(at, 3, " ");
  while (squeezes && out.ends_with(' ')) out.pop_back();
  return out;
}

}  // namespace

void finding_tokens(uint8_t choice, Text text) {
  Strings lines = lines_of(text), tokens = lines;
  tokens.resize(std::min<size_t>(lines.size(), 1 + choice % 32));
  for (std::string& token : tokens) token.resize(std::min<size_t>(token.size(), 1 + choice / 8));
  check_finder(tokens, string_of(text));
  check_index(tokens, lines);
}

void best_paths(uint8_t choice, Text input) {
  std::string text = valid_part(input), spelled;
  Strings pieces = pieces_of(text, choice);
  OwnSpans own(pieces), word({text});
  std::vector<double> scores;
  std::vector<float> close_scores;  // paths differ by rounding alone, and sums grow fast
  for (const std::string& piece : pieces) {
    scores.push_back(-double(hash_text(text_of(piece)) % 16));
    close_scores.push_back(-(1 + choice) * 1.1 * piece.size() + (choice & 1) * scores.back() / 999);
  }
  Ids ids, expected;
  BestPathSegmenter(own, scores).segment(word[0], ids);
  double sum = 0, unknown = std::ranges::min(scores) - 10;
  for (uint32_t id : ids) {
    bool is_piece = id < pieces.size();
    spelled += is_piece ? pieces[id] : std::string(1, char(id - pieces.size()));
    sum += is_piece ? scores[id] : is_continuation(spelled.back()) ? 0 : unknown;
  }
  require(spelled == text, "a path spells another text");
  require(sum == best_sum_slowly(text, pieces, scores, unknown), "there is a better path");

  PieceLattice lattice(own, std::span<const float>(close_scores));
  lattice.append_path(word[0], lattice.search(word[0], 0.0f), expected);
  FloatBestPathSegmenter(own, close_scores).segment(word[0], ids);
  require(ids == expected, "cached words give another path than the whole text");
}

void marking_and_cutting(uint8_t choice, Text text) {
  std::string valid = valid_part(text), joined;
  BlockString out;
  uint8_t begins = 1;
  WordMarker marker({}, OwnSpans(Strings{}), choice & 1);
  auto bounds = marker.mark(OwnSpans({valid}), WordMarker::Prefix(0), {&begins, 1}, out);
  require(std::string(out.data() + bounds[0], out.data() + bounds[1]) ==
              marked_slowly(valid, choice & 1),
          "marks");

  std::vector<uint8_t> cuts(1 << 16);
  for (size_t i = 1; i < text.size(); ++i) {
    size_t pair = text[i - 1] | text[i] << 8;
    cuts[pair] = mix(pair, choice) % 4 == 0;
  }
  for (const std::string& word : words_of(PairSplitter(cuts), text)) {
    require(joined.empty() || cuts[uint8_t(joined.back()) | uint8_t(word[0]) << 8], "a wrong cut");
    joined += word;
  }
  require(joined == string_of(text), "cutting lost bytes");
}

}  // namespace tokenmill
