#include "ptx/lower/function_lowering.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ptx/legality/legality.h"
#include "ptx/lower/instruction.h"
#include "ptx/lower/special_registers.h"
#include "support/align.h"

namespace softwarp::ptx {

using ir::Op;
using ir::Term;

ir::Function lower_function(KernelLowering& kernel, const Signature& signature) {
  ir::Function function;
  const std::vector<Statement> body = parse_body(signature.body.value_or(signature.position));
  check_body(kernel.units.unit(signature.position), body);
  FunctionLowering(kernel, signature, function).run(body);
  return function;
}

size_t word_count(const Variable& variable) {
  if (variable.space != StateSpace::Reg) return divide_up(variable.bytes(), 4);
  return size_t{variable.components} * divide_up(variable.type.bytes(), 4);
}

FunctionLowering::FunctionLowering(KernelLowering& owner, const Signature& head,
                                   ir::Function& function)
    : kernel(owner),
      signature(head),
      builder(function, owner.kernel.registers),
      scopes(owner.kernel.registers),
      function_(function),
      epilogue_(builder.add_block()),
      carry_flag_(builder.add_register(ir::Type::B32)),
      // A kernel's frame is at the bottom of the stack, so its addresses are constants.
      frame_(head.is_kernel ? builder.word(0) : builder.add_register(ir::Type::B32)),
      callers_stack_(builder.add_register(ir::Type::B32)) {}

void FunctionLowering::run(const std::vector<Statement>& body) {
  kernel.source_locations.begin_function();
  scopes.open();
  if (signature.is_kernel) {
    const std::vector<ParameterInfo> layout = lay_out_parameters(signature);
    for (size_t i = 0; i < layout.size(); ++i) {
      scopes.declare(Symbol{&signature.parameters[i], {}, ir::Space::Param, layout[i].offset});
    }
  } else {
    for (const Variable& result : signature.results) declare(result);
    for (const Variable& parameter : signature.parameters) declare(parameter);
  }

  const ir::BlockId first = builder.add_block();
  builder.move_to(first);
  lower_scope(body);
  builder.jump(epilogue_);
  emit_epilogue();
  emit_prologue(first);
  half_fma.resolve(function_, kernel.kernel.registers.size());
}

void FunctionLowering::terminate(ir::Instruction terminator, std::vector<ir::BlockId> successors,
                                 std::vector<uint64_t> cases) {
  builder.terminate(std::move(terminator), std::move(successors), std::move(cases));
  builder.move_to(builder.add_block());
}

const Label& FunctionLowering::label(const Operand& name) const {
  const Label* found = scopes.find_label(name.name);
  if (found == nullptr) malformed(name.position, fmt::format("no label is named '{}'", name.name));
  return *found;
}

void FunctionLowering::declare(const Variable& variable) {
  const bool in_frame = variable.space == StateSpace::Local || variable.space == StateSpace::Param;
  if (variable.name_count && variable.space != StateSpace::Reg) {
    unsupported(variable.position, fmt::format("declaring '{}<{}>' outside .reg", variable.name,
                                               *variable.name_count));
  }
  Symbol symbol{&variable};
  if (in_frame) {
    const uint32_t alignment = std::max(variable.alignment, 4U);
    const bool instrumented = kernel.kernel.instrumented && variable.space == StateSpace::Local;
    const uint32_t red_zone = instrumented ? ir::kRedZoneBytes : 0;
    symbol.offset = align_up(frame_used_ + red_zone, alignment);
    if (symbol.offset + variable.bytes() > kMaxLocalBytes) {
      malformed(variable.position,
                fmt::format("local variables take over {} bytes", kMaxLocalBytes));
    }
    frame_used_ = symbol.offset + static_cast<uint32_t>(align_up(variable.bytes(), 4)) + red_zone;
    if (instrumented)
      checked_locals_.emplace_back(symbol.offset, static_cast<uint32_t>(variable.bytes()));
    frame_bytes_ = std::max(frame_bytes_, align_up(frame_used_, 16));
    frame_alignment_ = std::max(frame_alignment_, alignment);
  }
  scopes.declare(std::move(symbol));
}

void FunctionLowering::lower_scope(const std::vector<Statement>& body) {
  using Kind = Statement::Kind;
  const uint32_t outer_frame = frame_used_;
  scopes.open();
  for (const Statement& statement : body) {
    if (statement.kind == Kind::Label) {
      scopes.declare(Label{&statement, builder.add_block()});
    } else if (statement.kind == Kind::Targets || statement.kind == Kind::Prototype) {
      scopes.declare(Label{&statement});
    }
  }
  for (const Statement& statement : body) {
    builder.set_line(
        statement.position.line,
        kernel.source_locations.of(statement.position, signature.name, kernel.kernel.name));
    if (statement.kind == Kind::Instruction) {
      lower_guarded(statement);
    } else if (statement.kind == Kind::Location) {
      kernel.source_locations.move_to(statement);
    } else if (statement.kind == Kind::Label) {
      const ir::BlockId block = scopes.find_label(statement.name)->block;
      half_fma.forget_all();
      builder.jump(block);
      builder.move_to(block);
    } else if (statement.kind == Kind::Variables) {
      for (const Variable& variable : statement.variables) declare(variable);
    } else if (statement.kind == Kind::Scope) {
      lower_scope(statement.body);
    }
  }
  scopes.close();
  // With red zones, a variable's space is not reused during the call.
  if (checked_locals_.empty()) frame_used_ = outer_frame;
}

/// The IR has no guards: a guarded instruction gets a block of its own.
void FunctionLowering::lower_guarded(const Statement& statement) {
  Instruction instruction(*this, statement);
  if (!statement.guard) return kernel.lower_instruction(instruction);

  Operand predicate = *statement.guard;
  const bool negated = std::exchange(predicate.negated, false);
  const Statement guard{.position = statement.position};
  const ir::Value condition = Instruction(*this, guard).read(predicate, kPred).value;
  const ir::BlockId then = builder.add_block();
  const ir::BlockId after = builder.add_block();
  builder.terminate({.op = Op::Branch, .operands = {condition}},
                    {negated ? after : then, negated ? then : after});
  builder.move_to(then);
  kernel.lower_instruction(instruction);
  builder.jump(after);
  builder.move_to(after);
}

void FunctionLowering::emit_prologue(ir::BlockId body) {
  builder.move_to(0);
  builder.set_line(signature.position.line);
  const Term stack = builder.term(kernel.stack_pointer);
  function_.frame_bytes = frame_bytes_ + frame_alignment_ - 16;
  if (!signature.is_kernel) {
    builder.assign(callers_stack_, stack);
    builder.assign(frame_, (stack + (frame_alignment_ - 1)) & -frame_alignment_);
    for (const Variable& parameter : signature.parameters) {
      std::vector<ir::Value> words(word_count(parameter));
      for (ir::Value& word : words) word = builder.add_register(ir::Type::B32).value;
      from_words(*scopes.find(parameter.name), words);
      function_.parameters.insert(function_.parameters.end(), words.begin(), words.end());
    }
  }
  builder.assign(stack, frame_ + frame_bytes_);
  for (const auto& [offset, bytes] : checked_locals_) {
    builder.emit({.op = Op::MarkLocal, .operands = {(frame_ + offset).value}, .immediate = bytes});
  }
  builder.jump(body);
}

void FunctionLowering::emit_epilogue() {
  builder.move_to(epilogue_);
  if (signature.is_kernel) return builder.terminate({.op = Op::Exit});
  std::vector<ir::Value> words;
  for (const Variable& result : signature.results) {
    std::ranges::copy(to_words(*scopes.find(result.name)), std::back_inserter(words));
  }
  for (const auto& [offset, bytes] : checked_locals_) {
    builder.emit({.op = Op::MarkLocal, .operands = {(frame_ + offset).value}});
  }
  builder.assign(builder.term(kernel.stack_pointer), callers_stack_);
  builder.terminate({.op = Op::Return, .operands = std::move(words)});
}

std::optional<Address> FunctionLowering::locate(const Operand& name) {
  std::optional<Address> address;
  const Variable* variable = nullptr;
  const auto in_global = [&](Definition definition) {
    return Address{ir::Space::Global,
                   builder.constant(ir::Type::B64, kernel.address_of(definition, name.position))};
  };
  if (const Symbol* symbol = scopes.find(name.name)) {
    variable = symbol->variable;
    if (variable->space == StateSpace::Reg) return std::nullopt;
    if (variable->is_static()) {
      address = in_global(kernel.units.static_variable(*variable));
    } else {
      address = {symbol->space, symbol->space == ir::Space::Local ? frame_ : builder.word(0),
                 symbol->offset};
    }
  } else if (const auto found = kernel.units.find(name.name, name.position)) {
    variable = found->variable;
    if (variable == nullptr || variable->space != StateSpace::Shared) address = in_global(*found);
  }
  if (variable != nullptr && variable->space == StateSpace::Shared) {
    address = locate_shared(*variable);
  }
  if (!address) return std::nullopt;
  const uint64_t stride =
      name.indexed && variable != nullptr ? variable->type.bytes() * variable->components : 1;
  address->offset = static_cast<int64_t>(address->offset + name.offset * stride);
  return address;
}

Term FunctionLowering::address_value(const Address& address) {
  if (address.space != ir::Space::Shared || kernel.cluster.volume() == 1) return address.sum();
  return address.sum() + (rank_in_cluster(builder, kernel.cluster) << ir::kRankShift);
}

Address FunctionLowering::locate_shared(const Variable& variable) {
  return {ir::Space::Shared, variable.linkage == Linkage::Extern
                                 ? builder.special(ir::SpecialRegister::DynamicSharedBase)
                                 : builder.word(kernel.place_in_shared(variable))};
}

std::vector<ir::Value> FunctionLowering::to_words(const Symbol& symbol) {
  std::vector<ir::Value> words;
  for (const ir::Value value : symbol.registers) {
    const Term term = builder.term(value);
    words.push_back(
        (value.type == ir::Type::Pred ? select(term, 1, 0) : resize(term, ir::Type::B32)).value);
    if (value.type == ir::Type::B64) words.push_back(apply(Op::HighWord, term).value);
  }
  const Term base = symbol.space == ir::Space::Local ? frame_ : builder.word(0);
  for (int64_t at = symbol.offset; words.size() < word_count(*symbol.variable); at += 4) {
    words.push_back(builder.load(symbol.space, base, at, ir::Type::B32).value);
  }
  return words;
}

void FunctionLowering::from_words(const Symbol& symbol, std::span<const ir::Value> words) {
  auto next = words.begin();
  for (const ir::Value value : symbol.registers) {
    half_fma.forget(value);
    Term word = builder.term(*next++);
    if (value.type == ir::Type::B64) word = apply(Op::JoinWords, word, builder.term(*next++));
    builder.assign(builder.term(value), value.type == ir::Type::Pred ? not_equal(word, 0) : word);
  }
  for (int64_t at = symbol.offset; next != words.end(); at += 4) {
    builder.store(ir::Space::Local, frame_, at, builder.term(*next++));
  }
}

}  // namespace softwarp::ptx
