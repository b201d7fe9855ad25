#include "engine/jit/compiler/object.h"

#include <llvm/Object/ELFObjectFile.h>

#include <map>

#include "support/align.h"
#include "support/error.h"

namespace softwarp::engine::jit {

std::string flatten_object(const std::string& object, const Target& target) {
  using namespace llvm::object;
  using llvm::cantFail;
  const auto file = cantFail(ObjectFile::createELFObjectFile({object, "kernel"}));

  std::string image;
  std::map<uint64_t, size_t> starts;
  for (const bool code : {true, false}) {
    for (const ELFSectionRef section : file->sections()) {
      if ((section.getFlags() & llvm::ELF::SHF_ALLOC) == 0 || section.isText() != code) continue;
      image.resize(align_up(image.size(), section.getAlignment().value()));
      starts[section.getIndex()] = image.size();
      image += cantFail(section.getContents());
    }
  }

  for (const SectionRef& section : file->sections()) {
    for (const ELFRelocationRef relocation : section.relocations()) {
      const SymbolRef symbol = *relocation.getSymbol();
      const section_iterator defining_section = cantFail(symbol.getSection());
      const auto is_resolved = [&] {
        const size_t place =
            starts.at(cantFail(section.getRelocatedSection())->getIndex()) + relocation.getOffset();
        const size_t address =
            starts.at(defining_section->getIndex()) + cantFail(symbol.getValue());
        return target.relocate(
            relocation.getType(), &image[place],
            static_cast<int64_t>(address - place) + cantFail(relocation.getAddend()));
      };
      if (defining_section == file->section_end() || !is_resolved()) {
        throw Error(Status::NotSupported, "the code needs '{}'", cantFail(symbol.getName()).str());
      }
    }
  }
  return image;
}

}  // namespace softwarp::engine::jit
