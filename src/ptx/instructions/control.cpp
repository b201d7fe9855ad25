#include <fmt/core.h>

#include <utility>

#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/lower/instruction.h"

// PTX ISA, "Control Flow Instructions" other than call, and "Miscellaneous Instructions".

namespace softwarp::ptx {
namespace {

const Label& label_of_kind(Instruction& in, const Operand& name, Statement::Kind kind) {
  const Label& label = in.function.label(name);
  if (label.statement->kind != kind) {
    in.reject(name.position, fmt::format("'{}' is the wrong kind of label", name.name));
  }
  return label;
}

void branch(Instruction& in) {
  in.take("uni");
  const Label& target = label_of_kind(in, in.operand(0), Statement::Kind::Label);
  in.function.terminate({.op = Op::Jump}, {target.block});
}

void indexed_branch(Instruction& in) {
  in.take_one("idx");
  in.take("uni");
  const Term index = resize(in.read(0, kU32), ir::Type::B64);
  const Label& table = label_of_kind(in, in.operand(1), Statement::Kind::Targets);
  std::vector<ir::BlockId> targets;
  std::vector<uint64_t> cases;
  for (const Operand& name : table.statement->operands) {
    cases.push_back(targets.size());
    targets.push_back(label_of_kind(in, name, Statement::Kind::Label).block);
  }
  in.function.terminate({.op = Op::Dispatch, .operands = {index.value}}, std::move(targets),
                        std::move(cases));
}

void leave_function(Instruction& in) {
  in.take("uni");
  in.function.terminate({.op = Op::Jump}, {in.function.epilogue()});
}

void exit_thread(Instruction& in) { in.function.terminate({.op = Op::Exit}); }

void trap(Instruction& in) {
  const int64_t reason =
      in.function.kernel.add_trap_reason(fmt::format("executed '{}'", in.mnemonic()));
  in.function.terminate({.op = Op::Trap, .immediate = reason});
}

void sleep(Instruction& in) {
  const Type type = in.take_type("u32");
  in.builder.emit({.op = Op::Sleep, .operands = {in.read(0, type).value}});
}

/// Only a profiler can count these events, and none is ever attached.
void monitor_event(Instruction& in) {
  in.take("mask");
  in.read_constant(0);
}

}  // namespace

Rules control_rules() {
  return {{"bra", branch},           {"brx", indexed_branch}, {"ret", leave_function},
          {"exit", exit_thread},     {"trap brkpt", trap},    {"nanosleep", sleep},
          {"pmevent", monitor_event}};
}

}  // namespace softwarp::ptx
