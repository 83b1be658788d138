// The regular rows of CSV and TSV. Any other row is left to Python, which is also their reference.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/common.h"

namespace tokenmill {

// As `Dialect` in corpus/readers/csv_dialect.py.
struct CsvDialect {
  enum Quoting { kAuto, kDouble, kBackslash, kNone };
  uint8_t delimiter;  // LF, if there is only one column
  Quoting quoting;
  bool spaced, has_bare_nulls;
};

// What a well-formed row needs besides, to be regular.
struct CsvShape {
  size_t least_cells, most_cells;  // beyond the most, there may be empty ones
  size_t row_bytes;                // it is shorter, as it is written
  // It has none of these cells, or else a cell that is too long for a header.
  std::vector<std::string> header_cells;
  size_t longest_name;
};

struct CsvRun {
  size_t bytes = 0, lines = 0, rows = 0;  // a blank line is no row
  size_t size = 0;                        // of the cells' texts, with `cell_bytes` for each cell
  bool needs_more = false;                // whether the next row goes on beyond the text
};

// Measures the regular rows at the start of `text`, until their size reaches `room`. A row of
// `large` size or more is alone in its run.
CsvRun find_csv_run(Text text, const CsvDialect& dialect, const CsvShape& shape, size_t cell_bytes,
                    size_t room, size_t large);

struct CsvCells {
  std::unique_ptr<uint8_t[]> values;  // unescaped
  size_t values_size = 0;
  std::vector<int64_t> lines;         // on which each row begins
  std::vector<int64_t> starts, ends;  // per row and column
};

// Takes some columns, which have to differ, out of runs that begin on these lines.
CsvCells read_csv_cells(const std::vector<Text>& runs, const std::vector<int64_t>& first_lines,
                        const CsvDialect& dialect, const std::vector<size_t>& columns);

// The offset of the first CR or LF, or else the text's size.
size_t find_line_end(Text text);

}  // namespace tokenmill
