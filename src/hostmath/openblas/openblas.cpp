#include "hostmath/openblas/openblas.h"

#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <unordered_map>

#include "hostmath/openblas/module/exports.h"
#include "support/error.h"
#include "support/private_library.h"

namespace softwarp::hostmath::openblas {
namespace {

// OpenBLAS has a fixed number of work buffers, so further callers wait.
constexpr int kMaxConcurrentCalls = 64;
std::atomic<int> active_calls = 0;

struct Library {
  std::unordered_map<std::string_view, RoutineEntry> routines;
  bool uses_avx512 = false;
};

Library* read_library() {
  const auto start = reinterpret_cast<decltype(&softwarp_start_openblas)>(
      dlsym(open_private_module("libopenblas.so"), "softwarp_start_openblas"));
  const Exports& exports = *start();
  auto* const loaded = new Library;
  for (const RoutineEntry& routine : exports.routines) loaded->routines[routine.name] = routine;
  const std::string_view core = exports.core_name;
  loaded->uses_avx512 = core == "SkylakeX" || core == "Cooperlake" || core == "SapphireRapids";
  return loaded;
}

const Library& library() {
  // Never destroyed: streams may still be running while the process exits.
  static const Library& loaded = *read_library();
  return loaded;
}

bool is_column_major(const Matrix& m) {
  return (m.rows == 1 || m.row_stride == 1) && (m.columns == 1 || m.column_stride >= m.rows) &&
         has_32_bit_offsets(m);
}

int leading_dimension(const Matrix& m) {
  return static_cast<int>(m.columns == 1 ? m.rows : m.column_stride);
}

/// A matrix as BLAS describes it: the stored column-major matrix, and the `trans` option.
struct Stored {
  char operation = 'N';
  int rows = 0;
  int columns = 0;
  int ld = 0;

  explicit Stored(Matrix m) {
    // A contiguous row is passed as a transposed column, whose kernel is faster and more accurate.
    if (m.conjugated || !is_column_major(m) || (m.rows == 1 && m.column_stride == 1)) {
      operation = m.conjugated ? 'C' : 'T';
      m = m.transposed();
    }
    rows = static_cast<int>(m.rows);
    columns = static_cast<int>(m.columns);
    ld = leading_dimension(m);
  }
};

void multiply_vector(Number alpha, const Matrix& a, const Matrix& x, Number beta, const Matrix& y) {
  const auto step = [](const Matrix& column) { return column.rows == 1 ? 1 : column.row_stride; };
  const Stored stored(a);
  Routine("?gemv", y.type)
      .run(stored.operation, stored.rows, stored.columns, alpha, a.data, stored.ld, x.data, step(x),
           beta, y.data, step(y));
}

}  // namespace

void load() { library(); }

bool avoids_avx512() { return __builtin_cpu_supports("avx512vl") && !library().uses_avx512; }

bool can_write(const Matrix& matrix) { return is_column_major(matrix); }

bool can_read(const Matrix& matrix) {
  return is_column_major(matrix.transposed()) || (is_column_major(matrix) && !matrix.conjugated);
}

void multiply(Number alpha, const Matrix& a, const Matrix& b, Number beta, const Matrix& c) {
  // With a vector, use gemv: gemm would first pack the matrix, which takes as long as the
  // arithmetic.
  if (c.columns == 1 && !b.conjugated) {
    multiply_vector(alpha, a, b, beta, c);
  } else if (c.rows == 1 && !is_complex(c.type)) {
    multiply_vector(alpha, b.transposed(), a.transposed(), beta, c.transposed());
  } else {
    const Stored left(a);
    const Stored right(b);
    Routine("?gemm", c.type)
        .run(left.operation, right.operation, c.rows, c.columns, a.columns, alpha, a.data, left.ld,
             b.data, right.ld, beta, c.data, leading_dimension(c));
  }
}

Routine::Routine(std::string_view name, Type type) : single_(real_type(type) == Type::F32) {
  function_ = library().routines.at(name).forms.at((is_complex(type) ? 2 : 0) + (single_ ? 0 : 1));
  require(function_ != nullptr, Status::Unknown, "OpenBLAS's {} has no {} form", name,
          is_complex(type) ? "complex" : "real");
  while (active_calls++ >= kMaxConcurrentCalls) {
    --active_calls;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

Routine::~Routine() { --active_calls; }

}  // namespace softwarp::hostmath::openblas
