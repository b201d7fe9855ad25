#include "engine/jit/compiler/backend.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <memory>

#include "engine/jit/compiler/grid.h"
#include "engine/jit/compiler/object.h"
#include "support/error.h"

namespace softwarp::engine::jit {
namespace {

// The code is vector code already. It needs only cleaning up, and invariants taken out of loops.
constexpr const char* kCleanUp =
    "always-inline,function(mem2reg,early-cse,sccp,simplifycfg,adce),globaldce";
constexpr const char* kOptimise =
    "instcombine<no-verify-fixpoint>,simplifycfg,early-cse<memssa>,loop-mssa(licm),adce,"
    "instcombine<no-verify-fixpoint>,simplifycfg";

void set_option(llvm::StringRef name, llvm::StringRef value) {
  if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
    option->addOccurrence(0, name, value);
}

void tune_passes(bool is_large, bool is_scalar) {
  set_option("cgpp-huge-func", "100");  // Or the pass starts over after each change.
  if (!is_scalar) {
    // Arithmetic is emitted where it keeps few vectors live. Moving it to its use undoes that.
    set_option("instcombine-code-sinking", "false");
    set_option("disable-machine-sink", "true");
  }
  // Strength reduction gives each bounds check an induction variable, and scalar code spills them.
  if (is_large || is_scalar) set_option("disable-lsr", "true");
  if (is_large) {
    set_option("disable-machine-licm", "true");
    set_option("disable-x86-domain-reassignment", "true");
  }
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();
  const std::string triple = llvm::sys::getProcessTriple();
  std::string cause;
  const llvm::Target* found = llvm::TargetRegistry::lookupTarget(triple, cause);
  if (found == nullptr) throw Error(Status::NotSupported, "{}", cause);
  return std::unique_ptr<llvm::TargetMachine>(found->createTargetMachine(
      triple, target.traits.cpu, target.traits.features, {}, llvm::Reloc::PIC_));
}

void set_attributes(llvm::Function& function, const Target& target) {
  // Otherwise every spilled vector may straddle two cache lines.
  function.addFnAttr(llvm::Attribute::getWithStackAlignment(
      function.getContext(), llvm::Align(target.traits.vector_bytes)));
  function.addFnAttr(llvm::Attribute::NoUnwind);
  // A whole address may serve as an offset from 0.
  function.addFnAttr(llvm::Attribute::NullPointerIsValid);
  function.addFnAttr("no-builtins");
  function.addFnAttr("no-jump-tables", "true");
  function.addFnAttr("probe-stack", "inline-asm");
  function.addFnAttr("tune-cpu", llvm::sys::getHostCPUName());
  function.addFnAttr("prefer-vector-width", "512");
  function.addFnAttr("min-legal-vector-width", "512");
}

void optimise(llvm::Module& module, llvm::TargetMachine& machine) {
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
  llvm::cantFail(builder.parsePassPipeline(passes, kCleanUp));
  passes.run(module, modules);
  llvm::FunctionPassManager further;
  llvm::cantFail(builder.parsePassPipeline(further, kOptimise));
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() && !function.hasFnAttribute(kLightlyOptimised))
      further.run(function, functions);
  }
}

std::string generate(llvm::Module& module, llvm::TargetMachine& machine,
                     llvm::CodeGenFileType type) {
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
  const std::unique_ptr<Target> target = Target::create(request);
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(*target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("kernel", context);
  module.setTargetTriple(machine->getTargetTriple().str());
  module.setDataLayout(machine->createDataLayout());
  const ir::ThreadOrder order = emit_entry(request, *target, module);
  tune_passes(is_large_kernel(request.kernel), order.is_serial != 0);
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) set_attributes(function, *target);
  }

  std::string text;
  llvm::raw_string_ostream stream(text);
  if (llvm::verifyModule(module, &stream)) {
    throw Error(Status::Unknown, "internal error: {}", text.substr(0, text.find('\n')));
  }
  optimise(module, *machine);
  for (llvm::Function& function : module) target->prepare(function);
  if (output == Output::Llvm) {
    module.print(stream, nullptr);
    return text;
  }
  if (output == Output::Assembly)
    return generate(module, *machine, llvm::CodeGenFileType::AssemblyFile);
  return flatten_object(generate(module, *machine, llvm::CodeGenFileType::ObjectFile), *target);
}

}  // namespace softwarp::engine::jit
