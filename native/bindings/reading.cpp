// Buffers of texts, and JSON.
#include "bindings/border.h"
#include "io/buffers.h"
#include "io/json_records.h"
#include "support/unicode.h"
#include "support/window.h"

namespace tokenmill {
namespace {

void bind_buffers(nb::module_& m) {
  m.def("valid_prefixes",
        [](nb::handle texts) { return measure_each<int64_t>(texts, valid_prefix); });
  m.def("allow_vectors", [](bool allowed) { return vectors_allowed.exchange(allowed); });
  m.def("hash_texts", [](nb::handle texts) { return measure_each<uint64_t>(texts, hash_text); });
  m.def("join", [](nb::handle spans) {
    HeldSpans texts(spans);
    return to_numpy(without_gil([&] { return join(texts); }));
  });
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

}  // namespace

void bind_reading(nb::module_& m) {
  bind_buffers(m);
  bind_json(m);
}

}  // namespace tokenmill
