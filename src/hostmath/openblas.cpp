#include "hostmath/openblas.h"

#include <cblas.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <condition_variable>
#include <mutex>
#include <string>

#include "support/error.h"

namespace softwarp::hostmath::openblas {
namespace {

/// Counts the calls inside OpenBLAS, which has work buffers for only so many, and frees them at
/// exit.
class Gate {
 public:
  void lock() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return inside_ < kMostCalls && !closed_; });
    ++inside_;
  }

  void unlock() {
    const std::scoped_lock lock(mutex_);
    --inside_;
    changed_.notify_all();
  }

  /// Waits for the calls inside, and admits no more.
  void close() {
    if (getpid() != owner_) return;  // A forked child has none of the threads that were counted.
    std::unique_lock lock(mutex_);
    closed_ = true;
    changed_.wait(lock, [&] { return inside_ == 0; });
  }

 private:
  static constexpr int kMostCalls = 64;
  pid_t owner_ = getpid();
  std::mutex mutex_;
  std::condition_variable changed_;
  int inside_ = 0;
  bool closed_ = false;
};

// Never destroyed: streams may still be multiplying while the process exits.
std::atomic<Gate*> gate = nullptr;

// Runs after the destructors of everything that uses Softwarp, and before OpenBLAS's own.
[[gnu::destructor]] void close_gate() {
  if (Gate* const opened = gate) opened->close();
}

void* open_library() {
  Dl_info self{};
  dladdr(&gate, &self);
  std::string path = self.dli_fname != nullptr ? self.dli_fname : "";
  path = path.substr(0, path.rfind('/') + 1) + SOFTWARP_OPENBLAS;
  void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    throw Error(Status::NotInitialized, "cannot load OpenBLAS from {}; run `make build` again",
                path);
  }
  return library;
}

struct Library {
  void* handle = open_library();

  // NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared
#define SOFTWARP_IMPORT(name) \
  decltype(&scipy_##name) name = reinterpret_cast<decltype(name)>(dlsym(handle, "scipy_" #name))
  // NOLINTEND(bugprone-macro-parentheses)
  SOFTWARP_IMPORT(cblas_sgemm);
  SOFTWARP_IMPORT(cblas_dgemm);
  SOFTWARP_IMPORT(cblas_cgemm);
  SOFTWARP_IMPORT(cblas_zgemm);
  SOFTWARP_IMPORT(cblas_sgemv);
  SOFTWARP_IMPORT(cblas_dgemv);
  SOFTWARP_IMPORT(cblas_cgemv);
  SOFTWARP_IMPORT(cblas_zgemv);
  SOFTWARP_IMPORT(openblas_set_num_threads);
#undef SOFTWARP_IMPORT

  Library() {
    // OpenBLAS's own threads spin between calls, and fork hangs if it finds them at work.
    openblas_set_num_threads(1);
    gate = new Gate;
  }
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

bool is_column_major(const Matrix& m) {
  return std::max(m.rows, m.columns) <= INT_MAX && (m.rows == 1 || m.row_step == 1) &&
         (m.columns == 1 || (m.column_step >= m.rows && m.column_step <= INT_MAX));
}

int lead_of(const Matrix& m) { return static_cast<int>(m.columns == 1 ? m.rows : m.column_step); }

/// A matrix as BLAS describes it: what lies in memory, and what to do to it first.
struct Stored {
  CBLAS_TRANSPOSE operation = CblasNoTrans;
  int rows = 0;
  int columns = 0;
  int lead = 0;

  explicit Stored(Matrix m) {
    // A contiguous row is a column turned over, which has the faster and more accurate kernel.
    if (m.conjugated || !is_column_major(m) || (m.rows == 1 && m.column_step == 1)) {
      operation = m.conjugated ? CblasConjTrans : CblasTrans;
      m = m.transposed();
    }
    rows = static_cast<int>(m.rows);
    columns = static_cast<int>(m.columns);
    lead = lead_of(m);
  }
};

/// The real routines take scalars by value and the complex ones by address.
template <class T, class Scalar>
struct Product {
  Scalar alpha;
  Scalar beta;

  static T* data(const Matrix& m) { return reinterpret_cast<T*>(m.data); }
  static int step(const Matrix& column) {
    return column.rows == 1 ? 1 : static_cast<int>(column.row_step);
  }

  void by_vector(auto gemv, const Matrix& a, const Matrix& x, const Matrix& y) const {
    const Stored stored(a);
    gemv(CblasColMajor, stored.operation, stored.rows, stored.columns, alpha, data(a), stored.lead,
         data(x), step(x), beta, data(y), step(y));
  }

  void run(auto gemm, auto gemv, const Matrix& a, const Matrix& b, const Matrix& c) const {
    // gemm would first copy the whole matrix, which takes as long as the product does.
    if (c.columns == 1 && !b.conjugated) {
      by_vector(gemv, a, b, c);
    } else if (c.rows == 1 && !is_complex(c.type)) {
      by_vector(gemv, b.transposed(), a.transposed(), c.transposed());
    } else {
      const Stored left(a);
      const Stored right(b);
      gemm(CblasColMajor, left.operation, right.operation, static_cast<int>(c.rows),
           static_cast<int>(c.columns), static_cast<int>(a.columns), alpha, data(a), left.lead,
           data(b), right.lead, beta, data(c), lead_of(c));
    }
  }
};

}  // namespace

void load() { library(); }

bool can_write(const Matrix& matrix) { return is_column_major(matrix); }

bool can_read(const Matrix& matrix) {
  return is_column_major(matrix.transposed()) || (is_column_major(matrix) && !matrix.conjugated);
}

void multiply(std::complex<double> alpha, const Matrix& a, const Matrix& b,
              std::complex<double> beta, const Matrix& c) {
  const Library& blas = library();
  const std::complex<float> alpha32(alpha);
  const std::complex<float> beta32(beta);
  const std::scoped_lock inside(*gate);
  switch (c.type) {
    case Type::F32:
      Product<float, float>{alpha32.real(), beta32.real()}.run(blas.cblas_sgemm, blas.cblas_sgemv,
                                                               a, b, c);
      break;
    case Type::F64:
      Product<double, double>{alpha.real(), beta.real()}.run(blas.cblas_dgemm, blas.cblas_dgemv, a,
                                                             b, c);
      break;
    case Type::C32:
      Product<void, const void*>{&alpha32, &beta32}.run(blas.cblas_cgemm, blas.cblas_cgemv, a, b,
                                                        c);
      break;
    default:
      Product<void, const void*>{&alpha, &beta}.run(blas.cblas_zgemm, blas.cblas_zgemv, a, b, c);
  }
}

}  // namespace softwarp::hostmath::openblas
