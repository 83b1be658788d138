// Fuzzing the steps of --clean, and the comparison of documents.
#include "filter/cleaning.h"
#include "filter/minhash.h"
#include "filter/phrases.h"
#include "routines.h"

namespace tokenmill {
namespace {

// Gives `write` the text and just as much room, and returns what it wrote.
std::string shortened(const std::string& text, auto write) {
  OwnSpans own({text});
  std::vector<uint8_t> out(text.size());
  return {out.data(), write(own[0], out.data())};
}

template <class Step>
void check_step(const std::string& text) {
  std::string once = on_both_paths([&] { return shortened(text, clean<Step>); }, "cleaned text");
  require(valid_part(text_of(once)) == once, "cleaning broke a character");
  require(shortened(once, clean<Step>) == once, "cleaning twice changes more");
}

// Replacements 1 to 26 are the lower-case letters. The last is as long as one may be.
const Strings kReplacements = [] {
  Strings replacements;
  for (char letter = 'a'; letter <= 'z'; ++letter) replacements.emplace_back(1, letter);
  replacements.emplace_back(Folding::kMaxBytes, 'w');
  return replacements;
}();

uint32_t folding_entry(uint32_t code) {
  if (code >= 'A' && code <= 'Z') return Folding::kInWord | (code - 'A' + 1) << 8;
  if (code < 0x80) return std::isalnum(code) ? Folding::kInWord : Folding::kGap;
  if (code == kInvalid) return Folding::kGap;
  return code % 6 | (code % 5 ? 0 : kReplacements.size() << 8);
}

const Folding& folding() {
  static const Folding table = [] {
    std::vector<uint32_t> entries;
    for (uint32_t code = 0; code <= kInvalid; ++code) entries.push_back(folding_entry(code));
    return Folding(entries, OwnSpans(kReplacements));
  }();
  return table;
}

Strings folded_slowly(Text text) {
  Strings words;
  uint8_t before = Folding::kGap;
  while (!text.empty()) {
    auto [code, size] = decode(text.data(), text.data() + text.size());
    uint32_t entry = folding_entry(code), role = entry & 0xFF;
    if (role != Folding::kAccent) {
      bool goes_on = role == Folding::kInWord && before == Folding::kInWord;
      if (role != Folding::kGap && !goes_on) words.emplace_back();
      before = role;
    }
    if (before != Folding::kGap) {
      words.back() += entry >> 8 ? kReplacements[(entry >> 8) - 1] : string_of(text.first(size));
    }
    text = text.subspan(size);
  }
  return words;
}

Strings folded(Text text, size_t context) {
  Strings words;
  FoldedWords scanner(folding());
  scanner.scan(text, context, [&](size_t count) {
    for (size_t i = 0; i < count; ++i) words.push_back(string_of(scanner.run(i, i + 1)));
  });
  return words;
}

std::vector<uint8_t> signature_of(Text text) {
  std::vector<uint8_t> signature(kSignatureBytes);
  MinHasher(folding()).sign(text, signature.data());
  return signature;
}

void check_phrases(Text text, bool as_lines) {
  OwnSpans lines(lines_of(text));
  PhraseCollector collector(folding(), 13, 8);
  collector.add(lines, as_lines, false);
  std::vector<uint8_t> is_covered;
  PhraseTable table = collector.finish(is_covered);
  std::span<const uint64_t> hashes(table.hashes.begin(), table.hashes.size());
  PhraseFinder finder(folding(), {table.anchors.begin(), table.anchors.size()}, hashes);
  std::vector<int64_t> found;
  finder.find(text, 0, found);
  size_t phrases = hashes.size() - std::ranges::count(hashes, 0u);
  require(found.size() == phrases, "a text's own phrase is not found in it");
}

}  // namespace

void cleaning(uint8_t choice, Text text) {
  std::string valid = valid_part(text), expected;
  check_step<Controls>(valid);
  check_step<Whitespace>(valid);
  for (size_t at = 0, until = 0; at < valid.size(); ++at) {
    if (valid[at] == '.') until = at + choice;
    if (at < until) expected += valid[at];
  }
  auto excerpts = [&](Text own, uint8_t* out) { return copy_excerpts(own, '.', choice, out); };
  require(shortened(valid, excerpts) == expected, "excerpts");
}

void comparing(uint8_t choice, Text text) {
  // A long document is folded in parts.
  std::string document = string_of(text);
  while (choice < 16 && !text.empty() && document.size() < 17'000) document += string_of(text);
  OwnSpans own({document});
  Strings words = on_both_paths([&] { return folded(own[0], choice % 8); }, "folded words");
  require(words == folded_slowly(own[0]), "the words are not the twin's");
  band_digests(on_both_paths([&] { return signature_of(own[0]); }, "signatures"), 1 + choice % 16);
  check_phrases(own[0], choice & 1);
}

}  // namespace tokenmill
