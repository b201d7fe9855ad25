// A stand-in for a CUDA runtime whose cudaGetDeviceCount is SIZE bytes long. It starts on a 16-byte
// boundary, and after PADDING bytes comes another function, which a patch must not touch.
#include <dlfcn.h>
#include <stdio.h>
#include <sys/stat.h>

#define TEXT(number) #number
#define NUMBER(macro) TEXT(macro)

// clang-format off
__asm__(
    "  .pushsection .text\n"
    "  .balign 16\n"
    "  .globl cudaGetDeviceCount, cudaMalloc\n"
    "  .type cudaGetDeviceCount, @function\n"
    "cudaGetDeviceCount:\n"
    "  .fill " NUMBER(SIZE) " - 1, 1, 0x90\n"  // nop
    "  ret\n"
    "  .size cudaGetDeviceCount, . - cudaGetDeviceCount\n"
    "  .fill " NUMBER(PADDING) ", 1, 0xcc\n"
    "  .type neighbour, @function\n"
    "neighbour:\n"
    "  mov $42, %eax\n"
    "  ret\n"
    "  .size neighbour, . - neighbour\n"
    "  .type cudaMalloc, @function\n"
    "cudaMalloc:\n"
    "  .fill " NUMBER(LARGEST) ", 1, 0xcc\n"
    "  .size cudaMalloc, . - cudaMalloc\n"
    "  .popsection\n");
// clang-format on

int cudaGetDeviceCount(int* count);
__attribute__((visibility("hidden"))) int neighbour(void);

// The loader recognises a static runtime by these two imports.
int use_imports(void) { return mkfifo("", 0) + (dlopen("", RTLD_LAZY) == NULL); }

int main(void) {
  int count = -1;
  cudaGetDeviceCount(&count);
  printf("%d %d\n", count, neighbour());
  return fflush(stdout);
}
