// Threads that share many short steps of one call into the core.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "support/common.h"

namespace tokenmill {

// The calling thread and its helpers. A step may last only microseconds, so they spin for a
// moment before they sleep. The caller takes any share that its helper has not begun, so on a busy
// machine it does not wait for a helper to get a core.
class Team {
 public:
  explicit Team(size_t size) : shares_(size ? size : 1) {
    helpers_.reserve(shares_.size());
    try {
      for (size_t i = 1; i < shares_.size(); ++i) helpers_.emplace_back([this, i] { help(i); });
    } catch (const std::system_error&) {
      // The system has no more threads, so the caller does their shares.
    }
  }
  ~Team() {
    stopping_ = true;
    announce();
    for (std::thread& helper : helpers_) helper.join();
  }

  size_t size() const { return shares_.size(); }

  // Calls `work(i)` for each i below `size()`, and waits. After an exception the team is spent.
  template <class Work>
  void run(const Work& work, bool is_worth_sharing = true) {
    if (!is_worth_sharing || helpers_.empty()) {
      for (size_t i = 0; i < size(); ++i) work(i);
      return;
    }
    work_ = &work;
    call_ = [](const void* erased, size_t i) { (*static_cast<const Work*>(erased))(i); };
    uint64_t step = announce();
    for (size_t i = 0; i < size(); ++i) try_share(i, step);
    auto is_done = [&] {
      return std::ranges::all_of(shares_, [&](Share& share) { return share.done == step; });
    };
    while (!finished_.wait(is_done)) guarded(check_interrupt);
    if (error_) std::rethrow_exception(error_);
  }

  // For the loops of `work`, in place of `check_interrupt_at`. Only the caller can hear Ctrl-C.
  static void check_at(size_t step) {
    if ((step & 0xFFFF) == 0xFFFF) [[unlikely]]
      check();
  }
  static void check() {
    if (!helped_) return check_interrupt();
    if (helped_->stopping_) throw Stopped{};
  }

 private:
  struct Stopped {};
  struct alignas(64) Share {
    std::atomic<uint64_t> begun = 0, done = 0;  // the last step for which it was
  };

  // Where threads wait for something that another one makes true.
  class alignas(64) Signal {
   public:
    // Returns false if it does not hold after a fraction of a second.
    bool wait(auto holds) {
      for (int i = 0; i < kSpins; ++i, relax()) {
        if (holds()) return true;
      }
      std::unique_lock lock(mutex_);
      ++sleepers_;
      bool held = wake_.wait_for(lock, std::chrono::milliseconds(50), holds);
      --sleepers_;
      return held;
    }
    void notify() {
      if (!sleepers_) return;
      std::lock_guard lock(mutex_);
      wake_.notify_all();
    }

   private:
    static constexpr int kSpins = 4096;  // about a tenth of a millisecond

    static void relax() {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
    }

    std::atomic<int> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable wake_;
  };

  uint64_t announce() {
    uint64_t step = ++step_;
    announced_.notify();
    return step;
  }

  // Keeps the first exception, and stops the others' work.
  void guarded(auto action) {
    try {
      if (!stopping_) action();
    } catch (...) {
      if (!stopping_.exchange(true)) error_ = std::current_exception();
    }
  }

  void try_share(size_t i, uint64_t step) {
    uint64_t previous = step - 1;
    if (!shares_[i].begun.compare_exchange_strong(previous, step)) return;
    guarded([&] { call_(work_, i); });
    shares_[i].done = step;
    finished_.notify();
  }

  void help(size_t i) {
    helped_ = this;
    for (uint64_t seen = 0;;) {
      if (!announced_.wait([&] { return step_ != seen; })) continue;
      seen = step_;
      if (stopping_) return;
      try_share(i, seen);
    }
  }

  static inline thread_local const Team* helped_ = nullptr;
  std::vector<Share> shares_;
  std::vector<std::thread> helpers_;
  alignas(64) std::atomic<uint64_t> step_ = 0;
  const void* work_ = nullptr;
  void (*call_)(const void*, size_t) = nullptr;
  std::atomic<bool> stopping_ = false;
  Signal announced_, finished_;
  std::exception_ptr error_;
};

}  // namespace tokenmill
