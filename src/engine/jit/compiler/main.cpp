// Reads a request from standard input and writes its machine code to standard output. With an
// option, it writes one stage of the compilation as text instead.

#include <exception>
#include <iostream>
#include <iterator>
#include <string>
#include <string_view>

#include "engine/jit/compiler/backend.h"
#include "ir/plan/describe.h"
#include "ir/print.h"
#include "support/error.h"
#include "support/flags.h"

namespace softwarp::engine::jit {
namespace {

using Stage = std::string (*)(const Request&);

std::string usage(std::string_view /*unknown_word*/) {
  return "usage: compiler [--ir | --analysis | --llvm | --assembly] < REQUEST";
}

Stage chosen_stage(std::span<char*> arguments) {
  Stage chosen = [](const Request& r) { return compile(r, Output::Code); };
  const auto flag = [&chosen](const char* spelling, Stage stage) {
    return Flag{{spelling}, no_argument, [&chosen, stage](auto, auto) { chosen = stage; }};
  };
  const std::vector<Flag> flags{
      flag("--ir", [](const Request& r) { return ir::to_string(r.kernel); }),
      flag("--analysis",
           [](const Request& r) {
             return ir::describe(ir::Plan(r.kernel, r.options.assumptions, r.resumable));
           }),
      flag("--llvm", [](const Request& r) { return compile(r, Output::Llvm); }),
      flag("--assembly", [](const Request& r) { return compile(r, Output::Assembly); })};
  require(parse_flags(arguments, flags, softwarp::Operands::EndFlags, usage).empty(), "{}",
          usage({}));
  return chosen;
}

}  // namespace
}  // namespace softwarp::engine::jit

int main(int argc, char** argv) {
  using namespace softwarp::engine::jit;
  try {
    const Stage stage = chosen_stage({argv, argv + argc});
    std::ios::sync_with_stdio(false);
    const std::string request(std::istreambuf_iterator<char>(std::cin), {});
    std::cout << stage(decode(request)) << std::flush;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return std::cout.good() ? 0 : 1;
}
