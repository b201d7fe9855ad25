#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "ptx/image/image.h"
#include "ptx/image/source.h"
#include "ptx/module.h"

namespace softwarp::device {

/// The state of cuLinkCreate. A card's driver links to a cubin; this gives PTX text, which the
/// module calls load just the same, now or in a later process:
///
///     // Softwarp linked PTX, version 1
///     // unit of 1234 bytes
///     ...that many bytes, and so on for each unit...
class Linker {
 public:
  explicit Linker(int sm) : sm_(sm) {}

  /// Throws Error(NoKernelImage) if the image has no PTX.
  void add(const ptx::Image& image, const std::string& name, std::string_view ptxas_options);
  /// The text, which lasts as long as the linker. Throws Error(InvalidPtx).
  [[nodiscard]] const std::string& complete();

 private:
  int sm_;
  std::mutex mutex_;
  std::vector<ptx::Source> units_;
  std::string linked_;
};

/// The image's PTX for such cards, with a Linker's text turned back into its units. The options
/// apply unless a card would run the image's machine code. Throws as Image::select_ptx() does.
[[nodiscard]] std::vector<ptx::Source> select_units(const ptx::Image& image, int sm,
                                                    std::string_view ptxas_options);

/// Throws Error(InvalidPtx) where a card's own compiler would refuse the text.
void check_for_card(const ptx::Module& code, int sm);

}  // namespace softwarp::device
