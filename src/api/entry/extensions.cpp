// Softwarp's own C functions, which libsoftwarp.so exports.
#include "api/entry/guard.h"
#include "device/base/dry_run.h"
#include "device/base/listener.h"
#include "observe/queued_work.h"
#include "observe/session.h"
#include "observe/test_journal.h"

extern "C" {

/// For the PyTorch bridge: counts one run of an operator.
void softwarp_count_operator(const char* name);

/// For the PyTorch bridge: it refuses an operator that a card would have run.
void softwarp_refuse_operator(const char* name, const char* message);

/// 1 in a dry run, or else 0.
int softwarp_dry_run();

/// Writes the report as it stands to `path`, or for null to the run's own file. Returns a CUresult.
int softwarp_write_report(const char* path);

/// For the pytest plugin: the folder of observe/test_journal.h, or "" for none.
void softwarp_set_test_journal(const char* folder);

/// For the pytest plugin: waits at most this long for all queued work. 1 if it has finished.
int softwarp_wait_for_work(double seconds);

void softwarp_set_test_journal(const char* folder) {
  softwarp::observe::test_journal::set_folder(folder);
}

int softwarp_wait_for_work(double seconds) {
  return softwarp::observe::wait_for_queued_work(std::chrono::duration<double>(seconds)) ? 1 : 0;
}

int softwarp_dry_run() { return softwarp::device::dry_run() ? 1 : 0; }

int softwarp_write_report(const char* path) {
  try {
    softwarp::observe::write_report_now(path);
    return 0;
  } catch (...) {
    return softwarp::api::entry::fail(softwarp::api::entry::Family::Driver,
                                      "softwarp_write_report");
  }
}

void softwarp_refuse_operator(const char* name, const char* message) {
  using namespace softwarp::device;
  notify(&Listener::refused, Refusal{name, {}, message});
}

void softwarp_count_operator(const char* name) {
  using softwarp::device::Listener;
  if (name != nullptr) softwarp::device::notify(&Listener::bridged, name);
}
}
