// Memory for a batch's texts or ids, which is used again for a later batch.
//
// malloc gives buffers of some megabytes back to the system, or spreads them over its heap, and
// either way most of their pages have to be faulted in anew each time. Python also frees them under
// the GIL, so giving them back holds up every worker.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <type_traits>

#include "support/memory.h"

namespace tokenmill {

// The blocks that wait to be used again.
//
// A few small ones are always kept. Beyond those, as many bytes may be idle as are in use. That
// keeps enough for many workers or large batches, and a job that ends leaves little behind.
class IdleBlocks {
 public:
  struct Block {
    void* pages = nullptr;
    size_t bytes = 0;
  };

  // Counts so many bytes as in use, and returns the latest block of that size, if there is one.
  // The CPU's cache may still have it.
  void* take(size_t bytes) {
    used_bytes_ += bytes;
    for (size_t i = count_; i-- > 0;) {
      if (blocks_[i].bytes == bytes) return remove(i).pages;
    }
    return nullptr;
  }

  // A block without pages only ends the use of its bytes. Returns whether there was room for it.
  bool put(Block block) {
    used_bytes_ -= block.bytes;
    if (!block.pages || count_ == blocks_.size()) return false;
    blocks_[count_++] = block;
    idle_bytes_ += block.bytes;
    return true;
  }

  // Removes and returns the oldest block if too much is idle, and otherwise one without pages.
  Block surplus() {
    auto is_small = [](Block block) { return block.bytes <= kSmallBytes; };
    bool are_few =
        count_ <= kFew && std::all_of(blocks_.begin(), blocks_.begin() + count_, is_small);
    return are_few || idle_bytes_ <= used_bytes_ ? Block{} : remove(0);
  }

  // Removes and returns the oldest block, or one without pages if none is idle.
  Block oldest() { return count_ ? remove(0) : Block{}; }

 private:
  static constexpr size_t kFew = 6;
  static constexpr size_t kSmallBytes = 8 * kHugePage;

  Block remove(size_t i) {
    Block block = blocks_[i];
    std::shift_left(blocks_.begin() + i, blocks_.begin() + count_--, 1);
    idle_bytes_ -= block.bytes;
    return block;
  }

  std::array<Block, 256> blocks_{};  // the oldest first
  size_t count_ = 0;
  size_t idle_bytes_ = 0;
  size_t used_bytes_ = 0;
};

// Safe to use from any thread.
class Blocks {
 public:
  static void* allocate(size_t bytes) {
    if (!is_kept(bytes)) return operator new(bytes);
    bytes = std::bit_ceil(bytes);
    if (void* pages = locked([&] { return idle_.take(bytes); })) return pages;
    try {
      return zeroed_pages(bytes, true);
    } catch (const std::bad_alloc&) {
      locked([&] { return idle_.put({nullptr, bytes}); });
      throw;
    }
  }

  static void free(void* pages, size_t bytes) {
    if (!is_kept(bytes)) return operator delete(pages);
    bytes = std::bit_ceil(bytes);
    if (!locked([&] { return idle_.put({pages, bytes}); })) release_pages(pages, bytes);
    release_each([] { return idle_.surplus(); });
  }

  // Gives all that are idle back to the system.
  static void release_idle() {
    release_each([] { return idle_.oldest(); });
  }

 private:
  static void release_each(IdleBlocks::Block (*next)()) {
    for (auto block = locked(next); block.pages; block = locked(next)) {
      release_pages(block.pages, block.bytes);
    }
  }

  template <class Work>
  static std::invoke_result_t<Work> locked(Work work) {
    std::lock_guard lock(pool_mutex);
    return work();
  }

  // Under Windows, `zeroed_pages` would touch the pages that are never needed.
  static bool is_kept([[maybe_unused]] size_t bytes) {
#ifdef _WIN32
    return false;
#else
    return bytes > kHugePage && bytes <= 64 * kHugePage;
#endif
  }

  static inline IdleBlocks idle_;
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
