#include "engine/jit/compiler/backend.h"

#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/RegAllocRegistry.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

#include <memory>

#include "engine/jit/compiler/grid.h"
#include "engine/jit/compiler/object.h"
#include "support/error.h"

namespace softwarp::engine::jit {
namespace {

// The code is vector code already. It needs only cleaning up, and invariants taken out of loops.
constexpr const char* kPasses =
    "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,reassociate,"
    "early-cse<memssa>,loop-mssa(licm),dse,adce,instcombine<no-verify-fixpoint>,simplifycfg),"
    "globaldce";

/// Much of LLVM's time grows with the blocks times the values that live across them. So a huge
/// function gets no hoisting, which makes values live throughout, and a simpler code generator.
constexpr const char* kPassesIfHuge =
    "function(mem2reg,instcombine<no-verify-fixpoint>,simplifycfg,adce),globaldce";

constexpr size_t kMaxBlocksToHoist = 5000;
constexpr size_t kMaxBlocksForGreedy = 1200;

bool has_more_blocks(const llvm::Module& module, size_t count) {
  return std::ranges::any_of(module, [=](const auto& f) { return f.size() > count; });
}

void set_option(llvm::StringRef name, llvm::StringRef value) {
  if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
    option->addOccurrence(0, name, value);
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Request& request) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();
  set_option("cgpp-huge-func", "100");  // Or the pass starts over after each change.
  const std::string triple = llvm::sys::getProcessTriple();
  std::string cause;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, cause);
  if (target == nullptr) throw Error(Status::NotSupported, "{}", cause);
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, request.avx512 ? "x86-64-v4" : "x86-64-v3", "", {}, llvm::Reloc::PIC_));
}

void set_attributes(llvm::Function& function) {
  function.addFnAttr(llvm::Attribute::NoUnwind);
  function.addFnAttr("no-builtins");
  function.addFnAttr("no-jump-tables", "true");
  function.addFnAttr("probe-stack", "inline-asm");
  function.addFnAttr("tune-cpu", llvm::sys::getHostCPUName());
  function.addFnAttr("prefer-vector-width", "512");
  function.addFnAttr("min-legal-vector-width", "512");
}

void optimise(llvm::Module& module, llvm::TargetMachine& machine) {
  const bool is_huge = has_more_blocks(module, kMaxBlocksToHoist);
  for (const char* option : {"disable-cgp", "disable-machine-licm", "disable-machine-cse",
                             "disable-x86-domain-reassignment"}) {
    if (is_huge) set_option(option, "true");
  }
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, is_huge ? kPassesIfHuge : kPasses));
  passes.run(module, modules);
}

std::string generate(llvm::Module& module, llvm::TargetMachine& machine,
                     llvm::CodeGenFileType type) {
  if (has_more_blocks(module, kMaxBlocksForGreedy)) {
    llvm::RegisterRegAlloc::setDefault(llvm::createBasicRegisterAllocator);
  }
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, type)) {
    throw Error(Status::NotSupported, "LLVM cannot write code for this machine");
  }
  passes.run(module);
  return std::string(bytes);
}

}  // namespace

std::string compile(const Request& request, Output output) {
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(request);
  llvm::LLVMContext context;
  llvm::Module module("kernel", context);
  module.setTargetTriple(machine->getTargetTriple().str());
  module.setDataLayout(machine->createDataLayout());
  emit_entry(request, module);
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) set_attributes(function);
  }

  std::string text;
  llvm::raw_string_ostream stream(text);
  if (llvm::verifyModule(module, &stream)) {
    throw Error(Status::Unknown, "internal error: {}", text.substr(0, text.find('\n')));
  }
  optimise(module, *machine);
  if (output == Output::Llvm) {
    module.print(stream, nullptr);
    return text;
  }
  if (output == Output::Assembly)
    return generate(module, *machine, llvm::CodeGenFileType::AssemblyFile);
  return flatten_object(generate(module, *machine, llvm::CodeGenFileType::ObjectFile));
}

}  // namespace softwarp::engine::jit
