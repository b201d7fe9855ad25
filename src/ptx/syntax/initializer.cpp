#include "ptx/syntax/initializer.h"

#include <fmt/core.h>

#include <bit>
#include <vector>

#include "ptx/syntax/constant.h"

namespace softwarp::ptx {
namespace {

class Reader {
 public:
  Reader(const Variable& variable, Position start, const ResolveAddress& resolve,
         const StoreScalar& store)
      : variable_(variable),
        lexer_(start),
        resolve_(resolve),
        store_(store),
        shape_(variable.dimensions) {
    if (variable.components > 1) shape_.push_back(variable.components);
  }

  /// Reads the value of the `index`th item at nesting `level`, and returns how many items it lists.
  /// A first dimension of 0 is unbounded, for counting.
  uint64_t read(size_t level, uint64_t index, bool counting) {
    if (level == shape_.size()) {
      store_(index, scalar());
      return 1;
    }
    uint64_t count = 0;
    lexer_.expect("{");
    while (!lexer_.accept("}")) {
      if (count != 0) lexer_.expect(",");
      if (count == shape_[level] && !counting) {
        malformed(lexer_.peek().position, fmt::format("too many values for '{}'", variable_.name));
      }
      read(level + 1, index * shape_[level] + count++, false);
    }
    return count;
  }

 private:
  uint64_t scalar() {
    if (!starts_constant(lexer_.peek())) return address();
    const Constant constant = parse_constant(lexer_);
    if (!lexer_.accept("(")) return constant.as(variable_.type);
    // 0xFF00(x) picks a byte of x, for pointers in packed structures.
    const uint64_t whole = starts_constant(lexer_.peek()) ? parse_integer(lexer_) : address();
    lexer_.expect(")");
    return (whole & constant.bits) >> (std::countr_zero(constant.bits) % 64);
  }

  /// Global and constant addresses are generic ones already.
  uint64_t address() {
    Token name = lexer_.expect(TokenKind::Word, "a value");
    if (name.text == "generic" && lexer_.accept("(")) {
      name = lexer_.expect(TokenKind::Word, "a name");
      lexer_.expect(")");
    }
    return resolve_(name) + (lexer_.at("+") || lexer_.at("-") ? parse_integer(lexer_) : 0);
  }

  const Variable& variable_;
  Lexer lexer_;
  const ResolveAddress& resolve_;
  const StoreScalar& store_;
  std::vector<uint64_t> shape_;
};

}  // namespace

void read_initializer(const Variable& variable, const ResolveAddress& resolve,
                      const StoreScalar& store) {
  if (!variable.initializer || variable.type.kind == Type::Kind::Opaque) return;
  Reader(variable, *variable.initializer, resolve, store).read(0, 0, false);
}

uint64_t count_initializer_rows(const Variable& variable) {
  if (!variable.initializer) return 0;
  const ResolveAddress anywhere = [](const Token&) { return 0; };
  const StoreScalar discard = [](uint64_t, uint64_t) {};
  return Reader(variable, *variable.initializer, anywhere, discard).read(0, 0, true);
}

}  // namespace softwarp::ptx
