#pragma once

// What the test programs share. A program is a list of CASEs, and its argument names the one to
// run.

#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <vector>

inline int checks_made = 0;

inline void expect(bool holds, const char* text, const char* file, int line) {
  ++checks_made;
  if (holds) return;
  std::fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
  std::exit(1);
}

inline void expect_success(cudaError_t status, const char* file, int line) {
  if (status != cudaSuccess) expect(false, cudaGetErrorName(status), file, line);
}

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define CUDA(call) expect_success(call, __FILE__, __LINE__)

inline std::map<std::string, void (*)()> cases;

#define CASE(name)                                                             \
  static void case_##name();                                                   \
  static const bool name##_listed = cases.emplace(#name, &case_##name).second; \
  static void case_##name()

inline int run_case(int argc, char** argv) {
  const auto found = argc == 2 ? cases.find(argv[1]) : cases.end();
  if (found == cases.end()) {
    std::fprintf(stderr, "usage: %s CASE\n", argv[0]);
    return 2;
  }
  found->second();
  std::printf("passed %d checks\n", checks_made);
  return 0;
}

template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) : DeviceArray(std::vector<T>(count)) {}
  explicit DeviceArray(const std::vector<T>& values) : count_(values.size()) {
    CUDA(cudaMalloc(&data_, count_ * sizeof(T)));
    CUDA(cudaMemcpy(data_, values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  T* data() const { return data_; }

  /// Also reports a launch that failed.
  std::vector<T> read() const {
    CUDA(cudaGetLastError());
    std::vector<T> values(count_);
    CUDA(cudaMemcpy(values.data(), data_, count_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  size_t count_;
  T* data_ = nullptr;
};

/// Whole numbers in [0, limit), so that float sums of them are exact in any order.
template <class T>
std::vector<T> random_values(size_t count, unsigned limit) {
  static std::mt19937 generator(1);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(generator() % limit);
  return values;
}

/// {function(0), ..., function(count - 1)}
template <class Function>
auto tabulate(int count, Function function) {
  std::vector<decltype(function(0))> values(count);
  for (int i = 0; i < count; ++i) values[i] = function(i);
  return values;
}
