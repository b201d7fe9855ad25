#include <exception>
#include <iostream>
#include <iterator>
#include <string>
#include <string_view>

#include "engine/jit/compiler/backend.h"

// Reads a request from standard input and writes its machine code to standard output. With --llvm
// or --assembly it writes text instead.
int main(int argc, char** argv) {
  using namespace softwarp::engine::jit;
  const std::string_view flag = argc > 1 ? argv[1] : "";
  if (argc > 2 || (!flag.empty() && flag != "--llvm" && flag != "--assembly")) {
    std::cerr << "usage: compiler [--llvm | --assembly] < REQUEST\n";
    return 2;
  }
  const Output text = flag == "--llvm" ? Output::Llvm : Output::Assembly;
  try {
    std::ios::sync_with_stdio(false);
    const std::string request(std::istreambuf_iterator<char>(std::cin), {});
    std::cout << compile(decode(request), flag.empty() ? Output::Code : text) << std::flush;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return std::cout.good() ? 0 : 1;
}
