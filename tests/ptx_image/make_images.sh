#!/bin/sh
# Usage: make_images.sh TOOLS FOLDER. Each image holds a kernel named after its target.
set -eu
PATH="$1:$PATH"
mkdir -p "$2"
cd "$2"

for sm in 75 80 86 90 90a 100f 120; do
  printf '.version 9.0\n.target sm_%s\n.address_size 64\n.visible .entry for_%s()\n{\nret;\n}\n' \
    $sm $sm > $sm.ptx
done
ptxas -arch=sm_80 80.ptx -o 80.cubin
ptxas -arch=sm_90 90.ptx -o 90.cubin
ptxas -arch=sm_80 -lineinfo 80.ptx -o lineinfo.cubin

ptx() { for sm; do echo "--image3=kind=ptx,sm=$sm,file=$sm.ptx"; done; }
cubin() { echo "--image3=kind=elf,sm=$1,file=${2:-$1}.cubin"; }
pack() { name=$1; shift; fatbinary -64 --create="$name.fatbin" "$@"; }

pack lz4 --compress-all --compress-mode=speed $(cubin 80) $(ptx 80)
pack zstd --compress-all --compress-mode=size $(cubin 80) $(ptx 80)
pack many $(ptx 86 75 100f 90a 90 120)
pack only_ptx $(ptx 80)
pack only_sm_90 $(cubin 90)
pack only_sm_80 $(cubin 80)
pack newer_ptx $(cubin 80) $(ptx 120 90)
pack lineinfo --compress-all $(cubin 80 lineinfo) $(ptx 120)
pack plain --compress=false $(cubin 80) $(ptx 80)
