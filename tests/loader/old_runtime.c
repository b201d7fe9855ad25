// A program with a stand-in for CUDA 11's static runtime, whose structures Softwarp does not have.
#include <dlfcn.h>
#include <stdio.h>
#include <sys/stat.h>

int cudaThreadSynchronize(void) { return mkfifo("", 0) + (dlopen("", RTLD_LAZY) == NULL); }

int cudaGetDeviceCount(int* count) {
  *count = -1;
  return 0;
}

int main(void) {
  int count = 0;
  cudaGetDeviceCount(&count);
  printf("%d\n", count);
  return 0;
}
