// The border with Python: buffers in, arrays out, the GIL released in between.
// src/tokenmill/_native.pyi describes it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "support/buffer.h"
#include "support/common.h"
#include "support/memory.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace tokenmill {

template <class T>
using Array = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), array.size()};
}

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// A Python `Spans`, checked, and kept alive for as long as this is.
class HeldSpans : public Spans {
 public:
  explicit HeldSpans(nb::handle spans)
      : data_(nb::cast<Array<uint8_t>>(spans.attr("data"))),
        starts_(nb::cast<Array<int64_t>>(spans.attr("starts"))),
        ends_(nb::cast<Array<int64_t>>(spans.attr("ends"))) {
    static_cast<Spans&>(*this) = {view(data_), view(starts_), view(ends_)};
    require(starts.size() == ends.size(), "spans need as many ends as starts");
    for (size_t i = 0; i < size(); ++i) {
      require(0 <= starts[i] && starts[i] <= ends[i] && size_t(ends[i]) <= buffer.size(),
              "a span lies outside its buffer");
      if (ends[i] - starts[i] > UINT32_MAX) throw std::domain_error("a text exceeds 4 GiB");
    }
  }

 private:
  Array<uint8_t> data_;
  Array<int64_t> starts_, ends_;
};

auto without_gil(auto work) {
  nb::gil_scoped_release release;
  return work();
}

// An array over `data`, which `owner` keeps alive.
template <class T, class Owner>
nb::object to_numpy(T* data, size_t size, Owner owner) {
  nb::capsule keeper(new Owner(std::move(owner)),
                     [](void* held) noexcept { delete static_cast<Owner*>(held); });
  return nb::ndarray<nb::numpy, T, nb::ndim<1>>(data, {size}, keeper).cast();
}

template <class T>
nb::object to_numpy(std::vector<T> values) {
  values.reserve(1);  // NumPy wants an address even for nothing
  T* data = values.data();
  size_t size = values.size();
  return to_numpy(data, size, std::move(values));
}

template <class T>
nb::object to_numpy(Buffer<T> values) {
  if (!values.data()) values.reserve(1);
  T* data = values.data();
  size_t size = values.size;
  return to_numpy(data, size, std::move(values));
}

template <class T>
nb::object to_numpy(Table<T> values) {
  T* data = values.begin();
  size_t size = values.size();
  return to_numpy(data, size, std::move(values));
}

// An array of `measure(text)` for each text.
template <class T>
nb::object measure_each(nb::handle spans, auto measure) {
  HeldSpans texts(spans);
  return to_numpy(without_gil([&] {
    std::vector<T> values(texts.size());
    for (size_t i = 0; i < texts.size(); ++i) values[i] = measure(texts[i]);
    return values;
  }));
}

inline std::vector<std::string> to_strings(const std::vector<nb::bytes>& items) {
  std::vector<std::string> strings;
  for (const nb::bytes& item : items) strings.emplace_back(item.c_str(), item.size());
  return strings;
}

inline Text to_text(const nb::bytes& bytes) {
  if (bytes.size() > UINT32_MAX) throw std::domain_error("a text exceeds 4 GiB");
  return {static_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

// Each adds one job's functions and classes to the module, from the file of that name.
void bind_reading(nb::module_& m);
void bind_filtering(nb::module_& m);
void bind_splitting(nb::module_& m);
void bind_training(nb::module_& m);
void bind_encoding(nb::module_& m);
void bind_syllables(nb::module_& m);

}  // namespace tokenmill
