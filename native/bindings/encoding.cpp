// Segmenters, encoders and packing.
#include "bindings/border.h"
#include "bindings/strings.h"
#include "encode/best_path.h"
#include "encode/bpe_segmenter.h"
#include "encode/packing.h"
#include "encode/piece_segmenters.h"
#include "encode/word_encoder.h"

namespace tokenmill {
namespace {

template <class Encoder, class... Model>
nb::tuple encode_texts(Encoder& encoder, nb::handle spans, const Array<int64_t>& follows,
                       Model... model) {
  HeldSpans texts(spans);
  require(texts.size() == follows.size(), "each text needs an id to follow it, or -1");
  std::vector<int64_t> ends(texts.size());
  auto ids =
      without_gil([&] { return encoder.encode(texts, view(follows), ends.data(), model...); });
  return nb::make_tuple(to_numpy(std::move(ids)), to_numpy(std::move(ends)));
}

// A model in Python, which is given words as a buffer and offsets, and answers likewise with ids.
class PythonSegmenter final : public Segmenter {
 public:
  explicit PythonSegmenter(nb::handle model) : model_(model) {}

  void segment(Text word, std::vector<uint32_t>& ids) const override {
    size_t end;
    segment_all({&word, 1}, ids, &end);
  }

  void segment_all(std::span<const Text> words, std::vector<uint32_t>& ids,
                   size_t* ends) const override {
    std::vector<uint8_t> bytes;
    std::vector<int64_t> bounds{0};
    for (Text word : words) {
      bytes.insert(bytes.end(), word.begin(), word.end());
      bounds.push_back(bytes.size());
    }
    nb::gil_scoped_acquire acquire;
    nb::object answer = model_(to_numpy(std::move(bytes)), to_numpy(std::move(bounds)));
    auto found = nb::cast<Array<uint32_t>>(answer[0]);
    auto offsets = nb::cast<Array<int64_t>>(answer[1]);
    require(offsets.size() == words.size() + 1 && std::ranges::is_sorted(view(offsets)) &&
                offsets(0) == 0 && size_t(offsets(words.size())) == found.size(),
            "each word needs its ids");
    ids.assign(found.data(), found.data() + found.size());
    std::ranges::copy(view(offsets).subspan(1), ends);
  }

 private:
  nb::handle model_;
};

void bind_batch_encoder(nb::module_& m) {
  using Encoder = CachingEncoder<uint32_t>;
  constexpr size_t kPatience = 1 << 16;  // a call of Python takes long
  // The model is not held: it may lead back here, and Python could not collect that cycle.
  nb::class_<Encoder>(m, "BatchEncoder")
      .def(
          "__init__",
          [](Encoder* self, const Splitter& splitter) { new (self) Encoder(splitter, kPatience); },
          nb::keep_alive<1, 2>())
      .def("encode",
           [](Encoder& self, nb::handle texts, const Array<int64_t>& follows, nb::handle model) {
             return encode_texts(self, texts, follows, PythonSegmenter(model));
           });
}

template <class Id>
nb::object encode_one(WordEncoder<Id>& encoder, nb::handle object) {
  // For a sentence, getting the GIL back could take longer than the work.
  constexpr size_t kSentenceBytes = 2048;
  auto text = PythonText::of(object);
  if (!text) return nb::none();
  bool is_sentence = text->most_bytes() <= kSentenceBytes;
  uint8_t sentence[kSentenceBytes + kWindow];
  Buffer<uint8_t> document;
  uint8_t* bytes = is_sentence ? sentence : document.reserve(text->most_bytes() + kWindow);
  uint8_t* after = text->write(bytes);
  if (!after) return nb::none();
  std::memset(after, 0, kWindow);  // with this to read, the last words need no special care
  int64_t start = 0, end = after - bytes, follow = -1, count;
  if (end > UINT32_MAX) throw std::domain_error("a text exceeds 4 GiB");
  auto encode = [&] {
    return encoder.encode({{bytes, after + kWindow}, {&start, 1}, {&end, 1}}, {&follow, 1}, &count);
  };
  Buffer<Id> ids = is_sentence ? encode() : without_gil(encode);
  nb::object list = nb::steal(PyList_New(ids.size));
  if (!list.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < ids.size; ++i) {
    PyObject* id = PyLong_FromLong(ids[i]);
    if (!id) throw nb::python_error();
    PyList_SET_ITEM(list.ptr(), i, id);
  }
  return list;
}

template <class Id>
void bind_encoder(nb::module_& m, const char* name) {
  nb::class_<WordEncoder<Id>>(m, name)
      .def(nb::init<const Splitter&, const Segmenter&>(), nb::keep_alive<1, 2>(),
           nb::keep_alive<1, 3>())
      .def("encode", encode_texts<WordEncoder<Id>>)
      .def("encode_one", encode_one<Id>, nb::arg().none());
}

template <class BestPath, class Score>
void bind_best_path(nb::module_& m, const char* name) {
  nb::class_<BestPath, Segmenter>(m, name).def(
      "__init__", [](BestPath* self, nb::handle pieces, const Array<Score>& scores) {
        new (self) BestPath(HeldSpans(pieces), view(scores));
      });
}

void bind_segmenters(nb::module_& m) {
  nb::class_<TokenIndex>(m, "TokenIndex")
      .def("__init__",
           [](TokenIndex* self, nb::handle tokens) { new (self) TokenIndex(HeldSpans(tokens)); })
      .def("find",
           [](const TokenIndex& self, nb::handle spans) {
             HeldSpans texts(spans);
             return to_numpy(without_gil([&] { return self.find_all(texts); }));
           })
      .def("last_joints", [](const TokenIndex& self) {
        return to_numpy(without_gil([&] { return self.last_joints(); }));
      });
  nb::class_<Segmenter>(m, "Segmenter");
  nb::class_<BpeSegmenter, Segmenter>(m, "BpeSegmenter")
      .def("__init__", [](BpeSegmenter* self, nb::handle tokens, const Array<uint32_t>& merges,
                          bool whole_words) {
        new (self) BpeSegmenter(HeldSpans(tokens), view(merges), whole_words);
      });
  nb::class_<LongestMatchSegmenter, Segmenter>(m, "LongestMatchSegmenter")
      .def("__init__", [](LongestMatchSegmenter* self, nb::handle first, nb::handle inner,
                          uint32_t unknown, size_t max_characters) {
        new (self)
            LongestMatchSegmenter(HeldSpans(first), HeldSpans(inner), unknown, max_characters);
      });
  bind_best_path<BestPathSegmenter, double>(m, "BestPathSegmenter");
  bind_best_path<FloatBestPathSegmenter, float>(m, "FloatBestPathSegmenter");
  nb::class_<SymbolSegmenter, Segmenter>(m, "SymbolSegmenter")
      .def(
          "__init__",
          [](SymbolSegmenter* self, const Segmenter& inner, nb::handle symbols) {
            new (self) SymbolSegmenter(inner, HeldSpans(symbols));
          },
          nb::keep_alive<1, 2>());
  nb::class_<FinishingSegmenter, Segmenter>(m, "FinishingSegmenter")
      .def(
          "__init__",
          [](FinishingSegmenter* self, const Segmenter& inner, int space, uint32_t first_part,
             nb::handle parts, int64_t fused) {
            new (self) FinishingSegmenter(inner, FinishingSegmenter::Space(space), first_part,
                                          HeldSpans(parts), fused);
          },
          nb::keep_alive<1, 2>());
}

void bind_packing(nb::module_& m) {
  m.def("best_fit", [](const Array<int64_t>& lengths, int64_t capacity) {
    return to_numpy(without_gil([&] { return best_fit(view(lengths), capacity); }));
  });
}

}  // namespace

void bind_encoding(nb::module_& m) {
  bind_segmenters(m);
  bind_batch_encoder(m);
  bind_encoder<uint16_t>(m, "WordEncoder16");
  bind_encoder<uint32_t>(m, "WordEncoder32");
  bind_packing(m);
}

}  // namespace tokenmill
