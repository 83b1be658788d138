// Memory for large tables, and a pool of per-thread working state.
#pragma once

#ifndef _WIN32
#include <pthread.h>
#include <sys/mman.h>
#endif

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

namespace tokenmill {

constexpr size_t kHugePage = 2 << 20;

#ifdef _WIN32
// Unlike `memset`, `calloc` leaves pages alone until they are used. Its address goes before them.
inline void* zeroed_pages(size_t bytes, bool) {
  char* block = static_cast<char*>(std::calloc(bytes + 64, 1));
  if (!block) throw std::bad_alloc();
  char* start = block + 64 - reinterpret_cast<uintptr_t>(block) % 64;
  reinterpret_cast<void**>(start)[-1] = block;
  return start;
}
inline void release_pages(void* pages, size_t) { std::free(static_cast<void**>(pages)[-1]); }
#else
inline void* zeroed_pages(size_t bytes, bool huge) {
  size_t spare = huge ? kHugePage : 0;
  int flags = MAP_PRIVATE | MAP_ANON | MAP_NORESERVE;  // some tables use only their start
  void* pages = mmap(nullptr, bytes + spare, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  if (!huge) return pages;
  size_t skipped = -reinterpret_cast<uintptr_t>(pages) % kHugePage;
  char* start = static_cast<char*>(pages) + skipped;
  if (skipped) munmap(pages, skipped);
  munmap(start + bytes, spare - skipped);
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return start;
}
inline void release_pages(void* pages, size_t bytes) { munmap(pages, bytes); }
#endif

// A zeroed array straight from the system, in huge pages where there are any: tables that are
// probed at random would otherwise spend most of their time on address translation.
template <class T, size_t kHugeFrom = 1 << 20>
class Table {
 public:
  Table() = default;
  explicit Table(size_t size) : size_(size) {
    data_ = static_cast<T*>(zeroed_pages(bytes(), is_huge()));
  }
  Table(Table&& other) noexcept { *this = std::move(other); }
  Table& operator=(Table&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Table() {
    if (data_) release_pages(data_, bytes());
  }

  size_t bytes() const {
    size_t needed = size_ ? size_ * sizeof(T) : 1;
    return is_huge() ? (needed + kHugePage - 1) / kHugePage * kHugePage : needed;
  }
  size_t size() const { return size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t i) const { return data_[i]; }

 private:
  bool is_huge() const { return size_ * sizeof(T) >= kHugeFrom; }

  T* data_ = nullptr;
  size_t size_ = 0;
};

// One lock for all pools. A fork waits for it, so that the child never finds it held.
inline std::mutex pool_mutex;
#ifndef _WIN32
inline const int pools_survive_forks = pthread_atfork(
    [] { pool_mutex.lock(); }, [] { pool_mutex.unlock(); }, [] { pool_mutex.unlock(); });
#endif

// Lends each concurrent caller a T of its own, and keeps them warm between calls.
// A loan that an exception cuts short is never given back, so no half-updated T is reused.
template <class T>
class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;

  // The arguments make a new T if none is idle.
  std::unique_ptr<T> borrow(auto&... arguments) {
    std::unique_lock lock(pool_mutex);
    if (idle_.empty()) {
      lock.unlock();
      return std::make_unique<T>(arguments...);
    }
    auto item = std::move(idle_.back());
    idle_.pop_back();
    return item;
  }
  void give_back(std::unique_ptr<T> item) {
    std::lock_guard lock(pool_mutex);
    idle_.push_back(std::move(item));
  }
  std::vector<std::unique_ptr<T>> take_all() {
    std::lock_guard lock(pool_mutex);
    return std::exchange(idle_, {});
  }

 private:
  std::vector<std::unique_ptr<T>> idle_;
};

}  // namespace tokenmill
