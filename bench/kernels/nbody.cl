#define BLOCK 256

kernel void nbody(global const float4* bodies, global float4* accelerations, float softening,
                  int n) {
  local float4 tile[BLOCK];
  int i = get_global_id(0);
  float4 self = bodies[i];
  float4 sum = 0;
  for (int start = 0; start < n; start += BLOCK) {
    tile[get_local_id(0)] = bodies[start + get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < BLOCK; ++j) {
      float4 other = tile[j];
      float dx = other.x - self.x;
      float dy = other.y - self.y;
      float dz = other.z - self.z;
      float inverse = native_rsqrt(dx * dx + dy * dy + dz * dz + softening);
      float pull = other.w * inverse * inverse * inverse;
      sum.x += dx * pull;
      sum.y += dy * pull;
      sum.z += dz * pull;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  accelerations[i] = sum;
}
