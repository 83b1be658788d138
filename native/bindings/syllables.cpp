// The syllable model's codes and rows.
#include "bindings/border.h"
#include "encode/syllable_rows.h"

namespace tokenmill {
namespace {

nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

template <class Id>
void make_rows(const Array<uint32_t>& codes, const Array<uint32_t>& of_key,
               const Array<uint32_t>& of_flags,
               const nb::ndarray<Id, nb::c_contig, nb::device::cpu>& rows) {
  without_gil([&] {
    syllable_rows(view(codes), view(of_key), view(of_flags), std::span(rows.data(), rows.size()));
  });
}

template <class... Ids>
void bind_rows(nb::module_& m) {
  (m.def("syllable_rows", make_rows<Ids>, "codes"_a, "of_key"_a, "of_flags"_a,
         "rows"_a.noconvert()),
   ...);
}

}  // namespace

void bind_syllables(nb::module_& m) {
  using Analyser = SyllableAnalyser;
  nb::class_<Analyser>(m, "SyllableAnalyser")
      .def(
          "__init__",
          [](Analyser* self, const Array<uint32_t>& lower) { new (self) Analyser(view(lower)); },
          "lower"_a.noconvert(), nb::keep_alive<1, 2>())
      .def("analyse",
           [](Analyser& self, nb::handle spans, nb::handle cut, size_t max_bytes) {
             HeldSpans words(spans);
             auto ask = [cut](const std::string& letters, const std::string& others) {
               nb::gil_scoped_acquire acquire;
               return nb::cast<std::string>(cut(to_bytes(letters), to_bytes(others)));
             };
             auto [codes, offsets] =
                 without_gil([&] { return self.analyse(words, ask, max_bytes); });
             return nb::make_tuple(to_numpy(std::move(codes)), to_numpy(std::move(offsets)));
           })
      .def("code_of",
           [](Analyser& self, const nb::bytes& key) { return self.code_of(to_text(key)); })
      .def("keys_from", &Analyser::keys_from, nb::call_guard<nb::gil_scoped_release>());
  bind_rows<uint16_t, uint32_t, uint64_t>(m);
}

}  // namespace tokenmill
