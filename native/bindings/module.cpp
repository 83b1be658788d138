// The module itself, its errors, and how Ctrl-C reaches the core.
#include <atomic>
#include <chrono>

#include "bindings/border.h"

namespace tokenmill {
namespace {

// Only the main thread hears signals. It passes them on to its workers through this.
struct StopFlag {
  std::shared_ptr<std::atomic<bool>> stopped = std::make_shared<std::atomic<bool>>(false);
};
thread_local std::shared_ptr<std::atomic<bool>> watched_flag;

}  // namespace

void check_interrupt() {
  using Clock = std::chrono::steady_clock;
  if (watched_flag) {
    if (*watched_flag) throw std::runtime_error("the job was stopped");
    return;
  }
  thread_local Clock::time_point next_check;
  if (Clock::now() < next_check) return;
  nb::gil_scoped_acquire acquire;
  next_check = Clock::now() + std::chrono::milliseconds(50);
  if (PyErr_CheckSignals()) throw nb::python_error();
}

}  // namespace tokenmill

NB_MODULE(_native, m) {
  using namespace tokenmill;
  nb::set_leak_warnings(false);  // a command exits without tidying up its objects
  // The core throws std::domain_error for bad input, and anything else for a bug.
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::domain_error& error) {
      nb::object type = nb::module_::import_("tokenmill.errors").attr("InputError");
      PyErr_SetString(type.ptr(), error.what());
    }
  });
  nb::class_<StopFlag>(m, "StopFlag")
      .def(nb::init<>())
      .def("watch", [](const StopFlag& self) { watched_flag = self.stopped; })
      .def("set", [](const StopFlag& self) { *self.stopped = true; });
  m.def("check_interrupt", &check_interrupt);
  m.def("call_catching", [](nb::callable function, nb::args args) { return function(*args); });
  bind_reading(m);
  bind_filtering(m);
  bind_splitting(m);
  bind_training(m);
  bind_encoding(m);
  bind_syllables(m);
}
