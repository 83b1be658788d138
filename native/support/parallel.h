// Many tasks of uneven size, shared by a team of threads.
#pragma once

#include <algorithm>

#include "support/team.h"

namespace tokenmill {

// Calls `work(task, thread)` for each task below `tasks`. `thread` is below `threads`, and no two
// calls with the same one overlap. Ctrl-C and exceptions are heeded between tasks.
void in_parallel(size_t threads, size_t tasks, auto work) {
  std::atomic<size_t> next = 0;
  Team(std::min(threads, tasks)).run([&](size_t thread) {
    for (size_t task; (task = next++) < tasks; Team::check()) work(task, thread);
  });
}

// Calls `work(first, last)` for the stretches of `step` indices that make up those below `size`.
void in_parallel_steps(size_t threads, size_t size, size_t step, auto work) {
  in_parallel(threads, (size + step - 1) / step,
              [&](size_t task, size_t) { work(task * step, std::min(size, (task + 1) * step)); });
}

}  // namespace tokenmill
