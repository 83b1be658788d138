// The array in which the core makes its results.
#pragma once

#include <algorithm>
#include <cstring>

#include "support/blocks.h"

namespace tokenmill {

// `copy_with_slack` may read and write this many bytes too many, which spares it most branches.
constexpr size_t kCopySlack = 64;

template <class T>
T* copy_with_slack(const T* from, size_t count, T* to) {
  size_t at = 0;
  do {
    std::memcpy(to + at, from + at, kCopySlack);
  } while ((at += kCopySlack / sizeof(T)) < count);
  return to + count;
}

// A growing array that, unlike std::vector, can be written past its size.
template <class T>
class Buffer {
 public:
  T* data() const { return data_.get(); }
  T& operator[](size_t i) const { return data_[i]; }
  T* begin() const { return data(); }
  T* end() const { return data() + size; }
  size_t size = 0;

  // Makes room for `extra` items after the present ones, and returns where they go.
  T* reserve(size_t extra) {
    if (size + extra > capacity_) [[unlikely]]
      grow(std::max(size + extra, 2 * capacity_));
    return end();
  }
  void push_back(T item) {
    *reserve(1) = item;
    ++size;
  }

 private:
  void grow(size_t capacity) {
    auto larger = make_block_array<T>(capacity);
    std::copy_n(data(), size, larger.get());
    data_ = std::move(larger);
    capacity_ = capacity;
  }

  BlockArray<T> data_;
  size_t capacity_ = 0;
};

}  // namespace tokenmill
