// Fuzzing the rows of CSV, and the strings of a vocabulary's JSON.
#include "io/csv_rows.h"
#include "io/json_records.h"
#include "routines.h"

namespace tokenmill {
namespace {

Strings cells_of(const std::vector<Text>& runs, const CsvDialect& dialect) {
  CsvCells read = read_csv_cells(runs, std::vector<int64_t>(runs.size()), dialect, {2, 0});
  Strings cells;
  for (size_t i = 0; i < read.starts.size(); ++i) {
    cells.emplace_back(read.values.get() + read.starts[i], read.values.get() + read.ends[i]);
  }
  return cells;
}

}  // namespace

void csv(uint8_t choice, Text text) {
  CsvDialect dialect{uint8_t(",\t.\n"[choice & 3]), CsvDialect::Quoting(choice >> 2 & 3),
                     bool(choice & 16), bool(choice & 32)};
  CsvShape shape{1, choice & 64 ? 3u : 99u, 1000, {"word"}, 20};
  auto cells_in_runs = [&](size_t room) {
    std::vector<Text> runs;
    size_t rows = 0;
    for (Text rest = text; !rest.empty();) {
      CsvRun run = find_csv_run(rest, dialect, shape, 4, room, room);
      if (run.bytes) runs.push_back(rest.first(run.bytes));
      rows += run.rows;
      // Python would take an irregular row.
      rest = rest.subspan(run.bytes ? run.bytes : std::min(find_line_end(rest) + 1, rest.size()));
    }
    Strings cells = cells_of(runs, dialect);
    require(cells.size() == 2 * rows, "a run has other rows than were measured");
    return cells;
  };
  Strings whole = on_both_paths([&] { return cells_in_runs(1 << 20); }, "CSV cells");
  require(cells_in_runs(30) == whole, "shorter runs give other cells");
}

void json_strings(uint8_t choice, Text text) {
  OwnSpans json({choice & 1 ? string_of(text) : '"' + string_of(text) + '"'});
  auto [bytes, offsets, shape] = on_both_paths(
      [&] {
        JsonStrings read = read_json_strings(json[0]);
        if (read.shape.empty()) read.offsets = {0};
        return std::tuple(string_of({read.bytes.get(), size_t(read.offsets.back())}), read.offsets,
                          read.shape);
      },
      "JSON strings");
  if (shape != "\"") return;
  JsonFields record = read_json_fields(json, {"text"}, 20);
  require(RecordState(record.states[0]) == RecordState::kGood, "a bad string was taken");
  require(bytes == std::string(record.values.get() + record.starts[0],
                               record.values.get() + record.ends[0]),
          "the two readers of JSON differ");
}

}  // namespace tokenmill
