#include "hostmath/dnn/convolution/onednn.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "hostmath/base/scratch.h"
#include "hostmath/dnn/convolution/onednn_library.h"

namespace softwarp::hostmath::dnn::onednn {
namespace {

const Library& dnnl() { return Library::get(); }

template <class T>
using Owned = std::unique_ptr<T, dnnl_status_t (*)(T*)>;

/// Calls create(&result, arguments...).
template <class T>
Owned<T> make(dnnl_status_t (*destroy)(T*), const char* action, auto create, auto... arguments) {
  T* made = nullptr;
  check(create(&made, arguments...), action);
  return {made, destroy};
}

}  // namespace

struct Layout {
  Owned<dnnl_memory_desc> owned;

  static Layout copy(const_dnnl_memory_desc_t other) { return by(dnnl().memory_desc_clone, other); }

  static Layout any(const Tensor& t) {
    return by(dnnl().memory_desc_create_with_tag, t.rank, t.size.data(), dnnl_f32,
              dnnl_format_tag_any);
  }

  static Layout of(const Tensor& t) {
    return by(dnnl().memory_desc_create_with_strides, t.rank, t.size.data(), dnnl_f32,
              t.stride.data());
  }

  static Layout by(auto create, auto... arguments) {
    return {make(dnnl().memory_desc_destroy, "describe a tensor", create, arguments...)};
  }

  [[nodiscard]] const_dnnl_memory_desc_t get() const { return owned.get(); }
};

struct Primitive {
  Owned<dnnl_primitive> code;
  std::vector<std::pair<int, Layout>> arguments;  // The last is its scratch memory.
};

namespace {

using Description = Owned<dnnl_primitive_desc>;

Description describe(const auto& create, auto... arguments) {
  return make(dnnl().primitive_desc_destroy, "plan a convolution", create, arguments...);
}

Description describe_convolution(const Convolution& c, Pass pass, const Layout& x, const Layout& w,
                                 const Layout& y, const_dnnl_primitive_desc_t forward) {
  Window::Sizes gaps = c.window.dilation;
  for (int64_t& gap : gaps) --gap;
  const auto in_window = [&](const auto& call) {
    return call(c.window.stride.data(), gaps.data(), c.window.before.data(), c.window.after.data());
  };
  const Library& l = dnnl();
  constexpr auto kDirect = dnnl_convolution_direct;
  return in_window([&](auto... window) {
    if (pass == Pass::Forward) {
      return describe(l.convolution_forward_primitive_desc_create, l.engine, dnnl_forward_training,
                      kDirect, x.get(), w.get(), nullptr, y.get(), window..., l.attributes);
    }
    if (pass == Pass::BackwardData) {
      return describe(l.convolution_backward_data_primitive_desc_create, l.engine, kDirect, x.get(),
                      w.get(), y.get(), window..., forward, l.attributes);
    }
    return describe(l.convolution_backward_weights_primitive_desc_create, l.engine, kDirect,
                    x.get(), w.get(), nullptr, y.get(), window..., forward, l.attributes);
  });
}

Layout layout_of(const Description& description, int argument) {
  return Layout::copy(
      dnnl().primitive_desc_query_md(description.get(), dnnl_query_exec_arg_md, argument));
}

std::shared_ptr<const Primitive> compile(const Description& description, std::vector<int> names) {
  auto primitive = std::make_shared<Primitive>(Primitive{
      make(dnnl().primitive_destroy, "generate code", dnnl().primitive_create, description.get()),
      {}});
  names.push_back(DNNL_ARG_SCRATCHPAD);
  for (const int name : names)
    primitive->arguments.emplace_back(name, layout_of(description, name));
  return primitive;
}

/// oneDNN gives groups a dimension of their own, and checks the strides even of dimensions of size
/// 1.
Tensor to_onednn_shape(Tensor t, int64_t groups) {
  if (groups > 1) {
    std::shift_right(t.size.begin(), t.size.end(), 1);
    std::shift_right(t.stride.begin(), t.stride.end(), 1);
    ++t.rank;
    t.size[0] = groups;
    t.size[1] /= groups;
    t.stride[0] = t.stride[1] * t.size[1];
  }
  int64_t span = 1;
  for (int d = 0; d < t.rank; ++d) {
    if (t.size[d] > 1) span = std::max(span, t.stride[d] * t.size[d]);
  }
  for (int d = 0; d < t.rank; ++d) {
    if (t.size[d] == 1) t.stride[d] = span;
  }
  return t;
}

bool has_channels_last(const Tensor& t) { return t.size[1] > 1 && t.stride[1] == 1; }

Layout channels_last(const Tensor& t) {
  Tensor model{.rank = t.rank};
  model.stride.fill(2);
  model.stride[1] = 1;
  return Layout::of(t.packed_like(model, nullptr, Type::F32));
}

Plan make_plan(const Convolution& c) {
  const std::array tensors{to_onednn_shape(c.x, 1), to_onednn_shape(c.w, c.groups()),
                           to_onednn_shape(c.y, 1)};
  // oneDNN has kernels for channels-last tensors. For other layouts it chooses a blocked one.
  const bool stays = has_channels_last(c.x) && has_channels_last(c.y);
  const Layout x = stays ? channels_last(c.x) : Layout::any(c.x);
  const Layout w = Layout::any(tensors[1]);
  const Layout y = stays ? channels_last(c.y) : Layout::any(c.y);
  Description description = describe_convolution(c, Pass::Forward, x, w, y, nullptr);
  if (c.pass != Pass::Forward) {
    description = describe_convolution(c, c.pass, x, w, y, description.get());
  }

  const std::vector<int> names{
      c.pass == Pass::BackwardData ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC,
      c.pass == Pass::BackwardFilter ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS,
      c.pass == Pass::Forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST};
  const auto operand = [&](size_t index, Pass computes_it) {
    Operand result{std::make_shared<Layout>(layout_of(description, names[index])), nullptr};
    const Layout own = Layout::of(tensors[index]);
    if (same(own, *result.layout)) return result;
    auto ends = std::pair{own.get(), result.layout->get()};
    if (c.pass == computes_it) std::swap(ends.first, ends.second);
    result.reorder = compile(describe(dnnl().reorder_primitive_desc_create, ends.first,
                                      dnnl().engine, ends.second, dnnl().engine, dnnl().attributes),
                             {DNNL_ARG_FROM, DNNL_ARG_TO});
    return result;
  };
  return {compile(description, names), operand(0, Pass::BackwardData),
          operand(1, Pass::BackwardFilter), operand(2, Pass::Forward)};
}

void execute(const Primitive& primitive, std::array<void*, 4> pointers) {
  const size_t count = primitive.arguments.size();
  const Scratch scratch(bytes_of(primitive.arguments.back().second));
  pointers[count - 1] = scratch.get();
  std::vector<Owned<dnnl_memory>> memories;
  std::array<dnnl_exec_arg_t, 4> arguments{};
  for (size_t i = 0; i < count; ++i) {
    const auto& [name, layout] = primitive.arguments[i];
    memories.push_back(make(dnnl().memory_destroy, "wrap a tensor", dnnl().memory_create,
                            layout.get(), dnnl().engine, pointers[i]));
    arguments[i] = {name, memories.back().get()};
  }
  const auto stream = make(dnnl().stream_destroy, "make a stream", dnnl().stream_create,
                           dnnl().engine, unsigned{dnnl_stream_default_flags});
  check(dnnl().primitive_execute(primitive.code.get(), stream.get(), static_cast<int>(count),
                                 arguments.data()),
        "run a convolution");
}

/// A cache of two generations: a plan that goes unused for a whole generation is dropped.
struct Plans {
  static constexpr size_t kPerGeneration = 1024;
  std::mutex mutex;
  std::map<std::vector<int64_t>, std::shared_ptr<const Plan>> recent;
  std::map<std::vector<int64_t>, std::shared_ptr<const Plan>> older;
};

}  // namespace

bool same(const Layout& a, const Layout& b) {
  return dnnl().memory_desc_equal(a.get(), b.get()) != 0;
}

size_t bytes_of(const Layout& layout) { return dnnl().memory_desc_get_size(layout.get()); }

std::shared_ptr<const Plan> plan_for(const Convolution& c) {
  std::vector<int64_t> key{static_cast<int64_t>(c.pass)};
  key.reserve(48);
  for (const Tensor* t : {&c.x, &c.w, &c.y}) {
    key.insert(key.end(), t->size.begin(), t->size.begin() + t->rank);
    key.insert(key.end(), t->stride.begin(), t->stride.begin() + t->rank);
  }
  for (const auto& sizes : {c.window.stride, c.window.dilation, c.window.before, c.window.after}) {
    key.insert(key.end(), sizes.begin(), sizes.end());
  }

  static Plans& all = *new Plans;  // Never destroyed: streams may work while the process exits.
  const std::scoped_lock lock(all.mutex);
  if (const auto found = all.recent.find(key); found != all.recent.end()) return found->second;
  const auto found = all.older.find(key);
  auto plan = found != all.older.end() ? found->second : std::make_shared<Plan>(make_plan(c));
  if (all.recent.size() == Plans::kPerGeneration) all.older = std::exchange(all.recent, {});
  all.recent.emplace(std::move(key), plan);
  return plan;
}

void multiply(const Matrix& a, const Matrix& b, bool adds, const Matrix& c) {
  const auto by_rows = [](const Matrix& m) {
    return m.column_stride == 1 && (m.rows == 1 || m.row_stride >= m.columns);
  };
  if (!by_rows(c)) return multiply(b.transposed(), a.transposed(), adds, c.transposed());
  const auto order = [&](const Matrix& m) { return by_rows(m) ? 'N' : 'T'; };
  const auto ld = [&](const Matrix& m) {
    return by_rows(m) ? std::max(m.row_stride, m.columns) : std::max(m.column_stride, m.rows);
  };
  check(dnnl().sgemm(order(a), order(b), c.rows, c.columns, a.columns, 1, a.column<float>(0), ld(a),
                     b.column<float>(0), ld(b), adds ? 1 : 0, c.column<float>(0), ld(c)),
        "multiply");
}

void reorder(const Primitive& primitive, const void* from, void* to) {
  execute(primitive, {const_cast<void*>(from), to});
}

void convolve(const Primitive& primitive, void* x, void* w, void* y) {
  execute(primitive, {x, w, y});
}

}  // namespace softwarp::hostmath::dnn::onednn
