// The System V calling convention: section 3.2.3 of the x86-64 psABI.
#include <cstddef>

#include "observe/trace/signature.h"
#include "observe/trace/site.h"

// Frame::registers are rdi, rsi, rdx, rcx, r8, r9 and the low halves of xmm0 to xmm7.
// Frame::results are rax, rdx, xmm0 and xmm1. The Site is in r11.
asm(R"(
.macro begin_function name
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register rbp
.endm
.macro end_function name
  leave
  .cfi_def_cfa rsp, 8
  ret
  .cfi_endproc
  .size \name, . - \name
.endm
.macro store base, first, registers:vararg
  .set .Lword, \first
  .irp r, \registers
  movq %\r, 8*.Lword(%\base)
  .set .Lword, .Lword + 1
  .endr
.endm
.macro load base, first, registers:vararg
  .set .Lword, \first
  .irp r, \registers
  movq 8*.Lword(%\base), %\r
  .set .Lword, .Lword + 1
  .endr
.endm

  .pushsection .text
begin_function softwarp_traced_entry
  sub $176, %rsp
  store rsp, 0, rdi, rsi, rdx, rcx, r8, r9, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7
  lea 16(%rbp), %rax
  store rsp, 20, rax
  mov %r11, %rdi
  mov %rsp, %rsi
  call softwarp_trace_call@PLT
  load rsp, 16, rax, rdx, xmm0, xmm1
end_function softwarp_traced_entry

begin_function softwarp_forward_call
  push %rdi
  mov %rdi, %r10
  mov %rsi, %r11
  lea (,%rdx,8), %rax
  sub %rax, %rsp
  and $-16, %rsp
  load r10, 20, rsi
  jmp 2f
1:
  mov (%rsi,%rdx,8), %rax
  mov %rax, (%rsp,%rdx,8)
2:
  dec %rdx
  jns 1b
  load r10, 0, rdi, rsi, rdx, rcx, r8, r9, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7
  call *%r11
  mov -8(%rbp), %r10
  store r10, 16, rax, rdx, xmm0, xmm1
end_function softwarp_forward_call
  .popsection
)");

namespace softwarp::observe::trace {
namespace {

static_assert(offsetof(Frame, results) == 128 && offsetof(Frame, stack) == 160);
static_assert(sizeof(Frame) <= 176);

constexpr unsigned kIntegerRegisters = 6;
constexpr unsigned kFloatRegisters = 8;
constexpr unsigned kMostWordsInRegisters = 2;

unsigned words_of(const Value& value) { return (value.bytes * value.count + 7) / 8; }

}  // namespace

void assign_locations(Signature& signature) {
  Value& result = signature.result;
  const bool in_memory = words_of(result) > kMostWordsInRegisters;
  result.location = in_memory ? Location::IndirectResult : Location::Result;
  result.index = result.type == Type::Float ? 2 : 0;

  unsigned integers = in_memory ? 1 : 0;
  unsigned floats = 0;
  for (Value& value : signature.parameters) {
    const bool is_float = value.type == Type::Float;
    unsigned& used = is_float ? floats : integers;
    const unsigned words = words_of(value);
    if (words <= kMostWordsInRegisters &&
        used + words <= (is_float ? kFloatRegisters : kIntegerRegisters)) {
      value.location = Location::Register;
      value.index = used + (is_float ? kIntegerRegisters : 0);
      used += words;
    } else {
      value.location = Location::Stack;
      value.index = signature.stack_words;
      signature.stack_words += words;
    }
  }
}

}  // namespace softwarp::observe::trace
