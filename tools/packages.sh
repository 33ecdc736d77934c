# shellcheck shell=bash disable=SC2034
# The packages that the project needs, by their Debian names, for the scripts that source this file.

build_packages=(
  cmake
  g++
  libcli11-dev
  libfmt-dev
  libhwloc-dev
  libopenblas-dev
  ninja-build
  nlohmann-json3-dev
  ocl-icd-opencl-dev
  opencl-clhpp-headers
  pkg-config
)

test_packages=(
  dpkg-dev
  gfortran
  git
  groff-base
  hpcc
  libblas-test
  libblas3
  libclblast-dev
  libgmock-dev
  libgtest-dev
  liblapack-test
  liblapack3
  libmpich-dev
  libopenmpi-dev
  libsimgrid-dev
  make
  mpich
  oclgrind
  openmpi-bin
  patch
  pocl-opencl-icd
  python3-dev
  python3-hypothesis
  python3-numpy
  python3-pip
  python3-pygpu
  python3-pytest
  python3-scipy
  python3-venv
  rpm
  scalapack-mpi-test
)

# The names for dnf. The tests that need any other package are skipped there.
declare -A rpm_names=(
  [cmake]=cmake
  [g++]="gcc-c++ libstdc++-static"
  [gfortran]=gcc-gfortran
  [git]=git-core
  [libcli11-dev]=cli11-devel
  [libfmt-dev]=fmt-devel
  [libgmock-dev]=gmock-devel
  [libgtest-dev]=gtest-devel
  [libhwloc-dev]=hwloc-devel
  [libopenblas-dev]="openblas-devel openblas-threads"
  [libopenmpi-dev]=openmpi-devel
  [make]=make
  [ninja-build]=ninja-build
  [nlohmann-json3-dev]=json-devel
  [ocl-icd-opencl-dev]=ocl-icd-devel
  [opencl-clhpp-headers]=opencl-headers
  [openmpi-bin]=openmpi
  [patch]=patch
  [pkg-config]=pkgconf-pkg-config
  [python3-dev]=python3-devel
  [rpm]=rpm-build
)

# 8 for RHEL, Rocky or AlmaLinux 8, and empty on other distributions.
enterprise_linux_version=$(command -v dnf >/dev/null && rpm --eval '%{?rhel}') || true
if [[ -n $enterprise_linux_version ]]; then
  # Its own are too old, or only in EPEL: see prepare_enterprise_linux.
  unset 'rpm_names[libcli11-dev]' 'rpm_names[libfmt-dev]' 'rpm_names[nlohmann-json3-dev]'
  ((enterprise_linux_version > 9)) || rpm_names[g++]=gcc-toolset-13-gcc-c++
fi

is_installed() {
  case $1 in
    # These often come from pip, conda or a module.
    cmake | pkg-config) command -v "$1" >/dev/null ;;
    ninja-build) command -v ninja >/dev/null ;;
    *)
      if command -v apt-get >/dev/null; then
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
      else
        # shellcheck disable=SC2086 # The value is a list.
        [[ -z ${rpm_names[$1]:-} ]] || rpm --query --quiet ${rpm_names[$1]}
      fi
      ;;
  esac
}

run_as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_with_dnf() {
  local package names=() repository
  for package in "$@"; do read -r -a names <<<"${names[*]} ${rpm_names[$package]}"; done
  # Enterprise Linux has its -devel packages in a repository that is disabled by default.
  repository=$(dnf --quiet repolist --all |
    awk '$1 ~ /^(powertools|crb|codeready-builder-for-rhel-[0-9]+-[a-z0-9_]+-rpms)$/ { print $1 }' | tail -n 1)
  echo "Installing with dnf: ${names[*]}"
  run_as_root dnf --quiet --assumeyes ${repository:+"--enablerepo=$repository"} install "${names[@]}"
}

install_missing() {
  if ! command -v apt-get >/dev/null && ! command -v dnf >/dev/null; then
    echo "Neither apt-get nor dnf is installed. The build needs the equivalents of: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if command -v apt-get >/dev/null; then
    echo "Installing with apt-get: ${missing[*]}" >&2
    run_as_root apt-get update -qq >&2
    run_as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2
  else
    install_with_dnf "${missing[@]}" >&2
  fi
}

# prepare_enterprise_linux DIRECTORY: selects GCC 13, and installs three header libraries from conda-forge there.
prepare_enterprise_linux() {
  [[ -n $enterprise_linux_version ]] || return 0
  ((enterprise_linux_version > 9)) || export PATH=/opt/rh/gcc-toolset-13/root/usr/bin:$PATH
  local client
  client=$(type -P micromamba mamba conda | sed -n 1p) || true
  if [[ -n $client ]]; then
    [[ -d $1/include/fmt ]] ||
      "$client" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge cli11 fmt nlohmann_json >&2
    export CLI11_ROOT=$1 fmt_ROOT=$1 nlohmann_json_ROOT=$1
  else
    echo "Enterprise Linux $enterprise_linux_version lacks fmt 9, CLI11 2.1 and nlohmann-json 3.11. Unless they are" \
      "in CMAKE_PREFIX_PATH, put micromamba or conda in PATH, and they are installed from conda-forge." >&2
  fi
}

# install_python_environment CHECKOUT: into build/python-environment, for the package's build, tests and linters.
install_python_environment() {
  local environment=$1/build/python-environment requirements=$1/python/requirements.txt
  [[ "$(cat "$environment/requirements.txt" 2>/dev/null)" != "$(cat "$requirements")" ]] || return 0
  python3 -m venv "$environment" >&2 &&
    "$environment/bin/pip" install --quiet --no-compile --only-binary :all: --requirement "$requirements" >&2 &&
    cp "$requirements" "$environment"
}
