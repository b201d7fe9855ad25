# No real card: its figures all differ, so that a test notices two that are swapped.
# It is also the sample of format 1, which every later version must read.
format: 1
name: Fake Distinct
architecture: Ampere
compute_capability: "8.6"
multiprocessors: 11
clock_mhz: 900
fp32_to_fp64_ratio: 64
copy_engines: 5
power_limit_watts: 75
nvlinks: 0
peer_access: false
memory:
  size_mib: 300
  clock_mhz: 700
  bus_bits: 192
  ecc: false
  l2_kib: 2000
  persisting_l2_kib: 1000
  access_policy_window_bytes: 123456
  constant_kib: 60
grid:
  max_size: [7000, 6000, 5000]
block:
  max_size: [512, 256, 16]
  max_threads: 768
  registers: 16384
  shared_kib: 40
  shared_optin_kib: 90
  reserved_shared_kib: 2
multiprocessor:
  max_threads: 1536
  max_blocks: 12
  registers: 32768
  shared_kib: 100
pci:
  device_id: 0x1234
  subsystem_id: 0x5678
  generation: 3
  lanes: 8
