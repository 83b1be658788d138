// Python's strings and bytes as UTF-8, without making an object for each.
#pragma once

#include <optional>

#include "bindings/border.h"
#include "support/buffer.h"

namespace tokenmill {

// The content of a str or bytes. It can be read without the GIL, for as long as the object lives.
class PythonText {
 public:
  // Nothing for an object of another type.
  static std::optional<PythonText> of(nb::handle object) {
    PyObject* text = object.ptr();
    if (PyBytes_Check(text)) return PythonText(PyBytes_AS_STRING(text), PyBytes_GET_SIZE(text), 0);
    if (!PyUnicode_Check(text)) return {};
#if PY_VERSION_HEX < 0x030C0000
    if (PyUnicode_READY(text)) throw nb::python_error();
#endif
    int width = PyUnicode_IS_ASCII(text) ? 0 : PyUnicode_KIND(text);
    return PythonText(PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text), width);
  }

  size_t most_bytes() const { return size_ * (1 + std::min(width_, 3)); }

  // Writes the UTF-8, and returns its end, or null if there is a surrogate.
  uint8_t* write(uint8_t* out) const {
    if (!width_) return std::copy_n(static_cast<const uint8_t*>(data_), size_, out);
    if (width_ == 1) return write_codes<uint8_t>(out);
    return width_ == 2 ? write_codes<uint16_t>(out) : write_codes<uint32_t>(out);
  }

 private:
  PythonText(const void* data, size_t size, int width) : data_(data), size_(size), width_(width) {}

  template <class Code>
  uint8_t* write_codes(uint8_t* __restrict out) const {
    constexpr size_t kStep = 16;
    const Code *p = static_cast<const Code*>(data_), *end = p + size_;
    while (p < end) {
      if (size_t(end - p) >= kStep) {
        Code any = 0;
#pragma GCC unroll 1  // unrolled in full, it would not be vectorized
        for (size_t i = 0; i < kStep; ++i) {
          any |= p[i];
          out[i] = p[i];
        }
        if (any < 0x80) {
          p += kStep;
          out += kStep;
          continue;
        }
      }
      for (const Code* stop = p + std::min<size_t>(kStep, end - p); p < stop; ++p) {
        uint32_t code = *p;
        if (code < 0x80) {
          *out++ = code;
          continue;
        }
        if (code < 0x800) {
          *out++ = 0xC0 | code >> 6;
        } else {
          if (code >> 11 == 0xD800 >> 11) return nullptr;
          if (code >= 0x10000) *out++ = 0xF0 | code >> 18;
          *out++ = (code >= 0x10000 ? 0x80 : 0xE0) | (code >> 12 & 0x3F);
          *out++ = 0x80 | (code >> 6 & 0x3F);
        }
        *out++ = 0x80 | (code & 0x3F);
      }
    }
    return out;
  }

  const void* data_;
  size_t size_;
  int width_;  // of a code point in bytes, or 0 if the content is the UTF-8
};

}  // namespace tokenmill
