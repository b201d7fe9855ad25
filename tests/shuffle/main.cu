// `shuffled [--cured] CASE...` runs cases, and prints whether each result is right.
#include "cases.cuh"

int main(int count, char** words) {
  const bool cured = std::string(words[1]) == "--cured";
  for (int i = cured ? 2 : 1; i < count; ++i) {
    const bool is_right = cases().at(words[i])(cured);
    check(cudaDeviceSynchronize());
    std::printf("%s %s\n", words[i], is_right ? "right" : "wrong");
  }
  successor<<<1, 1>>>(zeros(1), zeros(1));  // The process ends with work outstanding.
}
