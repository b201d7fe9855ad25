// The core library does without the shared libstdc++, fmt and yaml-cpp. A program may bring a newer
// libstdc++, as conda's PyTorch does, and fails if the system's is loaded first.

// Debian's static yaml-cpp was compiled for programs, and cannot reach libc's variable from a
// library. This one, which is not exported, says that there may always be other threads.
extern "C" {
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
char __libc_single_threaded = 0;
}
