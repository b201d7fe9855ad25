#include "device/memory/work_scope.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "device/base/process_state.h"
#include "device/memory/process_memory.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

using namespace std::chrono_literals;

struct Gate {
  std::mutex pause_mutex;
  std::atomic<int> running{0};
  std::atomic<bool> closed{false};

  void open() {
    closed = false;
    closed.notify_all();
  }
};

machine::Account& account(int device) { return process_memory().space().account(device); }

}  // namespace

void begin_work(int device, machine::Activity activity) {
  account(device).begin(activity);
  auto& gate = global<Gate>();
  for (++gate.running; gate.closed; ++gate.running) {
    --gate.running;
    gate.closed.wait(true);
  }
}

void end_work(int device, machine::Activity activity) {
  account(device).end(activity);
  --global<Gate>().running;
}

WorkPause::WorkPause() : exclusive_(global<Gate>().pause_mutex) {
  auto& gate = global<Gate>();
  constexpr auto kFirstTimeout = 20ms;
  for (auto timeout = kFirstTimeout;; timeout *= 2) {
    gate.closed = true;
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    while (gate.running != 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(100us);
    }
    if (gate.running == 0) return;
    // Running work may be waiting for work that is blocked here, so let that through and retry.
    gate.open();
    std::this_thread::sleep_for(timeout / 4);
    if (timeout == kFirstTimeout * 512) {
      print_message("sharing memory waits until no kernel is running; share it before the launch");
    }
  }
}

WorkPause::~WorkPause() { global<Gate>().open(); }

}  // namespace softwarp::device
