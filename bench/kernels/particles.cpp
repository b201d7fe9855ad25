#include <immintrin.h>

struct Particle {
  float position[3];
  float velocity[3];
  float mass;
};

/// One particle at a time in short vectors, whose fourth lanes hold the next field. Longer ones
/// would spend more on taking the structs apart than they save.
extern "C" void particles(Particle* all, float dt, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; ++i) {
    Particle& p = all[i];
    const __m128 position = _mm_loadu_ps(p.position);
    const __m128 before = _mm_loadu_ps(p.velocity);
    const __m128 velocity = before - dt / p.mass * position;
    _mm_storeu_ps(p.position, position + dt * velocity);
    _mm_storeu_ps(p.velocity, _mm_blend_ps(velocity, before, 0b1000));
  }
}
