#include "core/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

namespace infer {
namespace {

constexpr const char* kCgroupRoot = "/sys/fs/cgroup";

// The leading numbers of a control file. An unlimited resource ("max") or a missing file has none.
std::vector<int64_t> read_numbers(const std::string& path) {
  std::ifstream file(path);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; file >> number;) numbers.push_back(number);
  return numbers;
}

// This process's cgroup (version 2) and its ancestors: the limits of each apply.
std::vector<std::string> cgroup_folders() {
  std::vector<std::string> folders = {kCgroupRoot};
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string path = line.substr(3); path.size() > 1; path.erase(path.rfind('/'))) {
      folders.push_back(kCgroupRoot + path);
    }
  }
  return folders;
}

int count_cores() {
  cpu_set_t allowed;
  int64_t cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  const auto apply_quota = [&](const std::vector<int64_t>& quota, const std::vector<int64_t>& period) {
    if (quota.empty() || period.empty() || quota.front() <= 0 || period.back() <= 0) return;
    cores = std::min(cores, quota.front() / period.back());
  };
  for (const std::string& folder : cgroup_folders()) {
    const std::vector<int64_t> quota_and_period = read_numbers(folder + "/cpu.max");
    apply_quota(quota_and_period, quota_and_period);
  }
  const std::string version1 = std::string(kCgroupRoot) + "/cpu/cpu.cfs_";
  apply_quota(read_numbers(version1 + "quota_us"), read_numbers(version1 + "period_us"));
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

uint64_t count_memory() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto apply_limit = [&](const std::string& path) {
    for (const int64_t limit : read_numbers(path)) bytes = std::min(bytes, limit);
  };
  for (const std::string& folder : cgroup_folders()) apply_limit(folder + "/memory.max");
  apply_limit(std::string(kCgroupRoot) + "/memory/memory.limit_in_bytes");
  return bytes;
}

}  // namespace

int usable_cores() {
  static const int cores = count_cores();
  return cores;
}

uint64_t usable_memory() {
  static const uint64_t bytes = count_memory();
  return bytes;
}

}  // namespace infer
