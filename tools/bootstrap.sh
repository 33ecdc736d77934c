#!/usr/bin/env bash
# Installs the packages that are missing with apt-get or dnf, builds into build/, and runs.
#   tools/bootstrap.sh bench [arguments for dgemm_bench]
#   tools/bootstrap.sh test [arguments for ctest]
#   tools/bootstrap.sh hpl TARBALL [arguments for HPL's configure]    writes ./xhpl
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/packages.sh
source "$root/tools/packages.sh"

# build ON|OFF [CMAKE_OPTION...]: with the tests or without. Its output goes to stderr, so that stdout holds only results.
build() {
  local options=(-DBUILD_TESTING="$1" "${@:2}")
  prepare_enterprise_linux "$root/build/dependencies"
  # A build directory made by hand keeps its generator.
  [[ -e $root/build/CMakeCache.txt ]] || options+=(-G Ninja)
  [[ ${CI:-} != true ]] || options+=(-DCMAKE_COMPILE_WARNING_AS_ERROR=ON)
  cmake -S "$root" -B "$root/build" "${options[@]}" >&2
  cmake --build "$root/build" --parallel "$(nproc)" >&2
}

case "${1:-}" in
  bench)
    install_missing "${build_packages[@]}"
    build OFF
    exec "$root/build/bin/dgemm_bench" "${@:2}"
    ;;
  test)
    install_missing "${build_packages[@]}"
    # A compute node may have no network. The tests that need what is missing are then skipped.
    install_missing "${test_packages[@]}" || [[ ${CI:-} != true ]]
    has_python=ON
    install_python_environment "$root" || { [[ ${CI:-} != true ]] && has_python=OFF; } || exit
    build ON -DCALDGEMM_PYTHON="$has_python" -DPython_EXECUTABLE="$root/build/python-environment/bin/python"
    exec ctest --test-dir "$root/build" --parallel "$(($(nproc) < 8 ? $(nproc) : 8))" --output-on-failure \
      --no-tests=error "${@:2}"
    ;;
  hpl)
    [[ -f ${2:-} ]] || {
      echo "tools/bootstrap.sh hpl: TARBALL is '${2:-}'; expected the path of Netlib's hpl-2.3.tar.gz" >&2
      exit 2
    }
    install_missing "${build_packages[@]}" make patch
    # Fedora and Enterprise Linux keep their Open MPI outside PATH.
    PATH=$PATH:/usr/lib64/openmpi/bin
    command -v mpicc >/dev/null || install_missing libopenmpi-dev openmpi-bin
    build OFF -DCMAKE_DISABLE_FIND_PACKAGE_MPI=OFF
    cmake --install "$root/build" --prefix "$root/build/prefix" >/dev/null
    exec "$root/build/prefix/bin/caldgemm-build-hpl" "${@:2}"
    ;;
  *)
    echo "usage: tools/bootstrap.sh bench|test|hpl [arguments]" >&2
    exit 2
    ;;
esac
