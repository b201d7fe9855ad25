#!/usr/bin/env bash
# with_sanitizers.sh BUILD COMMAND...
# Runs tests against a build with ASan and UBSan, and fails if any process reported an error.
set -euo pipefail
SOFTWARP_BUILD=$(realpath "$1")
logs=$SOFTWARP_BUILD/sanitizer-logs
rm -rf "$logs"
mkdir "$logs"

# Python and the CUDA programs are not instrumented, so ASan's runtime is preloaded. It looks for
# __cxa_throw when it starts. Leaks are not checked: Python and nvcc's tools leave their own.
LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)"
ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:log_path=$logs/asan:${ASAN_OPTIONS-}
UBSAN_OPTIONS=print_stacktrace=1:log_path=$logs/ubsan
status=0
(export SOFTWARP_BUILD LD_PRELOAD ASAN_OPTIONS UBSAN_OPTIONS && "${@:2}") || status=$?

# A test that expects its program to fail would not notice a report.
find "$logs" -type f -exec cat {} + | grep . && exit 1
exit $status
