// A library whose destructor computes with cuDNN and cuBLAS, and prints the results. The dynamic
// linker runs it after it has finalized oneDNN.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <stdio.h>

enum { kElements = 1 << 20 };

static const float kOne = 1;
static const float kZero = 0;
static cudnnHandle_t dnn;
static cublasHandle_t blas;
static float* ones;
static float* result;

static void convolve(int channels, int side) {
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t settings;
  cudnnCreateTensorDescriptor(&x);
  cudnnCreateTensorDescriptor(&y);
  cudnnCreateFilterDescriptor(&w);
  cudnnCreateConvolutionDescriptor(&settings);
  cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, channels, side, side);
  cudnnSetTensor4dDescriptor(y, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 16, side - 2, side - 2);
  cudnnSetFilter4dDescriptor(w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 16, channels, 3, 3);
  cudnnSetConvolution2dDescriptor(settings, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                  CUDNN_DATA_FLOAT);
  cudnnConvolutionForward(dnn, &kOne, x, ones, w, ones, settings,
                          CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, NULL, 0, &kZero, y, result);
}

static void multiply(int n) {
  cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &kOne, ones, n, ones, n, &kZero, result, n);
}

static void print_result(void) {
  float first = 0;
  cudaMemcpy(&first, result, sizeof first, cudaMemcpyDeviceToHost);
  printf("%g\n", first);
}

// Leaves work queued, so that both libraries are in use while the process exits.
void start(void) {
  static float values[kElements];
  for (int i = 0; i < kElements; ++i) values[i] = 1;
  cudaMalloc((void**)&ones, sizeof values);
  cudaMalloc((void**)&result, sizeof values);
  cudaMemcpy(ones, values, sizeof values, cudaMemcpyHostToDevice);
  cudnnCreate(&dnn);
  cublasCreate(&blas);
  for (int side = 10; side < 60; ++side) {
    convolve(32, side);
    multiply(500);
  }
}

__attribute__((destructor)) static void finish(void) {
  convolve(32, 10);  // A shape that oneDNN has cached, and then a new one.
  print_result();
  convolve(24, 70);
  print_result();
  multiply(300);
  print_result();
}
