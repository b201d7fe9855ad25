#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "observe/trace/line.h"
#include "observe/trace/site.h"

namespace softwarp::observe::trace {

/// How to show a value. The letters are those of tools/apigen/signatures.py.
enum class Type : char {
  Void = 'v',
  Signed = 'i',
  Unsigned = 'u',
  Float = 'f',
  Pointer = 'p',
  Handle = 'h',  ///< A pointer to the handle or the address that the call makes.
  Text = 's',
  Opaque = 'o',
};

enum class Location : uint8_t { Register, Stack, Result, IndirectResult };

/// A parameter or a result: `count` fields of `bytes` each.
struct Value {
  std::string_view name;
  ShortString key;  ///< As in JSON, with a comma in front unless it is the call's first.
  Type type = Type::Void;
  unsigned bytes = 0;
  unsigned count = 1;
  std::vector<std::pair<int64_t, std::string_view>> enumerators;
  Location location = Location::Register;
  unsigned index = 0;  ///< Of its first word in that location.

  [[nodiscard]] const char* in(const Frame& frame) const {
    const uint64_t* words = location == Location::Register ? frame.registers.data()
                            : location == Location::Stack  ? frame.stack
                                                           : frame.results.data();
    return reinterpret_cast<const char*>(location == Location::IndirectResult
                                             ? words[index]
                                             : reinterpret_cast<uintptr_t>(words + index));
  }

  /// The bits of a field, extended by its sign if it has one.
  [[nodiscard]] uint64_t field(const Frame& frame, unsigned number = 0) const {
    const char* start = in(frame) + number * bytes;
    const auto load = [&](auto bits) -> uint64_t {
      std::memcpy(&bits, start, sizeof bits);
      return type == Type::Signed ? static_cast<std::make_signed_t<decltype(bits)>>(bits)
                                  : static_cast<int64_t>(bits);
    };
    if (bytes == 8) return load(uint64_t{});
    if (bytes == 4) return load(uint32_t{});
    return bytes == 2 ? load(uint16_t{}) : bytes == 1 ? load(uint8_t{}) : 0;
  }
};

struct Signature {
  std::string_view library;  ///< "runtime", for either CUDA.
  std::string_view name;
  Value result;
  std::vector<Value> parameters;
  unsigned stack_words = 0;
  /// An optional hook that makes the call in the tracer's place, through forward().
  void (*around)(const Site& site, Frame& frame) = nullptr;

  /// Null if there is none of that name, in any case of letters.
  [[nodiscard]] const Value* parameter(std::string_view wanted) const;
};

/// One line for each function and enumeration, which tools/apigen writes.
extern const char* const kSignatures;

[[nodiscard]] bool has_signature(std::string_view key);

/// Reads it on first use. A function that no header declares has no parameters.
Signature& signature_of(Site& site);

inline void forward(const Site& site, Frame& frame) {
  softwarp_forward_call(&frame, site.target, site.signature->stack_words);
}

}  // namespace softwarp::observe::trace
