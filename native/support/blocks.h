// Memory for a batch's texts or ids, which is used again for a later batch.
//
// malloc gives buffers of some megabytes back to the system, or spreads them over its heap, and
// either way most of their pages have to be faulted in anew each time.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "support/memory.h"

namespace tokenmill {

// Safe to use from any thread.
class Blocks {
 public:
  static void* allocate(size_t bytes) {
    if (!is_kept(bytes)) return operator new(bytes);
    bytes = std::bit_ceil(bytes);
    {
      std::lock_guard lock(pool_mutex);
      auto found = std::ranges::find(idle_, bytes, &Block::bytes);
      if (found != idle_.end()) {
        void* pages = found->pages;
        *std::shift_left(found, idle_.end(), 1) = {};
        return pages;
      }
    }
    return zeroed_pages(bytes, true);
  }

  static void free(void* pages, size_t bytes) {
    if (!is_kept(bytes)) return operator delete(pages);
    Block oldest;
    {
      std::lock_guard lock(pool_mutex);
      oldest = idle_.back();
      std::shift_right(idle_.begin(), idle_.end(), 1);
      idle_.front() = {pages, std::bit_ceil(bytes)};
    }
    if (oldest.pages) release_pages(oldest.pages, oldest.bytes);
  }

 private:
  struct Block {
    void* pages;
    size_t bytes;
  };

  // Under Windows, `zeroed_pages` would touch the pages that are never needed.
  static bool is_kept([[maybe_unused]] size_t bytes) {
#ifdef _WIN32
    return false;
#else
    return bytes > kHugePage && bytes <= 8 * kHugePage;
#endif
  }

  // The latest first, since the CPU's cache may still have it.
  static inline std::array<Block, 6> idle_{};
};

template <class T>
struct BlockAllocator {
  using value_type = T;

  BlockAllocator() = default;
  template <class Other>
  BlockAllocator(const BlockAllocator<Other>&) {}

  T* allocate(size_t size) { return static_cast<T*>(Blocks::allocate(size * sizeof(T))); }
  void deallocate(T* data, size_t size) { Blocks::free(data, size * sizeof(T)); }
  bool operator==(const BlockAllocator&) const = default;
};

using BlockString = std::basic_string<char, std::char_traits<char>, BlockAllocator<char>>;

struct BlockDeleter {
  size_t bytes = 0;
  void operator()(void* data) const { Blocks::free(data, bytes); }
};

template <class T>
using BlockArray = std::unique_ptr<T[], BlockDeleter>;

// Its items are not initialized.
template <class T>
BlockArray<T> make_block_array(size_t size) {
  return {BlockAllocator<T>().allocate(size), BlockDeleter{size * sizeof(T)}};
}

}  // namespace tokenmill
