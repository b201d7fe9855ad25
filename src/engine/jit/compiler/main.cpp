// Reads a request from standard input and writes its machine code to standard output. With an
// option, it writes one stage of the compilation as text instead.

#include <algorithm>
#include <array>
#include <exception>
#include <iostream>
#include <iterator>
#include <string>
#include <string_view>

#include "engine/jit/compiler/backend.h"
#include "ir/analysis/describe.h"
#include "ir/print.h"

namespace softwarp::engine::jit {
namespace {

struct Stage {
  std::string_view option;
  std::string (*run)(const Request&);
};

constexpr auto kStages = std::to_array<Stage>({
    {"", [](const Request& r) { return compile(r, Output::Code); }},
    {"--ir", [](const Request& r) { return ir::to_string(r.kernel); }},
    {"--analysis", [](const Request& r) { return ir::describe_analyses(r.kernel, r.block); }},
    {"--llvm", [](const Request& r) { return compile(r, Output::Llvm); }},
    {"--assembly", [](const Request& r) { return compile(r, Output::Assembly); }},
});

}  // namespace
}  // namespace softwarp::engine::jit

int main(int argc, char** argv) {
  using namespace softwarp::engine::jit;
  const std::string_view option = argc > 1 ? argv[1] : "";
  const auto* stage = std::ranges::find(kStages, option, &Stage::option);
  if (argc > 2 || stage == kStages.end()) {
    std::cerr << "usage: compiler [--ir | --analysis | --llvm | --assembly] < REQUEST\n";
    return 2;
  }
  try {
    std::ios::sync_with_stdio(false);
    const std::string request(std::istreambuf_iterator<char>(std::cin), {});
    std::cout << stage->run(decode(request)) << std::flush;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return std::cout.good() ? 0 : 1;
}
