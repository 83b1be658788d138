// Cleaning, duplicates and phrases.
#include "bindings/border.h"
#include "filter/cleaning.h"
#include "filter/minhash.h"
#include "filter/phrases.h"
#include "io/digest_set.h"

namespace tokenmill {
namespace {

// A buffer and offsets for what `write(text, out)` makes of each text, which is never longer.
nb::tuple shorten_each(nb::handle spans, auto write) {
  HeldSpans texts(spans);
  size_t room = 1;
  for (size_t i = 0; i < texts.size(); ++i) room += texts[i].size();
  auto buffer = std::make_unique_for_overwrite<uint8_t[]>(room);
  uint8_t *data = buffer.get(), *out = data;
  std::vector<int64_t> offsets{0};
  without_gil([&] {
    for (size_t i = 0; i < texts.size(); ++i)
      offsets.push_back((out = write(texts[i], out)) - data);
  });
  return nb::make_tuple(to_numpy(data, out - data, std::move(buffer)),
                        to_numpy(std::move(offsets)));
}

void bind_filters(nb::module_& m) {
  m.def("drop_controls", [](nb::handle texts) { return shorten_each(texts, clean<Controls>); });
  m.def("tidy_whitespace", [](nb::handle texts) { return shorten_each(texts, clean<Whitespace>); });
  m.def("excerpts_at", [](nb::handle texts, uint8_t byte, uint8_t width) {
    return shorten_each(
        texts, [=](Text text, uint8_t* out) { return copy_excerpts(text, byte, width, out); });
  });
  nb::class_<Folding>(m, "Folding")
      .def("__init__", [](Folding* self, const Array<uint32_t>& entries, nb::handle replacements) {
        new (self) Folding(view(entries), HeldSpans(replacements));
      });
  m.def("minhash", [](const Folding& folding, nb::handle spans) {
    HeldSpans texts(spans);
    std::vector<uint8_t> signatures(texts.size() * kSignatureBytes), has_words(texts.size());
    without_gil([&] {
      MinHasher hasher(folding);
      for (size_t i = 0; i < texts.size(); check_interrupt_at(++i)) {
        has_words[i] = hasher.sign(texts[i], &signatures[i * kSignatureBytes]);
      }
    });
    return nb::make_tuple(to_numpy(std::move(signatures)), to_numpy(std::move(has_words)));
  });
  m.def("band_digests", [](const Array<uint8_t>& signatures, size_t width) {
    require(width > 0, "a band needs a width");
    return to_numpy(without_gil([&] { return band_digests(view(signatures), width); }));
  });
  nb::class_<PhraseCollector>(m, "PhraseCollector")
      .def(nb::init<const Folding&, size_t, size_t>(), nb::keep_alive<1, 2>())
      .def("add",
           [](PhraseCollector& self, nb::handle spans, bool lines, bool go_on) {
             HeldSpans texts(spans);
             without_gil([&] { self.add(texts, lines, go_on); });
           })
      .def_prop_ro("words", &PhraseCollector::words)
      .def("finish", [](PhraseCollector& self) {
        std::vector<uint8_t> is_covered;
        PhraseTable table = without_gil([&] { return self.finish(is_covered); });
        return nb::make_tuple(to_numpy(std::move(table.anchors)), to_numpy(std::move(table.hashes)),
                              to_numpy(std::move(table.owners)), to_numpy(std::move(is_covered)));
      });
  m.def("find_phrases", [](const Folding& folding, nb::handle spans, const Array<uint64_t>& anchors,
                           const Array<uint64_t>& hashes) {
    HeldSpans texts(spans);
    require(anchors.size() && hashes.size(), "a table of phrases is never empty");
    return to_numpy(without_gil([&] {
      PhraseFinder finder(folding, view(anchors), view(hashes));
      std::vector<int64_t> found;
      for (size_t i = 0; i < texts.size(); check_interrupt_at(++i)) finder.find(texts[i], i, found);
      return found;
    }));
  });
}

void bind_digest_set(nb::module_& m) {
  nb::class_<DigestSet>(m, "DigestSet")
      .def(nb::init<uint8_t>(), "value_bits"_a = 0)
      .def("add",
           [](DigestSet& self, const Array<uint64_t>& halves) {
             return to_numpy(without_gil([&] { return self.add(view(halves)); }));
           })
      .def("take_back", &DigestSet::take_back)
      .def("__len__", &DigestSet::size)
      .def("drain", [](DigestSet& self) { return to_numpy(self.drain()); });
}

}  // namespace

void bind_filtering(nb::module_& m) {
  bind_filters(m);
  bind_digest_set(m);
}

}  // namespace tokenmill
