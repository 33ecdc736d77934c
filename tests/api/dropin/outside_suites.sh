#!/usr/bin/env bash
# outside_suites.sh BUILD SUITE DEVICE: runs an unmodified third-party test suite with every call offloaded.
# It passes if the suite does, and the report and the table show that the device did the work. 77 means skipped.
build=$(realpath "$1") suite=$2 device=$3
lib=/usr/lib/$(cc -print-multiarch)
# shellcheck source=tests/support/script.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../support/script.sh"

export XDG_CACHE_HOME=$build/cache OPENBLAS_NUM_THREADS=1
# Shared memory and the loopback interface only, with more ranks than cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader \
  OMPI_MCA_osc=sm OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1

require_file() { [[ -e $1 ]] || skip "no $1"; }

# expect_matches COUNT PATTERN FILE
expect_matches() {
  local found
  found=$(grep -Ec "$2" "$3") || true
  ((found == $1)) || fail "$found lines of $3 match '$2'; expected $1"
}

# run_offloaded "ROUTINE..." PROGRAM...: the program's output goes to the file `out`.
run_offloaded() {
  local routines=$1 routine status=0
  shift
  timeout "${SUITE_SECONDS:-200}" "$build/bin/dgemm_bench" run --devices "$device" --min-size 0 \
    --report "$scratch/report-%p.json" -- "$@" >out 2>table || status=$?
  tail -n 60 out table
  ((status == 0)) || fail "exit status $status"
  expect_matches 0 '^caldgemm: ' table
  for routine in $routines; do
    grep -Eq "^$routine .*  devices\$" table || fail "no $routine ran on a device"
  done
  grep -Eq '"device_flops": [1-9]' report-*.json || fail "no report has device_flops"
  ! grep -E '"device_faults": [1-9]' report-*.json || fail "a device failed"
}

# NumPy's own tests of its products and solvers. Those on stacks of tiny matrices would take minutes.
# `core` has been `_core` since NumPy 2.
run_numpy_tests() {
  local root
  root=$(/usr/bin/python3 -c 'import numpy; print(numpy.__path__[0])')
  local multiarray=("$root"/*core/tests/test_multiarray.py)
  run_offloaded "sgemm dgemm cgemm zgemm dsyrk dgesv dgetrf" /usr/bin/python3 -B -m pytest -q -p no:cacheprovider --assert=plain \
    "${multiarray[0]}" "$root/linalg/tests/test_linalg.py" \
    -k '(TestMatmul or TestDot or TestSolve or TestInv or TestDet or test_dot or test_arr_mult) '\
'and not (huge or big or generalized or TestMatmulOperator or TestMatmulInplace)'
}

# run_decomposition_tests PROGRAM "ROUTINE..." COUNT LINE...: COUNT groups of tests pass on the input LINEs.
# The reference BLAS is preloaded first, since offloading the program's own tiny products would take minutes.
run_decomposition_tests() {
  require_file "$lib/lapack/$1"
  require_file "$lib/blas/libblas.so.3"
  # shellcheck disable=SC2016 # The inner shell expands the variable, which dgemm_bench sets.
  printf '%s\n' "${@:4}" | run_offloaded "$2" sh -c 'LD_PRELOAD=$0:$LD_PRELOAD LD_LIBRARY_PATH=$(dirname "$1") exec "$1"' \
    "$lib/blas/libblas.so.3" "$lib/lapack/$1"
  expect_matches "$3" 'All tests for .* passed the threshold' out
  expect_matches 0 'failed|\*\*\*' out
}

"$build/bin/dgemm_bench" devices --devices "$device" >/dev/null || skip "no $device device"

# prepare_level3 PREFIX INPUT: sets `routines` to that precision's Level 3, and writes the file `input`.
prepare_level3() {
  routines=("$1"{gemm,symm,syrk,syr2k,trmm,trsm})
  [[ $1 == [sd] ]] || routines+=("$1"{hemm,herk,her2k})
  if [[ $1 == d || ${SUITE_ORIGINAL_INPUT:-} == true ]]; then
    cp "$2" input
  else
    sed -E 's/^[0-9]+( +NUMBER OF VALUES OF N)/3\1/; s/^[0-9 ]+( VALUES OF N)/0 2 9 \1/' "$2" >input
  fi
}

# A tiny call takes far longer on a device, so some inputs have fewer sizes than the originals.
case $suite in
  xblat3[sdcz])
    prefix=${suite: -1}
    require_file "$lib/blas/$suite"
    prepare_level3 "$prefix" "$lib/blas/${prefix}blat3.in"
    run_offloaded "${routines[*]}" "$lib/blas/$suite" <input
    cat "${prefix}blat3.out"
    expect_matches $((2 * ${#routines[@]})) 'PASSED THE (COMPUTATIONAL TESTS|TESTS OF ERROR-EXITS)' "${prefix}blat3.out"
    ;;
  x[sdcz]cblat3)
    prefix=${suite:1:1}
    require_file "$lib/blas/$suite"
    require_file "$lib/blas/libblas.so.3"
    prepare_level3 "$prefix" "$lib/blas/${prefix}in3"
    run_offloaded "${routines[*]}" env LD_LIBRARY_PATH="$lib/blas" "$lib/blas/$suite" <input
    expect_matches $((3 * ${#routines[@]})) 'PASSED THE (.*COMPUTATIONAL TESTS|TESTS OF ERROR-EXITS)' out
    ;;
  xlintst[sdcz])
    prefix=${suite: -1}
    require_file "$lib/lapack/$suite"
    require_file "$lib/lapack/liblapack.so.3"
    # The later types of triangular matrices test only LAPACK's own latrs.
    sed -E '2s/^7/2/; 4s/^7/2/; s/^0 1 2 3 5 10 50/0 19/; 6s/^3/1/; 7s/^1 2 15/2/; 8s/^5/1/
      17,${/^.(GE|PO|TR) /!d}; s/^(.TR) .*/\1 10\n1 2 3 4 5 6 7 8 9 10/' \
      "$lib/lapack/${prefix}test.in" >input
    routines=("$prefix"{gemm,getrf,gesv,getrs,getri,potrf,potrs,potri,posv,trtrs,trtri})
    # With the reference LAPACK, whose factorisations call BLAS by name.
    run_offloaded "${routines[*]}" env LD_LIBRARY_PATH="$lib/lapack" "$lib/lapack/$suite" <input
    expect_matches 5 'All tests for .(GE|PO|TR) (routines|drivers) +passed' out
    expect_matches 5 '.(GE|PO|TR) (routines|drivers) passed the tests of the error exits' out
    ;;
  decompositions)
    # The sizes, then the block sizes, the threshold, and which of routines, drivers and error exits are tested.
    precisions=(s d c z)
    [[ $device != test ]] || precisions=(d c)
    for p in "${precisions[@]}"; do
      sy=${p}sy or=${p}or
      [[ $p == [sd] ]] || sy=${p}he or=${p}un
      run_decomposition_tests "xeigtst$p" "${p}gesdd ${p}gesvd" 1 SVD: 2 '3 7' '7 4' 1 3 2 0 2 50.0 F T T 1 'SVD 16'
      run_decomposition_tests "xeigtst$p" "${sy}ev ${sy}evd ${sy}evr" 1 SEP: 2 '1 5' 1 3 2 0 50.0 F T T 1 'SEP 21'
      run_decomposition_tests "xeigtst$p" "${sy}gvd ${sy}gvx" 1 "${p^}SG:" 1 4 1 3 2 1 20.0 T T T 1 "${p^}SG 21"
      run_decomposition_tests "xlintst$p" "${p}geqrf ${or}gqr ${or}mqr ${p}gels ${p}gelsd" 2 \
        QR 2 '3 7' 2 '3 7' 1 2 1 20 1 1 50 30.0 T T T "${p^}QR 8" "${p^}LS 6"
    done
    ;;
  hpcc)
    require_file /usr/share/doc/hpcc/examples/_hpccinf.txt
    sed 's/^1000 /300 /' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
    run_offloaded "dgemm dtrsm" mpirun.openmpi -n 4 hpcc
    expect_matches 1 '^Success=1' hpccoutf.txt
    expect_matches 1 '^\|\|Ax-b\|\|_oo/.*PASSED' hpccoutf.txt
    expect_matches 0 'FAILED|Node\(s\) with error [1-9]' hpccoutf.txt
    ;;
  scalapack)
    require_file "$lib/scalapack/openmpi-tests/xdlu"
    # No iterative refinement: on these sizes, ScaLAPACK 2.2.1 hangs in it with any BLAS.
    sed '5s/^4/2/; 6s/^4 10 17 13/17 57/; 7s/^4 12 13 13/13 57/; 8s/^3/1/; 9s/^2/4/; 10s/^3/1/; 11s/^1/3/; 12s/^3/1/; 18s/^T/F/' \
      "$lib/scalapack/openmpi-tests/LU.dat" >LU.dat
    run_offloaded "dgemm dtrsm" mpirun.openmpi -n 4 "$lib/scalapack/openmpi-tests/xdlu"
    expect_matches 1 ' 8 tests completed and passed' out
    expect_matches 2 ' 0 tests (completed and failed|skipped)' out
    ;;
  numpy_debian)
    /usr/bin/python3 -c 'import numpy, pytest, hypothesis' || skip "no NumPy, pytest or Hypothesis"
    run_numpy_tests
    ;;
  numpy_wheel)
    export PYTHONPATH=$build/numpy-wheel
    if [[ ! -d $PYTHONPATH/numpy ]]; then
      [[ ${CI:-} == true ]] || skip "CI=true lets this test download NumPy's wheel"
      /usr/bin/python3 -m pip install --quiet --only-binary :all: --no-compile --target "$PYTHONPATH" numpy==2.2.6
    fi
    run_numpy_tests
    ;;
  *) fail "no suite $suite" ;;
esac
