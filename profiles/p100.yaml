# NVIDIA Tesla P100 with 16 GB, as a PCIe card. Fields: docs/reference/profiles.md.
format: 1
name: Fake NVIDIA Tesla P100-PCIE-16GB
architecture: Pascal
compute_capability: "6.0"
sources:
  - Published deviceQuery output (compute capability, multiprocessors, clocks, bus, L2)
  - Derived from that output, rounded up to the card's nominal size (memory size)
  - NVIDIA's cuda/__device/arch_traits.h (the limits of grid, block and multiprocessor)
  - Published deviceQuery output (driver's share)
  - Derived from other cards, at 2 KiB for each resident thread (context)
  - Unconfirmed (PCI ids, fp64 ratio, copy engines, power limit, links, peer access, ECC)

multiprocessors: 56
clock_mhz: 1329
fp32_to_fp64_ratio: 2
copy_engines: 2
power_limit_watts: 250
nvlinks: 0
peer_access: true

memory:
  size_mib: 16384
  reserved_mib: 108
  context_mib: 224
  clock_mhz: 715
  bus_bits: 4096
  ecc: true
  l2_kib: 4096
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
  shared_kib: 64

pci:
  device_id: 0x15f8
  subsystem_id: 0x118f
  generation: 3
  lanes: 16
