// Utilisation, clocks, temperature and power.
#include "machine/sensors.h"

#include <optional>
#include <span>

#include "api/nvml/declarations.h"
#include "api/nvml/session.h"

namespace softwarp::api::nvml {
namespace {

machine::Sensors sensors(nvmlDevice_t device) {
  const machine::Card& card = to_card(device);
  return machine::read_sensors(ledger(), card);
}

unsigned power_limit(nvmlDevice_t device) {
  return to_card(device).profile.power_limit_watts * 1000;
}

nvmlReturn_t store_clock(unsigned* mhz, nvmlClockType_t type, unsigned cores, unsigned memory) {
  switch (type) {
    case NVML_CLOCK_GRAPHICS:
    case NVML_CLOCK_SM: return store(mhz, cores);
    case NVML_CLOCK_MEM: return store(mhz, memory);
    case NVML_CLOCK_VIDEO: return NVML_ERROR_NOT_SUPPORTED;
    default: throw Error(Status::InvalidValue, "invalid clock type {}", static_cast<int>(type));
  }
}

std::optional<unsigned> unsigned_field(nvmlDevice_t device, unsigned field) {
  switch (field) {
    case NVML_FI_DEV_NVLINK_LINK_COUNT: return to_card(device).profile.nvlinks;
    case NVML_FI_DEV_POWER_AVERAGE:
    case NVML_FI_DEV_POWER_INSTANT: return sensors(device).milliwatts;
    case NVML_FI_DEV_POWER_MIN_LIMIT:
    case NVML_FI_DEV_POWER_MAX_LIMIT:
    case NVML_FI_DEV_POWER_DEFAULT_LIMIT:
    case NVML_FI_DEV_POWER_CURRENT_LIMIT:
    case NVML_FI_DEV_POWER_REQUESTED_LIMIT: return power_limit(device);
    default: return std::nullopt;
  }
}

}  // namespace

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  const machine::Sensors now = sensors(device);
  return store(utilization, nvmlUtilization_t{now.kernel_percent, now.copy_percent});
}

nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t device, nvmlPstates_t* state) {
  return store(state, sensors(device).performance_state);
}

nvmlReturn_t nvmlDeviceGetPowerState(nvmlDevice_t device, nvmlPstates_t* state) {
  return nvml::nvmlDeviceGetPerformanceState(device, state);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* mhz) {
  const machine::Sensors now = sensors(device);
  return store_clock(mhz, type, now.clock_mhz, now.memory_clock_mhz);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* mhz) {
  const machine::Profile& profile = to_card(device).profile;
  return store_clock(mhz, type, profile.clock_khz / 1000, profile.memory_clock_khz / 1000);
}

nvmlReturn_t nvmlDeviceGetApplicationsClock(nvmlDevice_t device, nvmlClockType_t type,
                                            unsigned* mhz) {
  return nvml::nvmlDeviceGetMaxClockInfo(device, type, mhz);
}

nvmlReturn_t nvmlDeviceGetClock(nvmlDevice_t device, nvmlClockType_t type, nvmlClockId_t which,
                                unsigned* mhz) {
  require(static_cast<unsigned>(which) < NVML_CLOCK_ID_COUNT, "invalid clockId {}",
          static_cast<int>(which));
  return which == NVML_CLOCK_ID_CURRENT ? nvml::nvmlDeviceGetClockInfo(device, type, mhz)
                                        : nvml::nvmlDeviceGetMaxClockInfo(device, type, mhz);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long* reasons) {
  const bool idle = sensors(device).performance_state == machine::kIdlePerformanceState;
  return store(reasons, idle ? nvmlClocksEventReasonGpuIdle : nvmlClocksEventReasonNone);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long* reasons) {
  return nvml::nvmlDeviceGetCurrentClocksEventReasons(device, reasons);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned* celsius) {
  require(sensor == NVML_TEMPERATURE_GPU, "invalid sensorType {}", static_cast<int>(sensor));
  return store(celsius, sensors(device).celsius);
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t* reading) {
  require(reading != nullptr, "temperature is null");
  require(reading->sensorType == NVML_TEMPERATURE_GPU, "invalid sensorType {}",
          static_cast<int>(reading->sensorType));
  if (reading->version != nvmlTemperature_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return store(&reading->temperature, sensors(device).celsius);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  return store(milliwatts, sensors(device).milliwatts);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device,
                                                 unsigned long long* millijoules) {
  return store(millijoules, sensors(device).millijoules);
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return store(milliwatts, power_limit(device));
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return store(milliwatts, power_limit(device));
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return store(milliwatts, power_limit(device));
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimitConstraints(nvmlDevice_t device, unsigned* least,
                                                          unsigned* most) {
  return store_both(least, most, power_limit(device));
}

/// Each field has its own result, so one that is unknown does not fail the call.
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* values) {
  to_card(device);
  require(values != nullptr, "values is null");
  require(count >= 0, "valuesCount is negative ({})", count);
  for (nvmlFieldValue_t& field : std::span(values, count)) {
    field.timestamp = static_cast<long long>(timestamp());
    field.latencyUsec = 0;
    field.nvmlReturn = NVML_SUCCESS;
    if (field.fieldId == NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION) {
      field.valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
      field.value.ullVal = sensors(device).millijoules;
    } else if (const auto value = unsigned_field(device, field.fieldId)) {
      field.valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
      field.value.uiVal = *value;
    } else {
      field.nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
    }
  }
  return NVML_SUCCESS;
}

}  // namespace softwarp::api::nvml
