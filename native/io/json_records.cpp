#include "io/json_records.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>

#include "support/window.h"

namespace tokenmill {
namespace {

// Marks the bytes that end a plain stretch of a string: quotes, backslashes and control
// characters. Only the lowest mark is sure.
uint64_t string_stops(uint64_t bytes) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  // Flipping bit 1 maps the quote to 0x20 and control characters to each other.
  uint64_t low = (bytes ^ kOnes * 2) - kOnes * 0x21, backslash = (bytes ^ kOnes * '\\') - kOnes;
  return (low | backslash) & ~bytes & kOnes * 0x80;
}

// What each letter stands for after a backslash, or 0.
constexpr auto kShortEscapes = [] {
  constexpr std::string_view kNames = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
  std::array<uint8_t, 256> meanings{};
  for (size_t i = 0; i < kNames.size(); ++i) meanings[kNames[i]] = kMeanings[i];
  return meanings;
}();

#ifdef TOKENMILL_VECTOR
// Copies whole windows that have only plain bytes and short escapes. Most have two escapes at most,
// so two are always handled, and those that are missing only write past the window's end.
[[gnu::always_inline]] TOKENMILL_VECTOR inline void unescape_whole_windows(const uint8_t*& p,
                                                                           const uint8_t* end,
                                                                           uint8_t*& out) {
  constexpr uint64_t kEven = 0x5555555555555555, kLast = uint64_t{1} << (kWindow - 1);
  while (size_t(end - p) > 2 * kWindow) {
    Window window(p);
    // In a run of backslashes, every second begins an escape. Adding its first bit to a run that
    // starts at an even place clears that run.
    uint64_t backslashes = window.equal('\\');
    uint64_t odd_runs = (backslashes + (backslashes & ~(backslashes << 1) & kEven)) & backslashes;
    uint64_t escapes = backslashes & (kEven ^ odd_runs);
    if ((window.equal('"') & ~(escapes << 1)) | window.between(0, 31)) return;
    // The last byte is left to the next window, along with an escape that it ends.
    size_t size = kWindow - 1 - (escapes >> (kWindow - 2) & 1), dropped = 0, unknown = 0;
    escapes &= ~(kLast | kLast >> 1);
    window.copy_to(out);
    do {
      for (int i = 0; i < 2; ++i, escapes &= escapes - 1) {
        size_t at = std::countr_zero(escapes | kLast), is_escape = 1 - (at + 1) / kWindow;
        uint8_t meaning = out[at - dropped] = kShortEscapes[p[at + 1]];
        Window(p + at + 2).copy_to(out + at - dropped + 1);
        unknown |= is_escape > meaning;
        dropped += is_escape;
      }
    } while (escapes && !unknown);
    if (unknown) return;
    p += size;
    out += size - dropped;
  }
}

// Copies a string's plain bytes and short escapes, up to anything else. Where lines end cannot be
// foreseen, so no branch depends on it.
TOKENMILL_VECTOR std::pair<const uint8_t*, uint8_t*> unescape_windows(const uint8_t* p,
                                                                      const uint8_t* end,
                                                                      uint8_t* out) {
  for (size_t steps = 0; size_t(end - p) >= kWindow + 2; ++steps) {
    if (steps == 2) {  // then the string is not just a key, nor dense with long escapes
      unescape_whole_windows(p, end, out);
      if (size_t(end - p) < kWindow + 2) break;
    }
    Window window(p);
    window.copy_to(out);
    size_t plain = std::countr_zero(window.equal('"') | window.equal('\\') | window.between(0, 31));
    p += plain;
    out += plain;
    size_t stopped = plain < kWindow;
    *out = kShortEscapes[p[1]] & -uint8_t(*p == '\\');
    if (stopped > *out) break;
    p += 2 * stopped;
    out += stopped;
  }
  return {p, out};
}
#endif

// The end of the string, object or array at `p`, or null if it does not end before `end`.
const uint8_t* value_end(const uint8_t* p, const uint8_t* end) {
  size_t depth = 0;
  while (p < end) {
    uint8_t byte = *p++;
    depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
    for (bool open = byte == '"'; open;) {
      auto* quote = static_cast<const uint8_t*>(std::memchr(p, '"', end - p));
      if (!quote) return nullptr;
      size_t backslashes = 0;
      while (*(quote - backslashes - 1) == '\\') ++backslashes;
      open = backslashes % 2;
      p = quote + 1;
    }
    if (!depth) return p;
  }
  return nullptr;
}

class Parser {
 public:
  Parser(const std::vector<std::string>& fields, size_t max_depth, JsonFields& result)
      : fields_(fields), max_depth_(max_depth), result_(result), out_(result.values.get()) {}

  RecordState parse(Text record, size_t row) {
    p_ = record.data();
    end_ = p_ + record.size();
    row_ = row;
    state_ = RecordState::kGood;
    path_.clear();
    if (peek() == kEnd) return RecordState::kBlank;
    bool well_formed =
        (peek() == '{' ? object(1, true) : peek() == '"' && field_value(0, 1)) && peek() == kEnd;
    return well_formed || state_ == RecordState::kTooDeep ? state_ : RecordState::kMalformed;
  }
  bool take_strings(Text json, JsonStrings& found) {
    p_ = json.data();
    end_ = p_ + json.size();
    state_ = RecordState::kGood;
    for (int byte; (byte = peek()) != kEnd; found.shape += char(byte)) {
      if (byte != '"') {
        ++p_;
        continue;
      }
      if (!string()) return false;
      found.offsets.push_back(written());
    }
    return state_ == RecordState::kGood;
  }
  size_t written() const { return out_ - result_.values.get(); }

 private:
  static constexpr int kEnd = -1;

  // The next byte that is not whitespace.
  int peek() {
    while (p_ < end_ && (*p_ == ' ' || *p_ == '\t' || *p_ == '\r' || *p_ == '\n')) ++p_;
    return p_ < end_ ? *p_ : kEnd;
  }
  bool take(char wanted) {
    bool found = peek() == wanted;
    p_ += found;
    return found;
  }
  bool take_next(std::string_view word) {
    bool found = size_t(end_ - p_) >= word.size() && !std::memcmp(p_, word.data(), word.size());
    p_ += found ? word.size() : 0;
    return found;
  }

  bool value(size_t depth, bool wanted_inside) {
    int first = peek();
    if ((first == '{' || first == '[') && depth >= max_depth_) {
      state_ = RecordState::kTooDeep;
      return false;
    }
    if (first == '{') return object(depth + 1, wanted_inside);
    if (first == '[') return array(depth + 1);
    if (first == '"') return unwanted_string();
    return take_next("null") || take_next("true") || take_next("false") || number();
  }

  bool array(size_t depth) {
    ++p_;
    if (take(']')) return true;
    do {
      if (!value(depth, false)) return false;
    } while (take(','));
    return take(']');
  }

  bool object(size_t depth, bool wanted_inside) {
    ++p_;
    if (take('}')) return true;
    do {
      uint8_t* key = out_;
      RecordState before = state_;
      if (peek() != '"' || !string() || !take(':')) return false;
      state_ = before;
      size_t parent = path_.size();
      if (wanted_inside) path_.append(reinterpret_cast<char*>(key), out_ - key);
      out_ = key;
      if (!(wanted_inside ? member(depth) : value(depth, false))) return false;
      path_.resize(parent);
    } while (take(','));
    return take('}');
  }

  // The value at `path_`, which may be a field or hold some.
  bool member(size_t depth) {
    size_t field = std::ranges::find(fields_, path_) - fields_.begin();
    path_ += '.';
    bool holds_fields = false;
    for (size_t i = 0; i < fields_.size(); ++i) {
      if (!fields_[i].starts_with(path_)) continue;
      holds_fields = true;
      result_.kinds[row_ + i] = uint8_t(ValueKind::kMissing);  // in case the key came before
    }
    return field == fields_.size() ? value(depth, holds_fields) : field_value(field, depth);
  }

  bool field_value(size_t field, size_t depth) {
    int first = peek();
    const uint8_t* source = p_;
    size_t start = written();
    if (!(first == '"' ? string() : value(depth, false))) return false;
    if (first != '"') out_ = std::copy(source, p_, out_);
    result_.starts[row_ + field] = start;
    result_.ends[row_ + field] = written();
    result_.kinds[row_ + field] = uint8_t(first == '"'   ? ValueKind::kString
                                          : first == 'n' ? ValueKind::kNull
                                                         : ValueKind::kOther);
    return true;
  }

  bool digits() {
    const uint8_t* start = p_;
    while (p_ < end_ && *p_ >= '0' && *p_ <= '9') ++p_;
    return p_ > start;
  }

  bool number() {
    if (take_next("NaN")) return true;
    take_next("-");
    if (take_next("Infinity")) return true;
    if (!take_next("0") && !digits()) return false;
    if (take_next(".") && !digits()) return false;
    if (!take_next("e") && !take_next("E")) return true;
    if (!take_next("+")) take_next("-");
    return digits();
  }

  // A bad escape matters only in a field that is read.
  bool unwanted_string() {
    uint8_t* start = out_;
    RecordState before = state_;
    bool closed = string();
    out_ = start;
    state_ = before;
    return closed;
  }

  bool string() {
    const uint8_t *p = p_ + 1, *end = end_;
    uint8_t* out = out_;
    while (true) {
#ifdef TOKENMILL_VECTOR
      if (vectors_ && p < end && *p != '\\') std::tie(p, out) = unescape_windows(p, end, out);
#endif
      while (end - p >= 8) {
        uint64_t bytes = load64(p), stops = string_stops(bytes);
        std::memcpy(out, &bytes, 8);
        if (stops) {
          size_t plain = std::countr_zero(stops) / 8;
          p += plain;
          out += plain;
          break;
        }
        p += 8;
        out += 8;
      }
      if (p == end || *p < 0x20) return false;
      uint8_t byte = *p++;
      if (byte == '"') break;
      if (byte != '\\') {
        *out++ = byte;
      } else if (p < end && kShortEscapes[*p]) {
        *out++ = kShortEscapes[*p++];
      } else {
        p_ = p;
        out = append_utf8(out, long_escape());
        p = p_;
      }
    }
    p_ = p;
    out_ = out;
    return true;
  }

  // The character that the `uXXXX` after a backslash stands for.
  uint32_t long_escape() {
    int32_t code = code_unit();
    if (code >= 0 && (code & 0xF800) != 0xD800) return code;
    const uint8_t* after_first = p_;
    if ((code & 0xFC00) == 0xD800 && take_next("\\")) {
      int32_t low = code_unit();
      if ((low & 0xFC00) == 0xDC00) return 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    p_ = after_first;
    state_ = RecordState::kBadEscape;
    return 0xFFFD;
  }

  // Takes `uXXXX`, or returns -1.
  int32_t code_unit() {
    if (end_ - p_ < 5 || *p_ != 'u') return -1;
    int32_t code = 0;
    for (int i = 1; i <= 4; ++i) {
      uint32_t digit = p_[i] - '0', letter = (p_[i] | 0x20) - 'a';
      if (digit > 9 && letter > 5) return -1;
      code = code << 4 | (digit <= 9 ? digit : letter + 10);
    }
    p_ += 5;
    return code;
  }

  static uint8_t* append_utf8(uint8_t* out, uint32_t code) {
    if (code < 0x80) {
      *out = code;
      return out + 1;
    }
    int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = 0xFF80 >> following | code >> 6 * following;
    while (following--) *out++ = 0x80 | (code >> 6 * following & 0x3F);
    return out;
  }

  const std::vector<std::string>& fields_;
  size_t max_depth_;
  [[maybe_unused]] bool vectors_ = use_vectors();
  JsonFields& result_;
  const uint8_t *p_, *end_;
  uint8_t* out_;
  size_t row_;
  RecordState state_;
  std::string path_;
};

}  // namespace

JsonFields read_json_fields(const Spans& records, const std::vector<std::string>& fields,
                            size_t max_depth) {
  size_t bytes = 0, cells = records.size() * fields.size();
  for (size_t i = 0; i < records.size(); ++i) bytes += records[i].size();
  // At worst, each byte is a stray backslash that becomes U+FFFD. Pages never written cost nothing.
  JsonFields result{make_block_array<uint8_t>(3 * bytes + 8),
                    0,
                    {},
                    std::vector<uint8_t>(cells),
                    std::vector<int64_t>(cells),
                    std::vector<int64_t>(cells)};
  Parser parser(fields, max_depth, result);
  for (size_t i = 0; i < records.size(); ++i) {
    result.states.push_back(uint8_t(parser.parse(records[i], i * fields.size())));
    check_interrupt_at(i);
  }
  result.values_size = parser.written();
  return result;
}

JsonStrings read_json_strings(Text json) {
  JsonFields buffer;
  buffer.values = make_block_array<uint8_t>(3 * json.size() + 8);
  JsonStrings found;
  found.offsets.reserve(json.size() / 4);  // pages that are never written cost nothing
  found.shape.reserve(json.size());
  if (!Parser({}, 0, buffer).take_strings(json, found)) found.shape.clear();
  found.bytes = std::move(buffer.values);
  return found;
}

std::vector<int64_t> find_json_values(Text text, bool in_array) {
  auto is_gap = [](uint8_t byte) { return byte <= ' ' || byte == ','; };
  const uint8_t *p = text.data(), *end = p + text.size();
  std::vector<int64_t> bounds;
  while ((p = std::find_if_not(p, end, is_gap)) != end) {
    const uint8_t* start = p;
    if (*p == ']' || (*p == '[' && !in_array)) {
      in_array = *p++ == '[';
    } else if (*p == '{' || *p == '[' || *p == '"') {
      p = value_end(p, end);
    } else {
      p = std::find_if(p, end, [&](uint8_t byte) { return is_gap(byte) || byte == ']'; });
      if (p == end) break;
    }
    if (!p) break;
    bounds.insert(bounds.end(), {start - text.data(), p - text.data()});
  }
  return bounds;
}

}  // namespace tokenmill
