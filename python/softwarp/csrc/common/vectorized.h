#pragma once

// A SIMD loop with run-time dispatch. The extension is compiled at -O1 for the baseline instruction
// set, so only these loops are vectorised, once for each instruction set.

namespace softwarp::bridge {
namespace loops {

template <class Body>
[[gnu::flatten]] void portable(int count, Body body) {
#pragma omp simd
  for (int i = 0; i < count; ++i) body(i);
}

#ifdef __x86_64__
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void avx2(int count, Body body) {
#pragma omp simd
  for (int i = 0; i < count; ++i) body(i);
}

template <class Body>
[[gnu::flatten, gnu::target("avx512bw,avx512dq,avx512vl,fma")]] void avx512(int count, Body body) {
#pragma omp simd
  for (int i = 0; i < count; ++i) body(i);
}
#endif

}  // namespace loops

/// Calls `body` with each index below `count`. The calls must not depend on each other.
template <class Body>
void vectorized(int count, Body body) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw")) return loops::avx512(count, body);
  if (__builtin_cpu_supports("avx2")) return loops::avx2(count, body);
#endif
  loops::portable(count, body);
}

}  // namespace softwarp::bridge
