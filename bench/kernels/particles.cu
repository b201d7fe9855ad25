struct Particle {
  float position[3];
  float velocity[3];
  float mass;
};

// An Euler step of an array of structs, with each particle on a spring to the origin.
extern "C" __global__ void particles(Particle* all, float dt, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Particle p = all[i];
  for (int axis = 0; axis < 3; ++axis) {
    p.velocity[axis] -= dt / p.mass * p.position[axis];
    p.position[axis] += dt * p.velocity[axis];
  }
  all[i] = p;
}
