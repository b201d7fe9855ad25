#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ptx/image/source.h"

namespace softwarp::ptx {

/// What a program hands to CUDA as a module: PTX text, a fatbin, a cubin, or the wrapper that nvcc
/// gives to __cudaRegisterFatBinary. It refers to the caller's bytes and copies nothing.
class Image {
 public:
  /// For the calls that give no size. Never reads past readable memory.
  /// Throws Error(InvalidImage), with a position, if the header is malformed.
  static Image at(const void* address, std::string name);
  /// For files and sized buffers.
  static Image in(std::span<const std::byte> bytes, std::string name);

  [[nodiscard]] bool is_ptx_text() const { return kind_ == Kind::Text; }
  /// The whole image. Text ends before its NUL.
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  /// Decompresses the PTX that a card of compute capability `sm` (80 for 8.0) would run: one unit,
  /// or several with relocatable device code.
  /// Throws Error(InvalidImage) with a position, or Error(NoKernelImage) with a message that reads
  /// on from "kernel 'k' in ./app ", such as "has no PTX (only sm_90 machine code); rebuild ...".
  [[nodiscard]] std::vector<Source> select_ptx(int sm) const;

  /// The target of the newest machine code here that such a card would run, or 0 if there is none.
  [[nodiscard]] int machine_code_sm(int sm) const;

 private:
  enum class Kind : unsigned char { Text, Fatbin, Cubin, Wrapper };

  /// Finds the image at the start of `bytes`, which may go on past its end.
  Image(std::span<const std::byte> bytes, std::string name);

  Kind kind_ = Kind::Text;
  std::span<const std::byte> bytes_;
  std::string name_;
};

}  // namespace softwarp::ptx
