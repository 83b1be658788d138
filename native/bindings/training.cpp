// Counting, and the trainers.
#include <deque>

#include "bindings/border.h"
#include "count/ranking.h"
#include "count/token_counter.h"
#include "count/word_counter.h"
#include "train/bpe_trainer.h"
#include "train/characters.h"
#include "train/parity_trainer.h"
#include "train/unigram_lattice.h"
#include "train/unigram_segments.h"

namespace tokenmill {
namespace {

void bind_token_counter(nb::module_& m) {
  m.def("strip", [](nb::handle spans, bool ascii_only) {
    HeldSpans texts(spans);
    std::vector<int64_t> starts(texts.size()), ends(texts.size());
    without_gil([&] {
      for (size_t i = 0; i < texts.size(); ++i) {
        Text kept = strip(texts[i], ascii_only);
        starts[i] = kept.data() - texts.buffer.data();
        ends[i] = starts[i] + kept.size();
      }
    });
    return nb::make_tuple(to_numpy(std::move(starts)), to_numpy(std::move(ends)));
  });
  nb::class_<TokenCounter>(m, "TokenCounter")
      .def(nb::init<>())
      .def("count",
           [](TokenCounter& self, nb::handle spans, const Array<uint64_t>& weights) {
             HeldSpans texts(spans);
             require(texts.size() == weights.size(), "each text needs a weight");
             without_gil([&] { self.count(texts, view(weights)); });
           })
      .def("finish", [](TokenCounter& self) {
        TokenCounter done = std::exchange(self, {});
        return nb::make_tuple(to_numpy(std::move(done.bytes)), to_numpy(std::move(done.offsets)),
                              to_numpy(std::move(done.counts)));
      });
}

void bind_unigram(nb::module_& m) {
  using Totals = nb::ndarray<uint64_t, nb::shape<kInvalid + 1>, nb::c_contig, nb::device::cpu>;
  m.def("count_characters",
        [](nb::handle spans, const Array<uint64_t>& counts, const Totals& totals) {
          HeldSpans words(spans);
          require(words.size() == counts.size(), "each word needs a count");
          without_gil([&] { count_characters(words, view(counts), totals.data()); });
        });
  m.def("decode_words", [](nb::handle spans) {
    HeldSpans words(spans);
    auto [codes, offsets] = without_gil([&] { return decode_words(words); });
    return nb::make_tuple(to_numpy(std::move(codes)), to_numpy(std::move(offsets)));
  });
  m.def("count_segments", [](nb::handle spans, const Array<uint64_t>& counts,
                             const Array<uint8_t>& kinds, WordCounter& counter, size_t threads) {
    HeldSpans words(spans);
    require(words.size() == counts.size(), "each word needs a count");
    without_gil([&] { count_segments(words, view(counts), view(kinds), counter, threads); });
  });
  using Lattice = UnigramLattice;
  auto per_piece = [](const Lattice& self, const auto& array) {
    require(array.size() == self.pieces().size(), "each piece needs a value");
    return view(array);
  };
  nb::class_<Lattice>(m, "UnigramLattice")
      .def("__init__",
           [](Lattice* self, const Array<uint32_t>& characters, const Array<int64_t>& offsets,
              const Array<uint64_t>& counts, size_t max_seeds, size_t threads) {
             without_gil([&] {
               new (self)
                   Lattice(view(characters), view(offsets), view(counts), max_seeds, threads);
             });
           })
      .def("pieces",
           [](const Lattice& self) {
             std::vector<int64_t> triples;
             for (auto [position, length, count] : self.pieces())
               triples.insert(triples.end(), {position, length, int64_t(count)});
             return to_numpy(std::move(triples));
           })
      .def("expect",
           [=](const Lattice& self, const Array<double>& probabilities, double scale) {
             return to_numpy(
                 without_gil([&] { return self.expect(per_piece(self, probabilities), scale); }));
           })
      .def("alternatives",
           [=](const Lattice& self, const Array<double>& scores) {
             return to_numpy(
                 without_gil([&] { return self.alternatives(per_piece(self, scores)); }));
           })
      .def("keep", [=](Lattice& self, const Array<uint8_t>& mask) {
        without_gil([&] { self.keep(per_piece(self, mask)); });
      });
}

std::function<void(size_t)> reporting(nb::handle report) {
  return [report](size_t merges) {
    nb::gil_scoped_acquire acquire;
    report(merges);
  };
}

void bind_word_counter(nb::module_& m) {
  nb::class_<WordCounter>(m, "WordCounter")
      .def(nb::init<>())
      .def("count",
           [](WordCounter& self, const Splitter& splitter, nb::handle spans) {
             HeldSpans texts(spans);
             without_gil([&] { self.count(splitter, texts); });
           })
      .def("add",
           [](WordCounter& self, nb::handle spans, const Array<uint64_t>& counts) {
             HeldSpans words(spans);
             require(words.size() == counts.size(), "each word needs a count");
             without_gil([&] { self.add(words, view(counts)); });
           })
      .def_prop_ro("memory", &WordCounter::memory)
      .def("finish", [](WordCounter& self, size_t threads) {
        WordCounter::Words words = without_gil([&] { return self.finish(threads); });
        return nb::make_tuple(to_numpy(std::move(words.bytes)), to_numpy(std::move(words.offsets)),
                              to_numpy(std::move(words.counts)));
      });
  m.def(
      "rank_words",
      [](nb::handle spans, const Array<uint64_t>& counts, size_t threads) {
        HeldSpans words(spans);
        require(words.size() == counts.size(), "each word needs a count");
        return to_numpy(without_gil([&] { return rank_words(words, view(counts), threads); }));
      },
      "words"_a, "counts"_a, "threads"_a = 1);
}

void bind_merges(nb::module_& m) {
  m.def(
      "learn_merges",
      [](nb::handle spans, const Array<uint64_t>& counts, const std::vector<nb::bytes>& alphabet,
         bool by_character, bool by_token, size_t first_inner, size_t max_merges, int64_t min_count,
         size_t max_token_bytes, const std::vector<nb::bytes>& forbidden, nb::handle report,
         const std::vector<nb::bytes>& spellings, const Array<uint64_t>& barred, size_t threads) {
        HeldSpans words(spans);
        require(words.size() == counts.size(), "each word needs a count");
        require(spellings.empty() || spellings.size() == alphabet.size(), "spell every symbol");
        MergeOptions options{to_strings(alphabet),
                             by_character,
                             by_token,
                             first_inner,
                             max_merges,
                             std::max<int64_t>(min_count, 1),
                             max_token_bytes,
                             to_strings(forbidden),
                             reporting(report),
                             to_strings(spellings)};
        if (barred.is_valid()) options.barred = view(barred);
        return to_numpy(
            without_gil([&] { return learn_merges(words, view(counts), options, threads); }));
      },
      "words"_a, "counts"_a, "alphabet"_a, "by_character"_a, "by_token"_a, "first_inner"_a,
      "max_merges"_a, "min_count"_a, "max_token_bytes"_a, "forbidden"_a, "report"_a,
      "spellings"_a = nb::tuple(), "barred"_a = nb::none(), "threads"_a = 1);
  m.def(
      "learn_parity_merges",
      [](const std::vector<nb::handle>& spans, const std::vector<Array<uint64_t>>& counts,
         const std::vector<double>& ratios, size_t plain_merges, size_t window, double alpha,
         const std::vector<nb::bytes>& alphabet, const std::vector<nb::bytes>& spellings,
         bool by_character, size_t max_merges, int64_t min_count, size_t max_token_bytes,
         const std::vector<nb::bytes>& forbidden, nb::handle report) {
        require(!spans.empty() && spans.size() == counts.size(), "each table needs counts");
        require(ratios.empty() ? spans.size() % 2 == 0 : ratios.size() == spans.size(),
                "each language needs a ratio or a parallel text");
        require(spellings.size() == alphabet.size(), "spell every symbol");
        std::deque<HeldSpans> held;
        std::vector<CountedWords> tables;
        for (size_t i = 0; i < spans.size(); ++i) {
          tables.push_back({held.emplace_back(spans[i]), view(counts[i])});
          require(held[i].size() == counts[i].size(), "each word needs a count");
        }
        MergeOptions options{to_strings(alphabet),
                             by_character,
                             false,
                             alphabet.size(),
                             max_merges,
                             std::max<int64_t>(min_count, 1),
                             max_token_bytes,
                             to_strings(forbidden),
                             reporting(report),
                             to_strings(spellings)};
        ParityOptions parity{ratios, plain_merges, window, alpha};
        ParityMerges learned =
            without_gil([&] { return learn_parity_merges(tables, options, parity); });
        return nb::make_tuple(to_numpy(std::move(learned.pairs)),
                              to_numpy(std::move(learned.turns)),
                              to_numpy(std::move(learned.tokens)));
      },
      "words"_a, "counts"_a, "ratios"_a, "plain_merges"_a, "window"_a, "alpha"_a, "alphabet"_a,
      "spellings"_a, "by_character"_a, "max_merges"_a, "min_count"_a, "max_token_bytes"_a,
      "forbidden"_a, "report"_a);
}

}  // namespace

void bind_training(nb::module_& m) {
  bind_token_counter(m);
  bind_unigram(m);
  bind_word_counter(m);
  bind_merges(m);
}

}  // namespace tokenmill
