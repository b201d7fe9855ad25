/// Counting does not vectorise. Each thread has several tables, so that consecutive equal bytes do
/// not form a dependency chain. n is a multiple of the number of tables.
extern "C" void histogram(const unsigned char* bytes, unsigned* bins, int n) {
  constexpr int kBins = 256;
  constexpr int kTables = 4;
#pragma omp parallel
  {
    unsigned counts[kTables][kBins] = {};
#pragma omp for nowait
    for (int i = 0; i < n; i += kTables) {
      for (int table = 0; table < kTables; ++table) ++counts[table][bytes[i + table]];
    }
    for (const auto& table : counts) {
      for (int bin = 0; bin < kBins; ++bin) {
#pragma omp atomic
        bins[bin] += table[bin];
      }
    }
  }
}
