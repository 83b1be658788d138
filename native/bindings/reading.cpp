// Buffers of texts, JSON and CSV.
#include <nanobind/stl/tuple.h>

#include "bindings/border.h"
#include "bindings/strings.h"
#include "io/buffers.h"
#include "io/csv_rows.h"
#include "io/json_records.h"
#include "support/unicode.h"
#include "support/window.h"

namespace tokenmill {
namespace {

nb::object encode_texts(const nb::tuple& objects) {
  std::vector<PythonText> texts;
  texts.reserve(objects.size());
  size_t room = 1;
  for (nb::handle object : objects) {
    auto text = PythonText::of(object);
    if (!text) return nb::none();
    room += texts.emplace_back(*text).most_bytes();
  }
  auto buffer = make_block_array<uint8_t>(room);
  uint8_t *data = buffer.get(), *out = data;
  std::vector<int64_t> offsets(texts.size() + 1);
  without_gil([&] {
    for (size_t i = 0; i < texts.size() && (out = texts[i].write(out)); ++i) {
      offsets[i + 1] = out - data;
    }
  });
  if (!out) return nb::none();
  return nb::make_tuple(to_numpy(data, out - data, std::move(buffer)),
                        to_numpy(std::move(offsets)));
}

void bind_buffers(nb::module_& m) {
  m.def("encode_texts", encode_texts);
  m.def("valid_prefixes",
        [](nb::handle texts) { return measure_each<int64_t>(texts, valid_prefix); });
  m.def("allow_vectors", [](bool allowed) { return vectors_allowed.exchange(allowed); });
  m.def("hash_texts", [](nb::handle texts) { return measure_each<uint64_t>(texts, hash_text); });
  m.def("join", [](const nb::args& all_spans) {
    std::vector<HeldSpans> held;
    for (nb::handle spans : all_spans) held.emplace_back(spans);
    std::vector<Spans> parts(held.begin(), held.end());
    return to_numpy(without_gil([&] { return join(parts); }));
  });
  m.def("release_idle_blocks", [] { without_gil(Blocks::release_idle); });
  m.def("find_byte", [](const Array<uint8_t>& data, uint8_t byte) {
    return to_numpy(without_gil([&] { return find_byte(view(data), byte); }));
  });
  m.def("find_lines", [](const Array<uint8_t>& data) {
    auto [starts, ends] = without_gil([&] { return find_lines(view(data)); });
    return nb::make_tuple(to_numpy(std::move(starts)), to_numpy(std::move(ends)));
  });
  m.def("decode_texts", [](nb::handle spans) {
    HeldSpans texts(spans);
    nb::list strings;
    for (size_t i = 0; i < texts.size(); ++i) {
      auto* bytes = reinterpret_cast<const char*>(texts[i].data());
      nb::object string = nb::steal(PyUnicode_DecodeUTF8(bytes, texts[i].size(), nullptr));
      if (!string.is_valid()) throw nb::python_error();
      strings.append(string);
    }
    return strings;
  });
}

void bind_json(nb::module_& m) {
  m.def("read_json_fields", [](nb::handle spans, const std::vector<std::string>& fields,
                               size_t max_depth) {
    HeldSpans records(spans);
    JsonFields read = without_gil([&] { return read_json_fields(records, fields, max_depth); });
    uint8_t* values = read.values.get();
    return nb::make_tuple(to_numpy(std::move(read.states)), to_numpy(std::move(read.kinds)),
                          to_numpy(values, read.values_size, std::move(read.values)),
                          to_numpy(std::move(read.starts)), to_numpy(std::move(read.ends)));
  });
  m.def("read_json_strings", [](const Array<uint8_t>& json) {
    JsonStrings read = without_gil([&] { return read_json_strings(view(json)); });
    uint8_t* bytes = read.bytes.get();
    size_t size = read.offsets.back();
    return nb::make_tuple(to_numpy(bytes, size, std::move(read.bytes)),
                          to_numpy(std::move(read.offsets)),
                          nb::bytes(read.shape.data(), read.shape.size()));
  });
  m.def("find_json_values", [](const nb::bytes& bytes, bool in_array) {
    Text text = to_text(bytes);
    return to_numpy(without_gil([&] { return find_json_values(text, in_array); }));
  });
}

using DialectFields = std::tuple<uint8_t, uint8_t, bool, bool>;

CsvDialect to_dialect(const DialectFields& fields) {
  auto [delimiter, quoting, spaced, has_bare_nulls] = fields;
  require(quoting <= CsvDialect::kNone, "there is no such quoting");
  return {delimiter, CsvDialect::Quoting(quoting), spaced, has_bare_nulls};
}

void bind_csv(nb::module_& m) {
  nb::class_<CsvShape>(m, "CsvShape")
      .def("__init__", [](CsvShape* self, size_t least_cells, size_t most_cells, size_t row_bytes,
                          const std::vector<nb::bytes>& header_cells, size_t longest_name) {
        new (self)
            CsvShape{least_cells, most_cells, row_bytes, to_strings(header_cells), longest_name};
      });
  m.def("find_line_end", [](const Array<uint8_t>& data) { return find_line_end(view(data)); });
  m.def("find_csv_run", [](const Array<uint8_t>& data, const DialectFields& fields,
                           const CsvShape& shape, size_t cell_bytes, size_t room, size_t large) {
    CsvDialect dialect = to_dialect(fields);
    CsvRun run = without_gil(
        [&] { return find_csv_run(view(data), dialect, shape, cell_bytes, room, large); });
    return nb::make_tuple(run.bytes, run.lines, run.rows, run.size, run.needs_more);
  });
  m.def("read_csv_cells",
        [](const std::vector<Array<uint8_t>>& arrays, const std::vector<int64_t>& first_lines,
           const DialectFields& fields, const std::vector<size_t>& columns) {
          require(arrays.size() == first_lines.size(), "each run needs its first line");
          CsvDialect dialect = to_dialect(fields);
          std::vector<Text> runs;
          for (const auto& array : arrays) runs.push_back(view(array));
          CsvCells read =
              without_gil([&] { return read_csv_cells(runs, first_lines, dialect, columns); });
          uint8_t* values = read.values.get();
          return nb::make_tuple(to_numpy(std::move(read.lines)),
                                to_numpy(values, read.values_size, std::move(read.values)),
                                to_numpy(std::move(read.starts)), to_numpy(std::move(read.ends)));
        });
}

}  // namespace

void bind_reading(nb::module_& m) {
  bind_buffers(m);
  bind_json(m);
  bind_csv(m);
}

}  // namespace tokenmill
