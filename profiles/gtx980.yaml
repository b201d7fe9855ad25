# NVIDIA GeForce GTX 980. Fields: docs/reference/profiles.md.
format: 1
name: Fake NVIDIA GeForce GTX 980
architecture: Maxwell
compute_capability: "5.2"
sources:
  - NVIDIA's cuda/__device/arch_traits.h (the limits of grid, block and multiprocessor)
  - Derived from other cards, at 2 KiB for each resident thread (context)
  - Unconfirmed (all the other figures)

multiprocessors: 16
clock_mhz: 1216
fp32_to_fp64_ratio: 32
copy_engines: 2
power_limit_watts: 180
nvlinks: 0
peer_access: true

memory:
  size_mib: 4096
  reserved_mib: 60
  context_mib: 64
  clock_mhz: 3505
  bus_bits: 256
  ecc: false
  l2_kib: 2048
  persisting_l2_kib: 0
  access_policy_window_bytes: 0
  constant_kib: 64

grid:
  max_size: [2147483647, 65535, 65535]

block:
  max_size: [1024, 1024, 64]
  max_threads: 1024
  registers: 65536
  shared_kib: 48
  shared_optin_kib: 48
  reserved_shared_kib: 0

multiprocessor:
  max_threads: 2048
  max_blocks: 32
  registers: 65536
  shared_kib: 96

pci:
  device_id: 0x13c0
  subsystem_id: 0x0000
  generation: 3
  lanes: 16
