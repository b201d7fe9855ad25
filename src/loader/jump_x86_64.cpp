#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "loader/jump.h"

// r11 is the one register that carries no argument and need not be preserved; it holds the slot.
// The frame keeps the six integer and eight floating-point argument registers, and aligns the
// stack.
extern "C" void softwarp_binding_trampoline();
asm(R"(
  .pushsection .text
  .globl softwarp_binding_trampoline
  .hidden softwarp_binding_trampoline
  .type softwarp_binding_trampoline, @function
softwarp_binding_trampoline:
  .cfi_startproc
  .irp r, rdi, rsi, rdx, rcx, r8, r9
  push %\r
  .cfi_adjust_cfa_offset 8
  .endr
  sub $136, %rsp
  .cfi_adjust_cfa_offset 136
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movups %xmm\n, 16*\n(%rsp)
  .endr
  mov %r11, %rdi
  call *8(%r11)
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movups 16*\n(%rsp), %xmm\n
  .endr
  add $136, %rsp
  .cfi_adjust_cfa_offset -136
  .irp r, r9, r8, rcx, rdx, rsi, rdi
  pop %\r
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%rax
  .cfi_endproc
  .size softwarp_binding_trampoline, . - softwarp_binding_trampoline
  .popsection
)");

namespace softwarp::loader {
namespace {

constexpr std::array<uint8_t, 2> kLoadR11{0x49, 0xbb};               // movabs $slot, %r11
constexpr std::array<uint8_t, 3> kJumpThroughR11{0x41, 0xff, 0x23};  // jmp *(%r11)
constexpr size_t kLoadBytes = kLoadR11.size() + sizeof(uintptr_t);
constexpr size_t kJumpBytes = kLoadBytes + kJumpThroughR11.size();
static_assert(offsetof(JumpSlot, bind) == 8);

constexpr std::byte kBreakpoint{0xcc};  // int3
constexpr std::byte kShortJump{0xeb};   // jmp rel8
constexpr std::byte kNearJump{0xe9};    // jmp rel32
constexpr size_t kShortJumpBytes = 2;
constexpr size_t kNearJumpBytes = 5;
constexpr size_t kReachOfShortJump = kShortJumpBytes + INT8_MAX;

/// From this size on, a function has room for write_jump() behind its prologue.
constexpr size_t kLargeFunction = 32;

/// Where a large function gets its jump: as far from the prologue as a short jump reaches.
size_t jump_offset(size_t size) { return std::min(size - kJumpBytes, kReachOfShortJump); }

void write_short_jump(std::byte* code, size_t target_offset) {
  code[0] = kShortJump;
  code[1] = static_cast<std::byte>(target_offset - kShortJumpBytes);
}

/// Puts a near jump at the function's end, and a short jump to that at its start if both fit.
bool patch_through_cave(std::span<std::byte> function, const JumpSlot* slot,
                        std::span<std::byte>& code_cave) {
  if (function.size() < kNearJumpBytes || code_cave.size() < kJumpBytes) return false;
  const bool both_fit = function.size() >= kShortJumpBytes + kNearJumpBytes;
  const size_t offset = both_fit ? function.size() - kNearJumpBytes : 0;
  const ptrdiff_t distance = code_cave.data() - (function.data() + offset + kNearJumpBytes);
  if (!std::in_range<int32_t>(distance)) return false;

  write_jump(code_cave.data(), slot);
  code_cave = code_cave.subspan(kJumpBytes);
  function[offset] = kNearJump;
  std::memcpy(&function[offset + 1], &distance, sizeof(int32_t));
  if (both_fit) write_short_jump(function.data(), offset);
  return true;
}

}  // namespace

const size_t kMinPatchBytes = kNearJumpBytes;

bool patch_function(std::span<std::byte> function, const JumpSlot* slot,
                    std::span<std::byte>& code_cave) {
  if (function.size() >= kLargeFunction) {
    write_jump(&function[jump_offset(function.size())], slot);
    write_short_jump(function.data(), jump_offset(function.size()));
    return true;
  }
  if (patch_through_cave(function, slot, code_cave)) return true;
  if (function.size() < kJumpBytes) return false;
  write_jump(function.data(), slot);
  return true;
}

std::span<std::byte> code_cave_in(std::span<std::byte> function) {
  return function.subspan(std::min(function.size(), kReachOfShortJump + kJumpBytes));
}

bool is_patched(std::span<const std::byte> function) {
  if (function.size() < kJumpBytes) return false;
  // The function's first byte tells nothing, since a debugger may have put a breakpoint there.
  const size_t offset = function.size() >= kLargeFunction ? jump_offset(function.size()) : 0;
  if (offset != 0 && function[1] != static_cast<std::byte>(offset - kShortJumpBytes)) return false;
  const std::byte* jump = &function[offset];
  return jump[1] == std::byte{kLoadR11[1]} &&
         std::memcmp(jump + kLoadBytes, kJumpThroughR11.data(), kJumpThroughR11.size()) == 0;
}

bool starts_with_breakpoint(const std::byte* code) { return *code == kBreakpoint; }

void write_jump(std::byte* code, const JumpSlot* slot) {
  const auto address = reinterpret_cast<uintptr_t>(slot);
  std::memcpy(code, kLoadR11.data(), kLoadR11.size());
  std::memcpy(code + kLoadR11.size(), &address, sizeof address);
  std::memcpy(code + kLoadBytes, kJumpThroughR11.data(), kJumpThroughR11.size());
}

const void* binding_trampoline() {
  return reinterpret_cast<const void*>(&softwarp_binding_trampoline);
}

}  // namespace softwarp::loader
