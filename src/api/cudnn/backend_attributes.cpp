// Making descriptors of the graph API, and setting and getting their attributes.

#include <algorithm>
#include <utility>

#include "api/cudnn/backend.h"

namespace softwarp::api::cudnn {
namespace {

constexpr int kMaxNestingDepth = 16;
constexpr int64_t kMaxElements = 1 << 24;

size_t element_size(Descriptor::Type type) {
  require_in_range("the attribute's type", type, CUDNN_TYPE_CUDA_GRAPH_RETENTION);
  switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR: return 1;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR: return sizeof(void*);
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE: return sizeof(int64_t);
    case CUDNN_TYPE_FRACTION: return sizeof(cudnnFraction_t);
    default: return sizeof(int32_t);  // Floats and enumerations too.
  }
}

/// The header numbers the attributes of each kind of descriptor in one range. For kinds that no
/// engine supports, any attribute is accepted.
std::pair<int, int> attribute_range(cudnnBackendDescriptorType_t kind) {
  const auto hundred = [](int first) { return std::pair{first, first + 99}; };
  const auto six = [](int first) { return std::pair{first, first + 5}; };
  switch (kind) {
    case CUDNN_BACKEND_POINTWISE_DESCRIPTOR: return hundred(CUDNN_ATTR_POINTWISE_MODE);
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR: return hundred(CUDNN_ATTR_CONVOLUTION_COMP_TYPE);
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR: return hundred(CUDNN_ATTR_ENGINEHEUR_MODE);
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR: return hundred(CUDNN_ATTR_ENGINECFG_ENGINE);
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: return hundred(CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR: return hundred(CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR: return hundred(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR: return hundred(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR: return hundred(CUDNN_ATTR_ENGINE_OPERATION_GRAPH);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return six(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return six(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return six(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    default: return {0, INT32_MAX};
  }
}

void require_name(const Descriptor& descriptor, int name) {
  const auto [first, last] = attribute_range(descriptor.kind);
  require(name >= first && name <= last, "a descriptor of type {} has no attribute {}",
          static_cast<int>(descriptor.kind), name);
}

}  // namespace

const Descriptor::Attribute& Descriptor::attribute(Name name, Type type) const {
  const auto found = attributes.find(name);
  require(found != attributes.end(), "attribute {} has not been set", static_cast<int>(name));
  require(found->second.type == type, "attribute {} has type {}, but type {} is wanted",
          static_cast<int>(name), static_cast<int>(found->second.type), static_cast<int>(type));
  return found->second;
}

double Descriptor::double_or(double otherwise, Name name) const {
  if (has(name) && attributes.at(name).type == CUDNN_TYPE_FLOAT) {
    return value<float>(name, CUDNN_TYPE_FLOAT);
  }
  return value_or(otherwise, name, CUDNN_TYPE_DOUBLE);
}

const Descriptor& Descriptor::child(Name name, cudnnBackendDescriptorType_t wanted) const {
  const std::vector<Child>& children = attribute(name, CUDNN_TYPE_BACKEND_DESCRIPTOR).children;
  require(children.size() == 1 && children.front()->kind == wanted,
          "attribute {} must be one descriptor of type {}", static_cast<int>(name),
          static_cast<int>(wanted));
  return *children.front();
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind,
                                           cudnnBackendDescriptor_t* descriptor) {
  require_in_range("the descriptor's type", kind, CUDNN_BACKEND_OPERATION_ROPE_BWD_DESCRIPTOR);
  cudnnBackendDescriptor_t& result = out(descriptor, "descriptor");
  result = add_object(std::make_shared<Descriptor>(kind));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  if (descriptor == nullptr) return CUDNN_STATUS_SUCCESS;
  to_descriptor(descriptor);
  remove_object(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* elements) {
  Descriptor& descriptor = to_descriptor(handle);
  if (descriptor.finalized)
    throw Error(Status::NotInitialized, "the descriptor is already finalized");
  require_name(descriptor, name);
  require(count >= 0 && count <= kMaxElements, "an attribute has up to {} elements, not {}",
          kMaxElements, count);
  require(count == 0 || elements != nullptr, "the array of elements is null");
  if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    const auto* const first = static_cast<const std::byte*>(elements);
    descriptor.attributes[name] = {type, {first, first + count * element_size(type)}, {}};
    return CUDNN_STATUS_SUCCESS;
  }
  std::vector<Descriptor::Child> children;
  for (int64_t i = 0; i < count; ++i) {
    const Descriptor& child =
        to_descriptor(static_cast<const cudnnBackendDescriptor_t*>(elements)[i]);
    require(child.finalized, "a descriptor must be finalized before it becomes an attribute");
    require_supported(child.depth < kMaxNestingDepth, "descriptors may be nested at most {} deep",
                      kMaxNestingDepth);
    descriptor.depth = std::max(descriptor.depth, child.depth + 1);
    children.push_back(std::make_shared<Descriptor>(child));
  }
  descriptor.put_children(name, std::move(children));
  return CUDNN_STATUS_SUCCESS;
}

// An attribute that holds descriptors is copied into descriptors that the caller has created.
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t requested,
                                       int64_t* count, void* elements) {
  const Descriptor& descriptor = to_descriptor(handle);
  if (!descriptor.finalized) throw Error(Status::NotInitialized, "the descriptor is not finalized");
  require_name(descriptor, name);
  require_supported(descriptor.has(name), "attribute {} has not been set, or is not supported",
                    static_cast<int>(name));
  require(requested >= 0, "requestedElementCount is negative ({})", requested);
  const Descriptor::Attribute attribute = descriptor.attribute(name, type);
  const size_t size = element_size(type);
  const auto available =
      static_cast<int64_t>(attribute.children.size() + attribute.bytes.size() / size);
  const bool only_counts = requested == 0 || elements == nullptr;
  const int64_t given = only_counts ? 0 : std::min(requested, available);
  if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    std::copy_n(attribute.bytes.begin(), given * size, static_cast<std::byte*>(elements));
  }
  for (int64_t i = 0; i < std::min(given, std::ssize(attribute.children)); ++i) {
    Descriptor& copy = to_descriptor(static_cast<cudnnBackendDescriptor_t*>(elements)[i]);
    require(copy.kind == attribute.children[i]->kind,
            "the descriptor for the result must have type {}",
            static_cast<int>(attribute.children[i]->kind));
    copy = *attribute.children[i];
  }
  store_optional(count, only_counts ? available : given);
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace softwarp::api::cudnn
