#include "support/cpu_quota.h"

#include <algorithm>
#include <fstream>

namespace softwarp {
namespace {

/// The limit of one cgroup. Where there is none, cgroup v2 says "max" and v1 says -1.
std::optional<uint32_t> quota_in(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream unified(folder + "/cpu.max"); unified) {
    unified >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<int64_t>((quota - 1) / period + 1, UINT32_MAX);
}

}  // namespace

std::optional<uint32_t> cpu_quota(const std::string& root) {
  std::optional<uint32_t> lowest;
  // A cgroup is also limited by its ancestors. In a container, the process's own cgroup may be
  // mounted at the top, so that the path in /proc/self/cgroup does not exist.
  const auto visit_ancestors = [&](const std::string& mount, std::string group) {
    while (true) {
      const auto quota = quota_in(mount + group);
      if (quota && (!lowest || *quota < *lowest)) lowest = quota;
      const size_t slash = group.rfind('/');
      if (slash == std::string::npos) return;
      group.resize(slash);
    }
  };
  const std::string top = root + "/sys/fs/cgroup/";
  // cgroups(7): each line is ID:CONTROLLERS:PATH, and v2's names no controllers.
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (controllers.empty()) {
      visit_ancestors(top, group);
    } else if (("," + controllers + ",").find(",cpu,") != std::string::npos) {
      visit_ancestors(top + "cpu", group);
      visit_ancestors(top + controllers, group);
    }
  }
  return lowest;
}

}  // namespace softwarp
