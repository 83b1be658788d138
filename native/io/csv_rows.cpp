#include "io/csv_rows.h"

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include "support/window.h"

namespace tokenmill {
namespace {

// Four bytes to look for, which need not differ.
struct Stops {
  uint8_t a, b, c, d;
};

#ifdef TOKENMILL_VECTOR
// Goes as far as `find_any`, or to where less than a window is left.
TOKENMILL_VECTOR size_t skip_windows(Text text, size_t at, Stops stops) {
  for (; at + kWindow <= text.size(); at += kWindow) {
    Window window(&text[at]);
    uint64_t found = window.equal(stops.a) | window.equal(stops.b) | window.equal(stops.c) |
                     window.equal(stops.d);
    if (found) return at + std::countr_zero(found);
  }
  return at;
}
#endif

// The offset of the first stop from `at` on, or else the text's size.
size_t find_any(Text text, size_t at, Stops stops) {
#ifdef TOKENMILL_VECTOR
  if (use_vectors()) at = skip_windows(text, at, stops);
#endif
  for (; at < text.size(); ++at) {
    uint8_t byte = text[at];
    if (byte == stops.a || byte == stops.b || byte == stops.c || byte == stops.d) break;
  }
  return at;
}

// Counts LF, CRLF and lone CR in whole lines.
size_t count_lines(Text text) {
  if (text.empty()) return 0;
  size_t count = 1;
  for (size_t at = 0; at + 1 < text.size();) {
    uint8_t part = 0;  // so narrow that the compiler adds up a vector of them at a time
    for (size_t stop = std::min(at + 224, text.size() - 1); at < stop; ++at) {
      part += (text[at] == '\n') | ((text[at] == '\r') & (text[at + 1] != '\n'));
    }
    count += part;
  }
  return count;
}

struct Cell {
  Text written;  // without its quotes
  size_t escapes = 0;

  size_t size() const { return written.size() - escapes; }
};

enum class Outcome { kRow, kIrregular, kUnfinished };

// Goes through rows, one cell at a time.
class RowSplitter {
 public:
  // If the text `is_whole`, a CR at its end is not the start of a CRLF.
  RowSplitter(Text text, const CsvDialect& dialect, bool is_whole)
      : text_(text),
        dialect_(dialect),
        is_whole_(is_whole),
        escape_(dialect.quoting == CsvDialect::kBackslash ? '\\' : '"') {}

  size_t at() const { return at_; }

  // Calls `visit(cell)` for each cell of the next row, of which a blank line has none.
  Outcome next_row(auto visit) {
    if (at_ < text_.size() && is_line_end()) return end_line();
    while (true) {
      while (dialect_.spaced && at_ < text_.size() && text_[at_] == ' ') ++at_;
      if (at_ == text_.size()) return Outcome::kUnfinished;
      bool is_quoted = text_[at_] == '"' && dialect_.quoting != CsvDialect::kNone;
      // The first quote, or an NA that may have had quotes, is where Python settles the quoting.
      bool is_open = dialect_.quoting == CsvDialect::kAuto;
      if (is_quoted && is_open) return Outcome::kIrregular;
      Cell cell = is_quoted ? quoted_cell() : bare_cell();
      if (at_ == text_.size()) return Outcome::kUnfinished;
      if (!is_quoted && dialect_.has_bare_nulls && is_na(cell.written)) {
        if (is_open) return Outcome::kIrregular;
        cell = {};
      }
      visit(cell);
      if (is_line_end()) return end_line();
      if (text_[at_++] != dialect_.delimiter) return Outcome::kIrregular;
    }
  }

  // Writes the `size()` bytes of a cell's text.
  void unescape(const Cell& cell, uint8_t* out) const {
    Text rest = cell.written;
    for (size_t escapes = cell.escapes; escapes;) {
      size_t at = find_any(rest, 0, {escape_, escape_, escape_, escape_});
      bool is_dropped = is_escaped(rest[at + 1]);
      out = std::copy_n(rest.data(), at + !is_dropped, out);
      *out++ = rest[at + 1];
      rest = rest.subspan(at + 2);
      escapes -= is_dropped;
    }
    std::copy(rest.begin(), rest.end(), out);
  }

 private:
  static bool is_na(Text text) { return text.size() == 2 && text[0] == 'N' && text[1] == 'A'; }
  bool is_line_end() const { return text_[at_] == '\n' || text_[at_] == '\r'; }
  // A backslash before any other byte is text, as in `C:\dir`.
  bool is_escaped(uint8_t byte) const { return byte == '"' || byte == escape_; }

  Outcome end_line() {
    if (text_[at_++] == '\n') return Outcome::kRow;
    if (at_ == text_.size()) return is_whole_ ? Outcome::kRow : Outcome::kUnfinished;
    at_ += text_[at_] == '\n';
    return Outcome::kRow;
  }

  Cell bare_cell() {
    size_t start = at_;
    uint8_t quote = dialect_.quoting == CsvDialect::kAuto ? '"' : '\n';
    at_ = find_any(text_, at_, {dialect_.delimiter, '\r', '\n', quote});
    return {text_.subspan(start, at_ - start)};
  }

  Cell quoted_cell() {
    size_t start = ++at_, escapes = 0;
    while (true) {
      at_ = find_any(text_, at_, {'"', '"', escape_, escape_});
      if (at_ + 1 >= text_.size()) {
        at_ = text_.size();
        return {};
      }
      bool is_escape = text_[at_] == escape_ && is_escaped(text_[at_ + 1]);
      if (!is_escape && text_[at_] == '"') return {text_.subspan(start, at_++ - start), escapes};
      escapes += is_escape;
      at_ += 2;
    }
  }

  Text text_;
  CsvDialect dialect_;
  bool is_whole_;
  uint8_t escape_;
  size_t at_ = 0;
};

// Tells which cells are among a shape's `header_cells`.
class HeaderCells {
 public:
  explicit HeaderCells(const CsvShape& shape) : cells_(shape.header_cells) {}

  bool has(const Cell& cell, const RowSplitter& splitter) {
    for (const std::string& each : cells_) {
      if (each.size() != cell.size()) continue;
      text_.resize(cell.size());
      splitter.unescape(cell, reinterpret_cast<uint8_t*>(text_.data()));
      return std::ranges::find(cells_, text_) != cells_.end();
    }
    return false;
  }

 private:
  const std::vector<std::string>& cells_;
  std::string text_;
};

}  // namespace

size_t find_line_end(Text text) { return find_any(text, 0, {'\r', '\r', '\n', '\n'}); }

CsvRun find_csv_run(Text text, const CsvDialect& dialect, const CsvShape& shape, size_t cell_bytes,
                    size_t room, size_t large) {
  CsvRun run;
  RowSplitter splitter(text, dialect, false);
  HeaderCells header_cells(shape);
  while (run.size < room) {
    size_t cells = 0, size = 0;
    bool has_surplus = false, has_header_cell = false, has_long_cell = false;
    Outcome outcome = splitter.next_row([&](const Cell& cell) {
      has_surplus |= ++cells > shape.most_cells && cell.size();
      has_long_cell |= cell.size() > shape.longest_name;
      has_header_cell = has_header_cell || (!has_long_cell && header_cells.has(cell, splitter));
      size += cell.size() + cell_bytes;
    });
    if (splitter.at() - run.bytes >= shape.row_bytes) break;
    run.needs_more = outcome == Outcome::kUnfinished;
    if (outcome != Outcome::kRow) break;
    if (cells) {
      if (cells < shape.least_cells || has_surplus || (has_header_cell && !has_long_cell)) break;
      if (run.rows && size >= large) break;
      ++run.rows;
      run.size += size;
    }
    run.bytes = splitter.at();
  }
  run.lines = count_lines(text.first(run.bytes));
  return run;
}

CsvCells read_csv_cells(const std::vector<Text>& runs, const std::vector<int64_t>& first_lines,
                        const CsvDialect& dialect, const std::vector<size_t>& columns) {
  CsvCells read;
  size_t capacity = 1;
  for (Text run : runs) capacity += run.size();
  read.values.reset(new uint8_t[capacity]);
  for (size_t number = 0; number < runs.size(); ++number) {
    Text run = runs[number];
    RowSplitter splitter(run, dialect, true);
    for (int64_t line = first_lines[number]; splitter.at() < run.size();) {
      size_t row_start = splitter.at(), cells = 0, first = read.starts.size();
      Outcome outcome = splitter.next_row([&](const Cell& cell) {
        if (!cells) {
          read.lines.push_back(line);
          read.starts.resize(first + columns.size());
          read.ends.resize(first + columns.size());
        }
        size_t place = std::ranges::find(columns, cells++) - columns.begin();
        if (place == columns.size()) return;
        splitter.unescape(cell, &read.values[read.values_size]);
        read.starts[first + place] = read.values_size;
        read.ends[first + place] = read.values_size += cell.size();
      });
      if (outcome != Outcome::kRow) throw std::invalid_argument("a run has an irregular row");
      line += count_lines(run.subspan(row_start, splitter.at() - row_start));
    }
  }
  return read;
}

}  // namespace tokenmill
