// The normal distribution function: formula 26.2.17 of Abramowitz and Stegun.
__device__ float normal(float d) {
  float k = 1 / (1 + 0.2316419F * fabsf(d));
  float series =
      0.31938153F + k * (-0.35656378F + k * (1.7814779F + k * (-1.821256F + k * 1.3302744F)));
  float tail = 0.39894228F * expf(-0.5F * d * d) * k * series;
  return d > 0 ? 1 - tail : tail;
}

// The accurate functions of the maths library.
extern "C" __global__ void black_scholes(const float* price, const float* strike,
                                         const float* years, float* call, float* put, float rate,
                                         float volatility, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float s = price[i];
  float x = strike[i];
  float t = years[i];
  float spread = volatility * sqrtf(t);
  float d = (logf(s / x) + (rate + 0.5F * volatility * volatility) * t) / spread;
  float discounted = x * expf(-rate * t);
  float value = s * normal(d) - discounted * normal(d - spread);
  call[i] = value;
  put[i] = value - s + discounted;
}

// The fast intrinsics: a sum of damped waves.
extern "C" __global__ void waves(const float* times, float* out, int terms, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float t = times[i];
  float sum = 0;
  for (int k = 1; k <= terms; ++k) sum += __expf(-0.25F * k * t) * __sinf(k * t);
  out[i] = sum;
}
