// Added tokens, normalizers and pre-tokenizers.
#include "bindings/border.h"
#include "split/bloom_splitter.h"
#include "split/class_splitter.h"
#include "split/deepseek_splitter.h"
#include "split/falcon_splitter.h"
#include "split/pair_splitter.h"
#include "split/pattern_splitter.h"
#include "split/regex_splitter.h"
#include "split/rewriter.h"
#include "split/thousands_splitter.h"
#include "split/token_finder.h"
#include "split/trailing_splitter.h"
#include "split/word_marker.h"

namespace tokenmill {
namespace {

void bind_token_finder(nb::module_& m) {
  nb::class_<TokenFinder>(m, "TokenFinder")
      .def("__init__", [](TokenFinder* self,
                          nb::handle spellings) { new (self) TokenFinder(HeldSpans(spellings)); })
      .def("find", [](const TokenFinder& self, nb::handle spans) {
        HeldSpans texts(spans);
        return to_numpy(without_gil([&] { return self.find(texts); }));
      });
}

void bind_rewriter(nb::module_& m) {
  nb::class_<Rewriter>(m, "Rewriter")
      .def(
          "__init__",
          [](Rewriter* self, const Array<uint8_t>& joins, nb::handle rule) {
            new (self) Rewriter(view(joins), [rule](Text cluster) {
              nb::gil_scoped_acquire acquire;
              auto result = nb::cast<nb::bytes>(rule(nb::bytes(cluster.data(), cluster.size())));
              return std::string(result.c_str(), result.size());
            });
          },
          nb::keep_alive<1, 3>())
      .def("rewrite", [](Rewriter& self, nb::handle spans, int prefix, bool resumes) {
        HeldSpans texts(spans);
        auto out = std::make_unique<BlockString>();
        auto bounds = without_gil(
            [&] { return self.rewrite(texts, Rewriter::Prefix(prefix), resumes, *out); });
        auto* data = reinterpret_cast<uint8_t*>(out->data());
        size_t size = out->size();
        return nb::make_tuple(to_numpy(data, size, std::move(out)), to_numpy(std::move(bounds)));
      });
}

void bind_word_marker(nb::module_& m) {
  nb::class_<WordMarker>(m, "WordMarker")
      .def("__init__",
           [](WordMarker* self, const nb::bytes& charsmap, nb::handle symbols, bool squeezes) {
             new (self) WordMarker(to_text(charsmap), HeldSpans(symbols), squeezes);
           })
      .def("mark", [](const WordMarker& self, nb::handle spans, int prefix,
                      const Array<uint8_t>& begins) {
        HeldSpans texts(spans);
        require(texts.size() == begins.size(), "each text needs a flag");
        auto out = std::make_unique<BlockString>();
        auto bounds = without_gil(
            [&] { return self.mark(texts, WordMarker::Prefix(prefix), view(begins), *out); });
        auto* data = reinterpret_cast<uint8_t*>(out->data());
        size_t size = out->size();
        return nb::make_tuple(to_numpy(data, size, std::move(out)), to_numpy(std::move(bounds)));
      });
}

void bind_splitters(nb::module_& m) {
  nb::class_<Splitter>(m, "Splitter")
      .def(nb::init<>())
      .def("split",
           [](const Splitter& self, const nb::bytes& bytes) {
             Text text = to_text(bytes);
             nb::list words;
             WordGroups groups(self, text, text.data() + text.size());
             while (size_t size = groups.next()) {
               for (size_t i = 0; i < size; ++i) {
                 words.append(nb::bytes(groups.word(i).data(), groups.word(i).size()));
               }
             }
             return words;
           })
      .def("next_safe_cut", [](const Splitter& self, const nb::bytes& text, size_t from) {
        return self.next_safe_cut(to_text(text), from);
      });
  nb::class_<PatternSplitter, Splitter>(m, "PatternSplitter")
      .def(
          "__init__",
          [](PatternSplitter* self, bool line_aware, bool case_aware, bool contractions,
             bool slash_tails, bool marks_are_letters, bool whole_final_space, bool numbers_first,
             uint32_t max_digits, bool superwords, const Array<uint8_t>& han) {
            new (self) PatternSplitter(
                {line_aware, case_aware, contractions, slash_tails, marks_are_letters,
                 whole_final_space, numbers_first, max_digits, superwords},
                view(han));
          },
          "line_aware"_a, "case_aware"_a, "contractions"_a, "slash_tails"_a, "marks_are_letters"_a,
          "whole_final_space"_a, "numbers_first"_a, "max_digits"_a, "superwords"_a, "han"_a)
      .def_prop_ro("vectors", [](const PatternSplitter& self) { return self.vectors(); });
  nb::class_<BloomSplitter, Splitter>(m, "BloomSplitter").def(nb::init<>());
  nb::class_<DeepSeekSplitter, Splitter>(m, "DeepSeekSplitter")
      .def("__init__", [](DeepSeekSplitter* self, const Array<uint8_t>& controls) {
        new (self) DeepSeekSplitter(view(controls));
      });
  nb::class_<FalconSplitter, Splitter>(m, "FalconSplitter")
      .def("__init__", [](FalconSplitter* self, const Array<uint8_t>& punctuation) {
        new (self) FalconSplitter(view(punctuation));
      });
  nb::class_<ThousandsSplitter, Splitter>(m, "ThousandsSplitter")
      .def(
          "__init__",
          [](ThousandsSplitter* self, const Array<uint8_t>& classes, const Splitter& rest) {
            new (self) ThousandsSplitter(view(classes), rest);
          },
          nb::keep_alive<1, 3>());
  nb::class_<ClassSplitter, Splitter>(m, "ClassSplitter")
      .def("__init__", [](ClassSplitter* self, const Array<uint8_t>& classes) {
        new (self) ClassSplitter(view(classes));
      });
  nb::class_<PairSplitter, Splitter>(m, "PairSplitter")
      .def("__init__", [](PairSplitter* self, const nb::bytes& cuts) {
        new (self) PairSplitter(to_text(cuts));
      });
  nb::class_<TrailingSplitter, Splitter>(m, "TrailingSplitter")
      .def("__init__", [](TrailingSplitter* self, const Array<uint8_t>& letters) {
        new (self) TrailingSplitter(view(letters));
      });
  nb::class_<RegexSplitter, Splitter>(m, "RegexSplitter")
      .def(
          "__init__",
          [](RegexSplitter* self, nb::handle, const std::array<uintptr_t, 4>& addresses) {
            new (self) RegexSplitter(std::bit_cast<Oniguruma>(addresses));
          },
          nb::keep_alive<1, 2>());
}

}  // namespace

void bind_splitting(nb::module_& m) {
  bind_token_finder(m);
  bind_rewriter(m);
  bind_word_marker(m);
  bind_splitters(m);
}

}  // namespace tokenmill
