#!/bin/sh
# Puts what some tests need from NVIDIA and AMD in BUILD/vendors, unless this machine has it:
# setup-vendors.sh BUILD
set -eu
mkdir -p "$1/vendors"
cd "$1/vendors"

# ptxas and CUDA's headers, from NVIDIA's own packages.
installCuda() {
  python3 -m venv venv
  venv/bin/pip install -q --disable-pip-version-check --no-deps --upgrade --target . \
    'nvidia-cuda-nvcc==13.0.*' 'nvidia-cuda-runtime==13.0.*'
}

# Only HIP's headers are unpacked, since installing the package would bring in a second LLVM. apt
# gets package lists of its own here, so this needs no root and works where the system has none.
installHipHeaders() {
  mkdir -p apt/lists/partial
  set -- -qq -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt" -o APT::Sandbox::User=
  # One unreachable source fails the update, though the others may have all that is needed.
  apt-get "$@" update || true
  (cd apt && apt-get "$@" download libamdhip64-dev)
  dpkg-deb -x apt/libamdhip64-dev*.deb hip
  rm -rf apt
}

hasCuda() { [ -e "$1/include/cuda.h" ] && [ -x "$1/bin/ptxas" ]; }
hasHip() { [ -e "$1/include/hip/hip_runtime_api.h" ]; }

hasCuda nvidia/cu13 || hasCuda "${CUDA_HOME:-/usr/local/cuda}" || hasCuda /usr || installCuda
hasHip hip/usr || hasHip "${ROCM_PATH:-/opt/rocm}" || hasHip /usr || installHipHeaders
