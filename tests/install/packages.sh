#!/usr/bin/env bash
# cpack's tarball and .deb run where they are unpacked, lintian accepts the .deb, and neither it nor the RPM requires
# an optional library.
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_programs dpkg-deb dpkg-shlibdeps rpmbuild
cpack --config "$BUILD/CPackConfig.cmake" -B "$scratch"

tar -xf "caldgemm-$VERSION"-*.tar.gz
check_gemm "$(echo "caldgemm-$VERSION"-*/)"

deb=$(echo "caldgemm_$VERSION"_*.deb)
dpkg-deb --extract "$deb" root
check_gemm root/usr

depends=$(dpkg-deb --field "$deb" Depends)
for package in libc6 libhwloc libopenblas0 libstdc++6; do
  [[ $depends == *"$package"* ]] || fail "no $package in $depends"
done
[[ ! $depends =~ cu(da|blas)|opencl|clblast|mpi ]] || fail "it requires an optional library: $depends"
# It is too slow for CI, which does not install it.
! command -v lintian || lintian --fail-on error "$deb"

rpm --query --list --package caldgemm-"$VERSION"-*.rpm | grep -Fx /usr/bin/dgemm_bench
requires=$(rpm --query --requires --package caldgemm-"$VERSION"-*.rpm)
[[ $requires == *libhwloc*openblas-threads* ]] || fail "no hwloc or OpenBLAS in $requires"
[[ ! $requires =~ libcu|nccl|OpenCL|clblast|clBLAS|mpi|caldgemm_core ]] || fail "the RPM requires $requires"
