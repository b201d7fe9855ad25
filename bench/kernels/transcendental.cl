float normal(float d) {
  float k = 1 / (1 + 0.2316419F * fabs(d));
  float series =
      0.31938153F + k * (-0.35656378F + k * (1.7814779F + k * (-1.821256F + k * 1.3302744F)));
  float tail = 0.39894228F * exp(-0.5F * d * d) * k * series;
  return d > 0 ? 1 - tail : tail;
}

kernel void black_scholes(global const float* price, global const float* strike,
                          global const float* years, global float* call, global float* put,
                          float rate, float volatility, int n) {
  int i = get_global_id(0);
  if (i >= n) return;
  float s = price[i];
  float x = strike[i];
  float t = years[i];
  float spread = volatility * sqrt(t);
  float d = (log(s / x) + (rate + 0.5F * volatility * volatility) * t) / spread;
  float discounted = x * exp(-rate * t);
  float value = s * normal(d) - discounted * normal(d - spread);
  call[i] = value;
  put[i] = value - s + discounted;
}

kernel void waves(global const float* times, global float* out, int terms, int n) {
  int i = get_global_id(0);
  if (i >= n) return;
  float t = times[i];
  float sum = 0;
  for (int k = 1; k <= terms; ++k) sum += native_exp(-0.25F * k * t) * native_sin(k * t);
  out[i] = sum;
}
