#pragma once

#include <cstddef>
#include <span>

// The machine code with which the loader redirects a function. Each processor architecture
// implements it in a jump_NAME.cpp.
namespace softwarp::loader {

/// Where a redirected function goes, like an entry of a global offset table with lazy binding.
struct JumpSlot {
  const void* target;
  /// Called by binding_trampoline(). It sets the target, and returns where this call goes.
  const void* (*bind)(JumpSlot* slot);
};

/// write_jump() takes at most this many bytes, on any architecture.
inline constexpr size_t kMaxJumpBytes = 16;

/// patch_function() needs at least this many.
extern const size_t kMinPatchBytes;

/// Writes a jump to slot->target. `code` must be writable.
void write_jump(std::byte* code, const JumpSlot* slot);

/// Makes a function jump to slot->target, and writes nothing outside `function` and `code_cave`.
/// A small function gets a short branch to a jump at the front of `code_cave`, which then shrinks.
/// Returns false, having written nothing, if there is no room. Where it can, it avoids the end of
/// the prologue, where a debugger puts its breakpoint.
[[nodiscard]] bool patch_function(std::span<std::byte> function, const JumpSlot* slot,
                                  std::span<std::byte>& code_cave);

/// The part of a function that is dead code once it is patched, and that the patch leaves unused.
std::span<std::byte> code_cave_in(std::span<std::byte> function);

/// Whether patch_function() has been applied. It misses a patch that uses a code cave.
bool is_patched(std::span<const std::byte> function);

/// Whether a debugger has a breakpoint on the first instruction, which a patch overwrites.
bool starts_with_breakpoint(const std::byte* code);

/// A slot's first target: it calls the slot's bind() and jumps to the result, with the
/// function's arguments intact.
const void* binding_trampoline();

}  // namespace softwarp::loader
