// docs/reference/lowbit.md specifies the format. Every version that was released must keep loading.

#include <array>

#include "common/files.h"
#include "ortho/checks.h"

namespace lowbit::ortho {
namespace {

using Magic = std::array<char, 8>;
constexpr Magic kMagic = {'L', 'B', 'O', 'R', 'T', 'H', 'O', '\n'};
constexpr uint32_t kVersion = 1;

template <class T>
T read_value(FileReader& file) {
  T value{};
  file.read(&value, sizeof value);
  return value;
}

template <class T>
std::vector<T> read_array(FileReader& file, int64_t count) {
  std::vector<T> values(count);
  file.read(values.data(), count * sizeof(T));
  return values;
}

template <class... T>
void write_values(FileWriter& file, const T&... values) {
  (file.write(&values, sizeof values), ...);
}

template <class... T>
void write_arrays(FileWriter& file, const std::vector<T>&... arrays) {
  (file.write(arrays.data(), arrays.size() * sizeof(T)), ...);
}

Weights read_version_1(FileReader& file) {
  Weights weights;
  weights.input_scale = read_value<float>(file);
  const int64_t rows = weights.out_features = read_value<int64_t>(file);
  const int64_t columns = weights.in_features = read_value<int64_t>(file);
  const auto entries = read_value<int64_t>(file);
  check_shape(rows, columns);
  require_range("the number of residual entries", entries, 0, kMaxEntries);

  // Before anything is allocated, so that a damaged header cannot ask for more than the file holds.
  const int64_t base_bytes = rows * packed_row_bytes(columns);
  const uint64_t expected = 4 * (2 * rows + 1 + 2 * entries) + base_bytes;
  require(file.remaining() >= expected, "it is cut short by ", expected - file.remaining(),
          " bytes");
  require(file.remaining() == expected, "it has ", file.remaining() - expected, " bytes too many");

  weights.scales = read_array<float>(file, rows);
  weights.residual.row_offsets = read_array<int32_t>(file, rows + 1);
  weights.residual.columns = read_array<int32_t>(file, entries);
  weights.residual.values = read_array<float>(file, entries);
  weights.base = read_array<uint8_t>(file, base_bytes);
  file.verify_checksum();
  validate(weights);
  return weights;
}

}  // namespace

void save(const Weights& weights, const std::string& path) {
  validate(weights);
  const Residual& residual = weights.residual;
  std::vector<int32_t> offsets = residual.row_offsets;
  offsets.resize(weights.out_features + 1);

  FileWriter file(path);
  write_values(file, kMagic, kVersion, weights.input_scale, weights.out_features,
               weights.in_features, static_cast<int64_t>(residual.values.size()));
  write_arrays(file, weights.scales, offsets, residual.columns, residual.values, weights.base);
  file.commit();
}

Weights load(const std::string& path) {
  FileReader file(path);
  try {
    require(read_value<Magic>(file) == kMagic, "it is not a file of ortho weights");
    const auto version = read_value<uint32_t>(file);
    require(version == kVersion, "it has format version ", version,
            ", and this lowbit reads only version ", kVersion);
    return read_version_1(file);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::File) throw;
    file.refuse(error.what());
  }
}

}  // namespace lowbit::ortho
