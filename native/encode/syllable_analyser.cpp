#include "encode/syllable_analyser.h"

#ifndef _WIN32
#include <pthread.h>
#endif

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <utility>

#include "support/unicode.h"

namespace tokenmill {
namespace {

constexpr uint32_t kDottedCapitalI = 0x130, kDotAbove = 0x307;

// For the keys and the known words of all analysers. It is never held while Python runs. A fork
// waits for any writer, and the child gets a new lock, since it lacks the other readers' threads.
std::shared_mutex tables_mutex;
#ifndef _WIN32
[[maybe_unused]] const int tables_survive_forks =
    pthread_atfork([] { tables_mutex.lock_shared(); }, [] { tables_mutex.unlock_shared(); },
                   [] { std::construct_at(&tables_mutex); });
#endif

void append_utf8(uint32_t code, std::vector<uint8_t>& bytes) {
  if (code < 0x80) return bytes.push_back(code);
  int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  bytes.push_back(0xFF80 >> more | code >> 6 * more);
  while (more--) bytes.push_back(0x80 | (code >> 6 * more & 0x3F));
}

// Takes a text's parts up to each space in turn.
class Parts {
 public:
  explicit Parts(const std::string& text)
      : rest_(reinterpret_cast<const uint8_t*>(text.data()), text.size()) {}

  Text next() {
    size_t size = std::ranges::find(rest_, ' ') - rest_.begin();
    if (!size || size == rest_.size()) throw std::invalid_argument("a word has no keys");
    return std::exchange(rest_, rest_.subspan(size + 1)).first(size);
  }

 private:
  Text rest_;
};

}  // namespace

// One call's words in lower case, without spaces.
struct SyllableAnalyser::Lowered {
  struct Distinct {
    bool is_letters;
    size_t first_token = 0, last_token = 0;
  };

  Numbering texts;
  std::vector<Distinct> distinct;  // for each of `texts`
  std::vector<Token> tokens;
  std::vector<uint32_t> numbers;    // of each word's text
  std::vector<uint8_t> is_capital;  // for each byte of each word's text
};

SyllableAnalyser::Lowered SyllableAnalyser::lower_case(const Spans& words) const {
  Lowered lowered{Numbering(words.size()), {}, {}, {}, {}};
  std::vector<uint8_t> text;
  for (size_t i = 0; i < words.size(); check_interrupt_at(++i)) {
    size_t start = lowered.is_capital.size();
    bool is_letters = true;
    text.clear();
    for_each_character(words[i], [&](uint32_t code, const uint8_t* p) {
      if (code == ' ') return;
      uint32_t lower = code < lower_.size() ? lower_[code] : 0;
      if (lower && lower != code) {
        lowered.is_capital.resize(start + text.size());
        lowered.is_capital.push_back(true);
      }
      is_letters &= lower != 0;
      if (code == kInvalid) return text.push_back(*p);
      append_utf8(lower ? lower : code, text);
      if (code == kDottedCapitalI) append_utf8(kDotAbove, text);  // the one letter that grows
    });
    lowered.is_capital.resize(start + text.size());
    lowered.numbers.push_back(lowered.texts.add(text));
    if (lowered.numbers.back() == lowered.distinct.size()) lowered.distinct.push_back({is_letters});
  }
  return lowered;
}

SyllableAnalyser::Codes SyllableAnalyser::analyse(const Spans& words, const Cutter& cut,
                                                  size_t max_bytes) {
  Lowered lowered = lower_case(words);
  std::vector<uint32_t> new_words;
  {
    constexpr size_t kAhead = 16;
    std::shared_lock lock(tables_mutex);
    std::vector<uint32_t> numbers = known_.words.find_all(lowered.texts);
    auto ahead = [&](size_t i) {
      return std::min<size_t>(numbers[std::min(i, numbers.size() - 1)], known_.words.size());
    };
    for (uint32_t i = 0; i < numbers.size(); ++i) {
      __builtin_prefetch(&known_.offsets[ahead(i + 2 * kAhead)]);
      __builtin_prefetch(known_.tokens.data() + known_.offsets[ahead(i + kAhead)]);
      if (lowered.texts[i].empty()) continue;  // it was only spaces
      uint32_t known = numbers[i];
      if (known == Numbering::kAbsent) {
        new_words.push_back(i);
        continue;
      }
      lowered.distinct[i].first_token = lowered.tokens.size();
      for (Token token : known_.tokens_of(known)) lowered.tokens.push_back(token);
      lowered.distinct[i].last_token = lowered.tokens.size();
    }
  }
  if (!new_words.empty()) {
    auto is_letters = [&](uint32_t i) { return lowered.distinct[i].is_letters; };
    std::stable_partition(new_words.begin(), new_words.end(), is_letters);
    std::string letters, others;
    for (uint32_t i : new_words) {
      Text text = lowered.texts[i];
      (is_letters(i) ? letters : others)
          .append(reinterpret_cast<const char*>(text.data()), text.size()) += ' ';
    }
    learn(lowered, new_words, cut(letters, others), max_bytes);
  }

  Codes result;
  const uint8_t* is_capital = lowered.is_capital.data();
  for (size_t i = 0; i < words.size(); ++i) {
    auto [is_letters, first, last] = lowered.distinct[lowered.numbers[i]];
    for (auto [code, start] : std::span(lowered.tokens).subspan(first, last - first))
      result.codes.push_back(code | (is_capital[start] ? kCapitalized : 0));
    if (first < last && words[i].back() == ' ') result.codes.back() |= kSpaceAfter;
    result.offsets.push_back(result.codes.size());
    is_capital += lowered.texts[lowered.numbers[i]].size();
  }
  return result;
}

// Gives the new words their tokens from the cutter's answer, and remembers them.
void SyllableAnalyser::learn(Lowered& lowered, std::span<const uint32_t> new_words,
                             const std::string& answer, size_t max_bytes) {
  std::unique_lock lock(tables_mutex);
  Parts keys(answer);
  for (uint32_t i : new_words) {
    Text text = lowered.texts[i];
    auto& [is_letters, first, last] = lowered.distinct[i];
    first = lowered.tokens.size();
    for (size_t start = 0, end; start < text.size(); start = end) {
      Text key = keys.next();
      end = is_letters ? start + key.size() : text.size();
      if (end > text.size()) throw std::invalid_argument("syllables do not join to their word");
      bool ends = end == text.size();
      Position position = start ? (ends ? kLast : kInner) : (ends ? kWhole : kFirst);
      lowered.tokens.push_back({number_key(key) | position << kPositionShift, uint32_t(start)});
    }
    last = lowered.tokens.size();
  }
  // It is taken out meanwhile, so that a lack of memory cannot leave a word without its tokens.
  CutWords known = std::exchange(known_, {});
  for (uint32_t i : new_words) {
    if (known.words.add(lowered.texts[i]) + 1 < known.offsets.size())
      continue;  // by another thread
    auto tokens = lowered.tokens.begin();
    known.tokens.insert(known.tokens.end(), tokens + lowered.distinct[i].first_token,
                        tokens + lowered.distinct[i].last_token);
    known.offsets.push_back(known.tokens.size());
  }
  if (known.words.bytes() <= max_bytes) known_ = std::move(known);
}

uint32_t SyllableAnalyser::number_key(Text key) {
  uint32_t number = keys_.add(key);
  if (number >> (31 - kFlagBits)) throw std::domain_error("there are over 134 million syllables");
  return number << kFlagBits;
}

uint32_t SyllableAnalyser::code_of(Text key) {
  std::unique_lock lock(tables_mutex);
  return number_key(key);
}

std::vector<std::string> SyllableAnalyser::keys_from(size_t first) const {
  std::shared_lock lock(tables_mutex);
  std::vector<std::string> keys;
  for (size_t i = first; i < keys_.size(); ++i) keys.emplace_back(keys_[i].begin(), keys_[i].end());
  return keys;
}

}  // namespace tokenmill
