#pragma once

// For a function whose loops are worth compiling once for each vector width. The choice among the
// copies is made while the library loads, which is too early for ThreadSanitizer.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SOFTWARP_VECTORIZED \
  [[gnu::flatten, gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define SOFTWARP_VECTORIZED
#endif
