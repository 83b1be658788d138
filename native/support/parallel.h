// Short tasks on several threads, within one call into the core.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <system_error>
#include <vector>

#include "support/common.h"

namespace tokenmill {

// Calls `work(task, thread)` for each task below `tasks`, on at most `threads` threads, of which
// the caller is number 0. Only the caller hears Ctrl-C, between its tasks. After an exception no
// new task begins, and it is thrown once all threads have ended.
void in_parallel(size_t threads, size_t tasks, auto work) {
  std::atomic<size_t> next = 0;
  auto take_tasks = [&](size_t thread) {
    try {
      for (size_t task; (task = next++) < tasks;) {
        work(task, thread);
        if (!thread) check_interrupt();
      }
    } catch (...) {
      next = tasks;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;  // each waits for its thread when it is destroyed
  try {
    while (helpers.size() + 1 < std::min(threads, tasks))
      helpers.push_back(std::async(std::launch::async, take_tasks, helpers.size() + 1));
  } catch (const std::system_error&) {
    // The system allows no more threads, so those that run do it all.
  }
  take_tasks(0);
  for (auto& helper : helpers) helper.get();
}

// Calls `work(first, last)` for the stretches of `step` indices that make up those below `size`.
void in_parallel_steps(size_t threads, size_t size, size_t step, auto work) {
  in_parallel(threads, (size + step - 1) / step,
              [&](size_t task, size_t) { work(task * step, std::min(size, (task + 1) * step)); });
}

}  // namespace tokenmill
