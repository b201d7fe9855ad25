# libFuzzer's programs. `make suite S=fuzz-readers` builds them with clang; other builds only lint them.
foreach(reader ptx fatbin elf)
  add_executable(${reader}_fuzzer EXCLUDE_FROM_ALL ${reader}_fuzzer.cpp)
  target_link_libraries(${reader}_fuzzer PRIVATE softwarp_ptx_image)
  target_link_options(${reader}_fuzzer PRIVATE -fsanitize=fuzzer)
endforeach()
target_link_libraries(ptx_fuzzer PRIVATE softwarp_ptx)
