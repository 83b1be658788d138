// Memory for large tables, and a pool of per-thread working state.
#pragma once

#include <pthread.h>
#include <sys/mman.h>

#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

namespace tokenmill {

// A zeroed array straight from the system, in huge pages where there are any: tables that are
// probed at random would otherwise spend most of their time on address translation.
template <class T>
class Table {
 public:
  Table() = default;
  explicit Table(size_t size) : size_(size) {
    void* pages = mmap(nullptr, bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    madvise(pages, bytes(), MADV_HUGEPAGE);
#endif
    data_ = static_cast<T*>(pages);
  }
  Table(Table&& other) noexcept { *this = std::move(other); }
  Table& operator=(Table&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Table() {
    if (data_) munmap(data_, bytes());
  }

  size_t size() const { return size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t i) const { return data_[i]; }

 private:
  size_t bytes() const { return size_ ? size_ * sizeof(T) : 1; }

  T* data_ = nullptr;
  size_t size_ = 0;
};

// One lock for all pools. A fork waits for it, so that the child never finds it held.
inline std::mutex pool_mutex;
inline const int pools_survive_forks = pthread_atfork(
    [] { pool_mutex.lock(); }, [] { pool_mutex.unlock(); }, [] { pool_mutex.unlock(); });

// Lends each concurrent caller a T of its own, and keeps them warm between calls.
// A loan that an exception cuts short is never given back, so no half-updated T is reused.
template <class T>
class Pool {
 public:
  std::unique_ptr<T> borrow() {
    std::unique_lock lock(pool_mutex);
    if (idle_.empty()) {
      lock.unlock();
      return std::make_unique<T>();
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
