#!/bin/sh
# Usage: make_programs.sh SDK CUDA12_LIBRARIES FOLDER. Nothing of Softwarp's goes into them.
set -eu
here=$(dirname "$0") sdk=$1 lib12=$2 lib13=$1/cuda13/lib
PATH="$sdk/cuda13/bin:$PATH"
mkdir -p "$3"
cd "$3"

static() { folder=$1; shift; c++ "$@" "$folder/libcudart_static.a" -ldl -lrt -pthread; }
# RPATH, unlike RUNPATH, is searched before LD_LIBRARY_PATH.
shared() { c++ "$2" "$1" -Wl,--disable-new-dtags -Xlinker -rpath -Xlinker "${1%/*}" -o "$3"; }

nvcc -c -Xcompiler -fPIC "$here/probe.cu" -o 13.o
nvcc 13.o -o static
nvcc -rdc=true "$here/probe.cu" "$here/triple.cu" -o relocatable
static "$lib13" 13.o -no-pie -o fixed_address
static "$lib13" 13.o -s -o stripped
static "$lib13" 13.o -shared -o libprobe.so
static "$lib13" 13.o -shared -s -o libstripped.so
c++ -L. -lprobe -Wl,-rpath,'$ORIGIN' -o through_library
shared "$lib13/libcudart.so.13" 13.o rpath

nvcc -c -I"$sdk/cuda12/include" "$here/probe.cu" -o 12.o
static "$lib12" 12.o -o static12
static "$lib12" 12.o -s -o stripped12
shared "$lib12/libcudart.so.12" 12.o rpath12

nvcc -c -gencode arch=compute_80,code=sm_80 "$here/probe.cu" -o no_ptx.o
static "$lib13" no_ptx.o -o no_ptx
nvcc -dc -gencode arch=compute_80,code=sm_80 "$here/probe.cu" -o part.o
nvcc -rdc=true -arch=sm_80 part.o "$here/triple.cu" -o partly_ptx
cc "$here/old_runtime.c" -ldl -o old_runtime
touch done
