#!/usr/bin/env bash
# Builds a manylinux_2_28 wheel, a tarball and, where rpmbuild is installed, an RPM. They run on glibc 2.28 or
# later, and contain hwloc and OpenBLAS. It needs micromamba, and for the `cuda` backend a CUDA toolkit.
#   packaging/build_portable.sh [DIRECTORY [CMAKE_OPTION...]]    writes DIRECTORY/dist; default: build-portable
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
directory=$(realpath --canonicalize-missing "${1:-$root/build-portable}")
environment=$directory/environment tools=$directory/tools bundle=$directory/bundle
machine=$(uname -m)
platform=linux-${machine/x86_64/64}

create_environments() {
  local mpi create=(micromamba create --yes --quiet --override-channels --channel conda-forge)
  # The pin selects the libxml2 without ICU, which is larger than all of our libraries and needs libstdc++.
  MAMBA_PINNED_PACKAGES='icu<0a0' "${create[@]}" --prefix "$environment" "gxx_impl_$platform=13" \
    "sysroot_$platform=2.28" cli11 clhpp fmt libhwloc 'libopenblas=*=*pthreads*' nlohmann_json ocl-icd opencl-headers
  # This compiler would add the environment to each library's search path.
  sed -i 's/%{!static:-rpath [^}]*}//' "$environment"/lib/gcc/*/*/specs
  # Only static linking needs these, and their .pc files are in other packages.
  sed -i '/^Requires.private:/d' "$environment/lib/pkgconfig/hwloc.pc"
  # For their headers, which have the same names. No MPI library is linked.
  for mpi in mpich openmpi; do "${create[@]}" --prefix "$directory/$mpi" "$mpi"; done
  "${create[@]}" --prefix "$tools" cmake ninja patchelf pip pkg-config "python=${PYTHON_VERSION:-3.12}"
  "$tools/bin/python" -m pip install --quiet auditwheel nanobind scikit-build-core wheel
}

# Prints the libraries and what they load from the environment, except those that every system has.
list_dependencies() {
  printf '%s\n' "$@"
  ldd "$@" | sed -En "s|^.* => (.*) \(0x.*|\1|p" | grep -F "$environment" | grep -Ev '/lib(gcc_s|z)\.so'
}

# Copies the licences of the conda package that holds each file.
copy_licenses() {
  local file package licenses
  for file in "$@"; do
    package=$(grep -lF "\"lib/${file##*/}\"" "$environment"/conda-meta/*.json |
      xargs -d '\n' sed -En 's/.*"extracted_package_dir": "(.*)".*/\1/p')
    licenses=$package/info/licenses
    [[ -d $licenses ]] || licenses=$package/share/licenses
    cp -rT "$licenses" "$bundle/share/doc/caldgemm/licenses/${package##*/}"
  done
}

[[ -x $tools/bin/auditwheel ]] || create_environments
export PATH=$tools/bin:$environment/bin:$PATH PKG_CONFIG_PATH=$environment/lib/pkgconfig:$directory/mpich/lib/pkgconfig
export MPI_HOME=$directory/openmpi
export CC=$machine-conda-linux-gnu-gcc CXX=$machine-conda-linux-gnu-g++ CUDAHOSTCXX=$machine-conda-linux-gnu-g++
export CMAKE_PREFIX_PATH=$environment LDFLAGS="-Wl,--enable-new-dtags,-rpath-link,$environment/lib"

mapfile -t libraries < <(list_dependencies "$environment"/lib/{libopenblas.so.0,libhwloc.so.15})
rm -rf "$bundle" "$directory/wheel"
mkdir -p "$directory/dist" "$bundle/lib/caldgemm" "$bundle/share/doc/caldgemm/licenses"
copy_licenses "${libraries[@]}"

# auditwheel adds the linked libraries under names that no other wheel has. OpenBLAS is opened by its own name.
cp "$environment/lib/libopenblas.so.0" "$bundle/lib/caldgemm"
options=(-DCALDGEMM_BUNDLE_DIRECTORY="$bundle" -DCMAKE_INSTALL_RPATH_USE_LINK_PATH=OFF
  -DCMAKE_EXE_LINKER_FLAGS="$LDFLAGS -static-libstdc++ -Wl,--exclude-libs,libstdc++.a" "${@:2}")
python -m pip wheel --no-build-isolation --no-deps --wheel-dir "$directory/wheel" "$root" \
  --config-settings=build-dir="$directory/build" "${options[@]/#-D/--config-settings=cmake.define.}"
LD_LIBRARY_PATH=$environment/lib auditwheel repair --plat "manylinux_2_28_$machine" --only-plat \
  --exclude 'libcu*' --exclude 'libOpenCL*' --wheel-dir "$directory/wheel/repaired" "$directory"/wheel/*.whl
# auditwheel removes the toolkit from the search paths.
wheel unpack --dest "$directory/wheel/unpacked" "$directory"/wheel/repaired/*.whl
find "$directory"/wheel/unpacked/*/caldgemm/lib -name '*cu*.so' -exec patchelf --add-rpath /usr/local/cuda/lib64 {} \;
wheel pack --dest-dir "$directory/dist" "$directory"/wheel/unpacked/*

# The same objects, linked again with versioned sonames.
for library in "${libraries[@]}"; do cp "$library" "$bundle/lib/caldgemm"; done
cmake -S "$root" -B "$directory/build" --log-level=WARNING -DCMAKE_PLATFORM_NO_VERSIONED_SONAME=OFF \
  -DCMAKE_INSTALL_RPATH=/usr/local/cuda/lib64 -DCMAKE_DISABLE_FIND_PACKAGE_MPI=OFF
cmake --build "$directory/build"
cpack --config "$directory/build/CPackConfig.cmake" -B "$directory/build" -G "TGZ$(command -v rpmbuild >/dev/null && echo ';RPM')"
find "$directory/build" -maxdepth 1 \( -name '*.tar.gz' -o -name '*.rpm' \) -exec mv -t "$directory/dist" {} +
ls "$directory"/dist/*
